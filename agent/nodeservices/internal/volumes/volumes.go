// Package volumes gives claims directories on the hosts, with no pod and no agent.
//
// One master at a time is the provisioner. It writes requests in an annotation of a host's Node, and the host replies in another.
// A PersistentVolume is made only after its directory, and a host makes no directory whose PersistentVolume exists. So data that is
// lost never comes back as an empty directory. A host removes a directory only if its own record and the PersistentVolume agree,
// so a request alone destroys nothing, and a volume that the API has forgotten stays.
package volumes

import (
	"encoding/json"
	"errors"
	"path"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	pvhelpers "k8s.io/component-helpers/storage/volume"

	"github.com/sealer-seed/sealer/plan"
)

// Config is one host's part.
type Config struct {
	NodeName string `json:"nodeName"`
	// Path is the directory in which new volumes are made.
	Path string `json:"path"`
	// Kubeconfig is the host's own. ProvisionerKubeconfig is set only on masters.
	Kubeconfig            string `json:"kubeconfig"`
	ProvisionerKubeconfig string `json:"provisionerKubeconfig,omitempty"`
	// Restored only starts the services anew when it changes.
	Restored uint64 `json:"restored,omitempty"`
}

// Validate refuses a Config that cannot be served.
func (c Config) Validate() error {
	if c.NodeName == "" || c.Kubeconfig == "" || !path.IsAbs(c.Path) || path.Clean(c.Path) != c.Path {
		return errors.New("nodeName, kubeconfig and a clean, absolute path must all be set")
	}
	return nil
}

const (
	// These two are on Nodes.
	requestsAnnotation = "sealer.aliyun.com/volume-requests"
	repliesAnnotation  = "sealer.aliyun.com/volume-replies"
	// idAnnotation is on a PersistentVolume, and holds the ID of its directory.
	idAnnotation = "sealer.aliyun.com/volume-id"
)

// request asks a host to make a directory, or to remove it.
type request struct {
	// Claim is namespace/name.
	Claim  string `json:"claim,omitempty"`
	Remove bool   `json:"remove,omitempty"`
}

// reply says what has come of a request.
type reply struct {
	Made bool `json:"made,omitempty"`
	// ID is random, so a PersistentVolume that only copies a name and a path lacks it. It is empty for an earlier install's directory.
	ID      string `json:"id,omitempty"`
	Removed bool   `json:"removed,omitempty"`
	Error   string `json:"error,omitempty"`
}

// decode reads requests or replies, by directory. What cannot be read counts as none, and is then overwritten.
func decode[T any](node *corev1.Node, annotation string) (byDir map[directory]T) {
	if json.Unmarshal([]byte(node.Annotations[annotation]), &byDir) != nil {
		return nil
	}
	return byDir
}

// encode gives the empty text for none.
func encode[T any](byDir map[directory]T) string {
	if len(byDir) == 0 {
		return ""
	}
	text, _ := json.Marshal(byDir) // they hold only strings and booleans
	return string(text)
}

// directory is the path of one volume's own directory, which only root may enter. Pods get the one inside it.
// Its name, as in pvc-UID_namespace_claim, tells whose data it is even when the cluster is gone.
type directory string

const (
	volumePrefix = "pvc-"
	// maxNameLength is below any file system's limit.
	maxNameLength = 200
)

func directoryFor(parent string, claim *corev1.PersistentVolumeClaim) directory {
	name := volumeName(claim.UID) + "_" + claim.Namespace + "_" + claim.Name
	return directory(path.Join(parent, name[:min(len(name), maxNameLength)]))
}

func volumeName(claim types.UID) string { return volumePrefix + string(claim) }

func (d directory) data() string { return string(d) + "/data" }

func (d directory) parent() string { return path.Dir(string(d)) }

// volume is the name of its PersistentVolume.
func (d directory) volume() string {
	name, _, _ := strings.Cut(path.Base(string(d)), "_")
	return name
}

func (d directory) wellFormed() bool {
	return path.IsAbs(string(d)) && path.Clean(string(d)) == string(d) && strings.HasPrefix(d.volume(), volumePrefix)
}

// locate gives the Node and the directory of a PersistentVolume that has the shape of ours. volume may be nil.
func locate(volume *corev1.PersistentVolume) (node string, dir directory, ours bool) {
	if volume == nil || volume.Annotations[pvhelpers.AnnDynamicallyProvisioned] != plan.VolumeProvisioner {
		return "", "", false
	}
	local, affinity := volume.Spec.Local, volume.Spec.NodeAffinity
	if local == nil || affinity == nil || affinity.Required == nil || len(affinity.Required.NodeSelectorTerms) != 1 {
		return "", "", false
	}
	matches := affinity.Required.NodeSelectorTerms[0].MatchExpressions
	if len(matches) != 1 || matches[0].Key != corev1.LabelHostname || len(matches[0].Values) != 1 {
		return "", "", false
	}
	dir = directory(path.Dir(local.Path))
	return matches[0].Values[0], dir, dir.wellFormed() && dir.data() == local.Path && dir.volume() == volume.Name
}

// reclaimable reports whether a volume's claim is gone, and its data is to go too. To delete the PersistentVolume itself keeps the data.
func reclaimable(volume *corev1.PersistentVolume) bool {
	return volume.Status.Phase == corev1.VolumeReleased && volume.Spec.ClaimRef != nil && volume.Spec.ClaimRef.UID != "" &&
		volume.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete && volume.DeletionTimestamp == nil
}
