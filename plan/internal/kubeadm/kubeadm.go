// Package kubeadm renders kubeadm's configuration, in the version that the cluster's kubeadm reads. Every value passes
// through a YAML encoder, so users' text stays text.
package kubeadm

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/yaml"

	"github.com/sealer-seed/sealer/plan/internal/values"
)

// snapshotCount gives etcd its first snapshot during the install, where kubeadm's 10000 would take most of an hour.
// A member of etcd 3.6 that restarts with none replays its whole log, and takes one part-way that has the old voters
// beside today's members. At its next start it then rejects the changes between them, and disagrees on who votes for good.
const snapshotCount = "500"

// controllerRate is the scheduler's and the kubelet's. At its own 20 a second, a controller manager
// that takes the lead spends five seconds on its controllers' accounts before any of them runs.
var controllerRate = map[string]string{"kube-api-qps": "50", "kube-api-burst": "100"}

type object = map[string]any

// Cluster is what all hosts have in common.
type Cluster struct {
	Name, Version                                 string
	Endpoint                                      string
	PodCIDR, SvcCIDR, Domain                      string
	EtcdTag, CoreDNSTag                           string
	EtcdDir                                       string
	SANs                                          []string
	APIServer, ControllerManager, Scheduler, Etcd Component
	Fields                                        Fields
}

// Fields are the operator's own, and are merged over a document.
type Fields = map[string]json.RawMessage

// from reports whether the cluster's Kubernetes is at least 1.minor.
func (c Cluster) from(minor uint) bool {
	v, err := version.ParseGeneric(c.Version)
	return err != nil || v.Minor() >= minor
}

func (c Cluster) apiVersion() string {
	switch {
	case c.from(31):
		return "kubeadm.k8s.io/v1beta4"
	case c.from(22):
		return "kubeadm.k8s.io/v1beta3"
	}
	return "kubeadm.k8s.io/v1beta2"
}

// KubeletSettings are those of one host.
type KubeletSettings struct {
	CACert, CgroupDriver, ResolvConf, DNS string
	SharedDisk                            bool
	Fields                                Fields
}

// Component is what a static pod gets beyond kubeadm's defaults.
type Component struct {
	Args map[string]string
	// Env holds NAME=value.
	Env     []string
	Volumes []Volume
}

// Volume is a path of the host in a static pod.
type Volume struct {
	Name      string `json:"name"`
	HostPath  string `json:"hostPath"`
	MountPath string `json:"mountPath"`
	ReadOnly  bool   `json:"readOnly,omitempty"`
	PathType  string `json:"pathType,omitempty"`
}

// Proxy is kube-proxy's configuration.
type Proxy struct {
	Mode string
	// SharedKernel keeps kube-proxy away from conntrack's global settings.
	SharedKernel bool
	Fields       Fields
}

// Node is what differs between hosts.
type Node struct {
	Name, IP    string
	IPv6        netip.Addr
	APIPort     int
	CRISocket   string
	KubeletDir  string
	PatchesDir  string
	KubeletArgs map[string]string
}

// Shared renders the configuration that is uploaded to the cluster, as seen from
// one master. It names no etcd member: a later join would start with a stale list.
func Shared(c Cluster, n Node, p Proxy) string {
	// The patches are one host's, and kubeadm would announce them amid a manifest that it prints.
	init := initConfiguration(c, n)
	delete(init, "patches")
	return documents(init, withControlPlane(c), kubeletConfiguration(c), proxyConfiguration(p))
}

// ControlPlane renders one master's configuration. Its etcd is told that the cluster
// exists, and of no peer, so on an empty disk it can neither found one nor rejoin
// under its old identity. The agent makes the member's first data itself.
func ControlPlane(c Cluster, n Node) string {
	c.Etcd.Args = values.Merged(
		map[string]string{"snapshot-count": snapshotCount},
		c.Etcd.Args,
		map[string]string{"initial-cluster-state": "existing"},
	)
	c.ControllerManager.Args = values.Merged(controllerRate, c.ControllerManager.Args)
	return memoized(func() string { return documents(initConfiguration(c, n), withControlPlane(c)) }, "control plane", c, n)
}

// Kubelet renders the configuration from which kubeadm writes any host's kubelet settings, with no API at hand.
func Kubelet(c Cluster, n Node, k KubeletSettings) string {
	return memoized(func() string {
		cluster := clusterConfiguration(c)
		// kubeadm takes a CA with no key beside it, as a worker has, for an unfinished external one.
		cluster["certificatesDir"] = "/nonexistent"
		kubelet := values.Merged(kubeletConfiguration(c), object{
			"authentication": object{"x509": object{"clientCAFile": k.CACert}},
			"cgroupDriver":   k.CgroupDriver, "resolvConf": k.ResolvConf, "clusterDNS": []string{k.DNS},
		})
		if k.SharedDisk {
			// Others fill this disk; evicting pods or images here would not free it.
			kubelet["imageGCHighThresholdPercent"] = 100
			kubelet["evictionHard"] = object{"nodefs.available": "0%", "nodefs.inodesFree": "0%", "imagefs.available": "0%"}
		}
		return documents(initConfiguration(c, n), cluster, merge(kubelet, k.Fields))
	}, "kubelet", c, n, k)
}

// ProxyFile renders the file that kube-proxy reads.
func ProxyFile(p Proxy, podCIDR, kubeconfig string) string {
	return documents(merge(proxyConfiguration(p), object{"clusterCIDR": podCIDR, "clientConnection": object{"kubeconfig": kubeconfig}}))
}

func initConfiguration(c Cluster, n Node) object {
	init := object{
		"apiVersion":       c.apiVersion(),
		"kind":             "InitConfiguration",
		"localAPIEndpoint": object{"advertiseAddress": n.IP, "bindPort": n.APIPort},
		"nodeRegistration": object{
			"name":      n.Name,
			"criSocket": "unix://" + n.CRISocket,
			"taints":    []object{},
			"kubeletExtraArgs": c.args(
				values.Merged(n.KubeletArgs, map[string]string{"hostname-override": n.Name, "node-ip": n.addresses(), "root-dir": n.KubeletDir}),
			),
		},
	}
	// Before that, the agent passes them by a flag.
	if c.from(22) {
		init["patches"] = object{"directory": n.PatchesDir}
	}
	return init
}

func clusterConfiguration(c Cluster) object {
	cluster := object{
		"apiVersion":           c.apiVersion(),
		"imageRepository":      "registry.k8s.io",
		"kind":                 "ClusterConfiguration",
		"clusterName":          c.Name,
		"kubernetesVersion":    c.Version,
		"controlPlaneEndpoint": c.Endpoint,
		"networking":           object{"podSubnet": c.PodCIDR, "serviceSubnet": c.SvcCIDR, "dnsDomain": c.Domain},
	}
	if flags := c.shareFlags(); flags != nil {
		cluster["controllerManager"] = c.fieldsOf(Component{Args: flags})
	}
	return cluster
}

func withControlPlane(c Cluster) object {
	c.ControllerManager.Args = values.Merged(c.ControllerManager.Args, c.shareFlags())
	cluster := values.Merged(clusterConfiguration(c), object{
		"apiServer":         values.Merged(c.fieldsOf(c.APIServer), object{"certSANs": c.SANs}),
		"controllerManager": c.fieldsOf(c.ControllerManager),
		"scheduler":         c.fieldsOf(c.Scheduler),
		"etcd":              object{"local": values.Merged(c.fieldsOf(c.Etcd), object{"dataDir": c.EtcdDir, "imageTag": c.EtcdTag})},
		"dns":               object{"imageTag": c.CoreDNSTag},
	})
	if c.from(31) {
		cluster["encryptionAlgorithm"] = "ECDSA-P256"
	}
	return merge(cluster, c.Fields)
}

func (c Cluster) fieldsOf(component Component) object {
	fields := object{}
	if len(component.Args) > 0 {
		fields["extraArgs"] = c.args(component.Args)
	}
	if len(component.Volumes) > 0 {
		fields["extraVolumes"] = component.Volumes
	}
	var env []object
	for _, entry := range component.Env {
		name, value, _ := strings.Cut(entry, "=")
		env = append(env, object{"name": name, "value": value})
	}
	if env != nil && c.from(31) {
		fields["extraEnvs"] = env
	}
	return fields
}

// kubeletConfiguration lets the kubelet start beside swap and on cgroup v1, so
// that neither has to be changed on the host, nor can break it after a reboot.
func kubeletConfiguration(c Cluster) object {
	config := object{"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration", "failSwapOn": false}
	if c.from(31) {
		config["failCgroupV1"] = false
	}
	return config
}

func proxyConfiguration(p Proxy) object {
	config := object{
		"apiVersion": "kubeproxy.config.k8s.io/v1alpha1",
		"kind":       "KubeProxyConfiguration",
		"mode":       p.Mode,
	}
	if p.SharedKernel {
		config["conntrack"] = object{"maxPerCore": 0, "tcpEstablishedTimeout": "0s", "tcpCloseWaitTimeout": "0s"}
	}
	return merge(config, p.Fields)
}

// merge lays fields over a document: mappings are merged, and all else is replaced.
func merge(document object, fields any) (merged object) {
	over := values.Encode(fields)
	if string(over) == "null" {
		return document
	}
	both, err := jsonpatch.MergePatch(values.Encode(document), over)
	if err == nil {
		err = utiljson.Unmarshal(both, &merged)
	}
	if err != nil {
		panic(fmt.Sprintf("two JSON objects always merge: %v", err))
	}
	return merged
}

func (c Cluster) args(flags map[string]string) any {
	if !c.from(31) {
		return flags
	}
	var list []object
	for _, name := range slices.Sorted(maps.Keys(flags)) {
		list = append(list, object{"name": name, "value": flags[name]})
	}
	return list
}

func documents(objects ...object) string {
	texts := make([]string, len(objects))
	for i, o := range objects {
		text, err := yaml.Marshal(o)
		if err != nil {
			panic(fmt.Sprintf("maps of strings and numbers always encode: %v", err))
		}
		texts[i] = string(text)
	}
	return strings.Join(texts, "---\n")
}
