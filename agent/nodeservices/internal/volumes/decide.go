package volumes

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	pvhelpers "k8s.io/component-helpers/storage/volume"

	"github.com/sealer-seed/sealer/plan"
)

// maxRequests to make, and as many to remove, keep a Node's annotations within the API's limit of 256 KiB. The others wait their turn.
const maxRequests = 40

// The reasons of Events, as other provisioners give them.
const (
	provisioningFailed = "ProvisioningFailed"
	deletionFailed     = "VolumeFailedDelete"
)

// cluster is what the provisioner sees.
type cluster struct {
	classes []*storagev1.StorageClass
	claims  []*corev1.PersistentVolumeClaim
	volumes []*corev1.PersistentVolume
	nodes   []*corev1.Node
}

// decision is what the provisioner is to do.
type decision struct {
	// requests is by node name.
	requests       map[string]map[directory]request
	create, delete []*corev1.PersistentVolume
	// reschedule has the claims whose Node is gone.
	reschedule []*corev1.PersistentVolumeClaim
	warnings   []warning
}

type warning struct {
	about           runtime.Object
	reason, message string
}

// decider holds what decide has looked up so far.
type decider struct {
	decision
	// replies has an item for every Node.
	replies map[string]map[directory]reply
	// asked counts the requests of one kind, by node name.
	asked map[string]int
}

// decide is pure. parent is the directory for new volumes. A Node's reply counts only for what that very Node is asked.
func decide(c cluster, parent string) decision {
	d := decider{decision: decision{requests: map[string]map[directory]request{}}, replies: map[string]map[directory]reply{}}
	for _, node := range c.nodes {
		d.replies[node.Name], d.requests[node.Name] = decode[reply](node, repliesAnnotation), map[directory]request{}
	}
	exists := map[string]bool{}
	d.asked = map[string]int{}
	for _, volume := range inOrder(c.volumes) {
		exists[volume.Name] = true
		d.reclaim(volume)
	}
	clear(d.asked)
	for _, claim := range inOrder(c.claims) {
		name := pvhelpers.GetPersistentVolumeClaimClass(claim)
		i := slices.IndexFunc(c.classes, func(class *storagev1.StorageClass) bool { return class.Name == name && isOurs(class) })
		if i >= 0 && claim.Spec.VolumeName == "" && claim.DeletionTimestamp == nil && !exists[volumeName(claim.UID)] {
			d.provision(claim, c.classes[i], directoryFor(parent, claim))
		}
	}
	return d.decision
}

// inOrder puts the newest first, so that requests which keep failing hold up no new one.
func inOrder[T metav1.Object](objects []T) []T {
	return slices.SortedFunc(slices.Values(objects), func(a, b T) int {
		return cmp.Or(b.GetCreationTimestamp().Compare(a.GetCreationTimestamp().Time), cmp.Compare(a.GetUID(), b.GetUID()))
	})
}

// ask gives the host's reply so far.
func (d *decider) ask(node string, dir directory, r request) reply {
	if d.asked[node] == maxRequests {
		return reply{}
	}
	d.asked[node]++
	d.requests[node][dir] = r
	return d.replies[node][dir]
}

func (d *decider) warn(about runtime.Object, reason, format string, args ...any) {
	d.warnings = append(d.warnings, warning{about, reason, shorten(fmt.Sprintf(format, args...))})
}

func (d *decider) reclaim(volume *corev1.PersistentVolume) {
	node, dir, ours := locate(volume)
	if !ours || !reclaimable(volume) {
		return
	}
	if d.requests[node] == nil {
		d.warn(volume, deletionFailed, "there is no Node %s, so the data stays in %s there; delete this PersistentVolume yourself", node, dir)
		return
	}
	switch answer := d.ask(node, dir, request{Remove: true}); {
	case answer.Removed:
		d.delete = append(d.delete, volume)
	case answer.Error != "":
		d.warn(volume, deletionFailed, "%s: %s", node, answer.Error)
	}
}

var validID = regexp.MustCompile(`^[A-Z2-7]{0,64}$`)

func (d *decider) provision(claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass, dir directory) {
	if why := unsupported(claim, class); why != "" {
		d.warn(claim, provisioningFailed, "a local volume is a new, empty directory on one host, so %s", why)
		return
	}
	node := claim.Annotations[pvhelpers.AnnSelectedNode]
	if node == "" {
		return
	}
	if d.requests[node] == nil {
		d.reschedule = append(d.reschedule, claim)
		return
	}
	switch answer := d.ask(node, dir, request{Claim: claim.Namespace + "/" + claim.Name}); {
	case answer.Made && validID.MatchString(answer.ID):
		d.create = append(d.create, volumeFor(claim, class, node, dir, answer.ID))
	case answer.Error != "":
		d.warn(claim, provisioningFailed, "%s: %s", node, answer.Error)
	}
}

// unsupported says why a claim cannot have a local volume, if it cannot.
func unsupported(claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass) string {
	spec := claim.Spec
	switch {
	case spec.VolumeMode != nil && *spec.VolumeMode != corev1.PersistentVolumeFilesystem:
		return "it cannot have volumeMode Block; use Filesystem"
	case slices.Contains(spec.AccessModes, corev1.ReadWriteMany) || slices.Contains(spec.AccessModes, corev1.ReadOnlyMany):
		return "it cannot be ReadWriteMany or ReadOnlyMany; use ReadWriteOnce, which pods on one host can share"
	case spec.Selector != nil:
		return "it has no labels for a selector to match; remove the selector"
	case spec.DataSource != nil || spec.DataSourceRef != nil:
		return "it cannot be filled from a dataSource; remove that, and copy the data with a pod"
	case spec.VolumeAttributesClassName != nil && *spec.VolumeAttributesClassName != "":
		return "it has no attributes; remove volumeAttributesClassName"
	case len(class.Parameters) > 0:
		return "it takes no parameters; remove them from the StorageClass " + class.Name
	case class.VolumeBindingMode == nil || *class.VolumeBindingMode != storagev1.VolumeBindingWaitForFirstConsumer:
		return "its first pod must choose the host; give the StorageClass " + class.Name + " volumeBindingMode: WaitForFirstConsumer"
	}
	return ""
}

// volumeFor names the host by its Node's name, and not by that Node's label, which its kubelet may change.
func volumeFor(
	claim *corev1.PersistentVolumeClaim,
	class *storagev1.StorageClass,
	node string,
	dir directory,
	id string,
) *corev1.PersistentVolume {
	onHost := corev1.NodeSelectorRequirement{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{node}}
	return &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{
			Name:        dir.volume(),
			Annotations: map[string]string{pvhelpers.AnnDynamicallyProvisioned: plan.VolumeProvisioner, idAnnotation: id},
		},
		Spec: corev1.PersistentVolumeSpec{
			PersistentVolumeSource: corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: dir.data()}},
			NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{
				NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{onHost}}},
			}},
			ClaimRef: &corev1.ObjectReference{
				APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID,
			},
			Capacity:                      corev1.ResourceList{corev1.ResourceStorage: claim.Spec.Resources.Requests[corev1.ResourceStorage]},
			AccessModes:                   claim.Spec.AccessModes,
			StorageClassName:              class.Name,
			MountOptions:                  class.MountOptions,
			PersistentVolumeReclaimPolicy: *cmp.Or(class.ReclaimPolicy, new(corev1.PersistentVolumeReclaimDelete)),
		},
	}
}
