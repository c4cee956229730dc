// Package kubeadm renders kubeadm's v1beta4 configuration. Every value passes
// through a YAML encoder, so users' text stays text.
package kubeadm

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"
)

const apiVersion = "kubeadm.k8s.io/v1beta4"

// snapshotCount gives etcd its first snapshot during the install, where kubeadm's 10000 would take most of an hour.
// A member of etcd 3.6 that restarts with none replays its whole log, and takes one part-way that has the old voters
// beside today's members. At its next start it then rejects the changes between them, and disagrees on who votes for good.
const snapshotCount = "500"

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
}

// Node is what differs between hosts.
type Node struct {
	Name, IP    string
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
	init := initConfiguration(n)
	delete(init, "patches")
	return documents(init, withControlPlane(c), kubeletConfiguration(), proxyConfiguration(p))
}

// ControlPlane renders one master's configuration. Its etcd is told that the cluster
// exists, and of no peer, so on an empty disk it can neither found one nor rejoin
// under its old identity. The agent makes the member's first data itself.
func ControlPlane(c Cluster, n Node) string {
	c.Etcd.Args = overlay(overlay(map[string]string{"snapshot-count": snapshotCount}, c.Etcd.Args), map[string]string{"initial-cluster-state": "existing"})
	return memoized(func() string { return documents(initConfiguration(n), withControlPlane(c)) }, "control plane", c, n)
}

// Kubelet renders the configuration from which kubeadm writes any host's kubelet settings, with no API at hand.
func Kubelet(c Cluster, n Node, caCert string) string {
	return memoized(func() string {
		cluster, kubelet := clusterConfiguration(c), kubeletConfiguration()
		// kubeadm takes a CA with no key beside it, as a worker has, for an unfinished external one.
		cluster["certificatesDir"] = "/nonexistent"
		kubelet["authentication"] = object{"x509": object{"clientCAFile": caCert}}
		return documents(initConfiguration(n), cluster, kubelet)
	}, "kubelet", c, n, caCert)
}

// KubeletPatch renders one host's changes to the shared kubelet configuration.
func KubeletPatch(cgroupDriver, resolvConf, dns string, sharedDisk bool) string {
	return memoized(func() string { return kubeletPatch(cgroupDriver, resolvConf, dns, sharedDisk) }, "patch", cgroupDriver, resolvConf, dns, sharedDisk)
}

func kubeletPatch(cgroupDriver, resolvConf, dns string, sharedDisk bool) string {
	patch := object{"cgroupDriver": cgroupDriver, "resolvConf": resolvConf, "clusterDNS": []string{dns}}
	if sharedDisk {
		// Others fill this disk; evicting pods or images here would not free it.
		patch["imageGCHighThresholdPercent"] = 100
		patch["evictionHard"] = object{"nodefs.available": "0%", "nodefs.inodesFree": "0%", "imagefs.available": "0%"}
	}
	return documents(patch)
}

func registration(n Node) object {
	return object{
		"name":             n.Name,
		"criSocket":        "unix://" + n.CRISocket,
		"taints":           []object{},
		"kubeletExtraArgs": args(overlay(n.KubeletArgs, map[string]string{"hostname-override": n.Name, "node-ip": n.IP, "root-dir": n.KubeletDir})),
	}
}

func initConfiguration(n Node) object {
	return object{
		"apiVersion":       apiVersion,
		"kind":             "InitConfiguration",
		"localAPIEndpoint": object{"advertiseAddress": n.IP, "bindPort": n.APIPort},
		"nodeRegistration": registration(n),
		"patches":          object{"directory": n.PatchesDir},
	}
}

func clusterConfiguration(c Cluster) object {
	return object{
		"apiVersion":           apiVersion,
		"kind":                 "ClusterConfiguration",
		"clusterName":          c.Name,
		"kubernetesVersion":    c.Version,
		"controlPlaneEndpoint": c.Endpoint,
		"networking":           object{"podSubnet": c.PodCIDR, "serviceSubnet": c.SvcCIDR, "dnsDomain": c.Domain},
	}
}

func withControlPlane(c Cluster) object {
	return overlay(clusterConfiguration(c), object{
		"encryptionAlgorithm": "ECDSA-P256",
		"apiServer":           overlay(c.APIServer.fields(), object{"certSANs": c.SANs}),
		"controllerManager":   c.ControllerManager.fields(),
		"scheduler":           c.Scheduler.fields(),
		"etcd":                object{"local": overlay(c.Etcd.fields(), object{"dataDir": c.EtcdDir, "imageTag": c.EtcdTag})},
		"dns":                 object{"imageTag": c.CoreDNSTag},
	})
}

func (c Component) fields() object {
	fields := object{}
	if len(c.Args) > 0 {
		fields["extraArgs"] = args(c.Args)
	}
	if len(c.Volumes) > 0 {
		fields["extraVolumes"] = c.Volumes
	}
	var env []object
	for _, entry := range c.Env {
		name, value, _ := strings.Cut(entry, "=")
		env = append(env, object{"name": name, "value": value})
		fields["extraEnvs"] = env
	}
	return fields
}

// kubeletConfiguration lets the kubelet start beside swap and on cgroup v1, so
// that neither has to be changed on the host, nor can break it after a reboot.
func kubeletConfiguration() object {
	return object{
		"apiVersion":   "kubelet.config.k8s.io/v1beta1",
		"kind":         "KubeletConfiguration",
		"failSwapOn":   false,
		"failCgroupV1": false,
	}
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
	return config
}

func args(values map[string]string) []object {
	var list []object
	for _, name := range slices.Sorted(maps.Keys(values)) {
		list = append(list, object{"name": name, "value": values[name]})
	}
	return list
}

func overlay[V any](under, over map[string]V) map[string]V {
	both := map[string]V{}
	maps.Copy(both, under)
	maps.Copy(both, over)
	return both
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
