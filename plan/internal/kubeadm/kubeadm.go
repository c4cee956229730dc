// Package kubeadm renders kubeadm's v1beta4 configuration. Every value passes
// through a YAML encoder, so users' text stays text.
package kubeadm

import (
	"fmt"
	"strings"

	"sigs.k8s.io/yaml"
)

const apiVersion = "kubeadm.k8s.io/v1beta4"

type object = map[string]any

// Cluster is what all hosts have in common.
type Cluster struct {
	Name, Version       string
	Endpoint            string
	PodCIDR, SvcCIDR    string
	EtcdTag, CoreDNSTag string
	EtcdDir             string
	ProxyMode           string
	SANs                []string
	// SharedKernel keeps kube-proxy away from conntrack's global settings.
	SharedKernel bool
}

// Node is what differs between hosts.
type Node struct {
	Name, IP   string
	APIPort    int
	CRISocket  string
	KubeletDir string
	PatchesDir string
}

// Shared renders the configuration that is uploaded to the cluster, as seen from
// one master. It names no etcd member: a later join would start with a stale list.
func Shared(c Cluster, n Node) string {
	return documents(initConfiguration(n), clusterConfiguration(c, nil), kubeletConfiguration(), proxyConfiguration(c))
}

// ControlPlane renders one master's configuration. Its etcd is told that the cluster
// exists, and of no peer, so on an empty disk it can neither found one nor rejoin
// under its old identity. The agent makes the member's first data itself.
func ControlPlane(c Cluster, n Node) string {
	return memoized(func() string { return controlPlane(c, n) }, "control plane", c, n)
}

func controlPlane(c Cluster, n Node) string {
	etcdArgs := args("initial-cluster-state", "existing")
	return documents(initConfiguration(n), clusterConfiguration(c, etcdArgs), kubeletConfiguration())
}

// Join renders a worker's configuration, which joins with a kubeconfig and no token.
func Join(n Node, kubeconfig string) string {
	return memoized(func() string { return join(n, kubeconfig) }, "join", n, kubeconfig)
}

func join(n Node, kubeconfig string) string {
	return documents(object{
		"apiVersion":       apiVersion,
		"kind":             "JoinConfiguration",
		"discovery":        object{"file": object{"kubeConfigPath": kubeconfig}},
		"nodeRegistration": registration(n),
		"patches":          object{"directory": n.PatchesDir},
	})
}

// KubeletPatch renders one host's changes to the shared kubelet configuration.
func KubeletPatch(cgroupDriver, resolvConf string, sharedDisk bool) string {
	return memoized(func() string { return kubeletPatch(cgroupDriver, resolvConf, sharedDisk) }, "kubelet", cgroupDriver, resolvConf, sharedDisk)
}

func kubeletPatch(cgroupDriver, resolvConf string, sharedDisk bool) string {
	patch := object{"cgroupDriver": cgroupDriver, "resolvConf": resolvConf}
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
		"kubeletExtraArgs": args("hostname-override", n.Name, "node-ip", n.IP, "root-dir", n.KubeletDir),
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

func clusterConfiguration(c Cluster, etcdArgs []object) object {
	etcd := object{"dataDir": c.EtcdDir, "imageTag": c.EtcdTag}
	if etcdArgs != nil {
		etcd["extraArgs"] = etcdArgs
	}
	return object{
		"apiVersion":           apiVersion,
		"kind":                 "ClusterConfiguration",
		"clusterName":          c.Name,
		"kubernetesVersion":    c.Version,
		"controlPlaneEndpoint": c.Endpoint,
		"encryptionAlgorithm":  "ECDSA-P256",
		"networking":           object{"podSubnet": c.PodCIDR, "serviceSubnet": c.SvcCIDR},
		"apiServer":            object{"certSANs": c.SANs},
		"etcd":                 object{"local": etcd},
		"dns":                  object{"imageTag": c.CoreDNSTag},
	}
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

func proxyConfiguration(c Cluster) object {
	config := object{
		"apiVersion": "kubeproxy.config.k8s.io/v1alpha1",
		"kind":       "KubeProxyConfiguration",
		"mode":       c.ProxyMode,
	}
	if c.SharedKernel {
		config["conntrack"] = object{"maxPerCore": 0, "tcpEstablishedTimeout": "0s", "tcpCloseWaitTimeout": "0s"}
	}
	return config
}

func args(namesAndValues ...string) []object {
	var list []object
	for i := 0; i < len(namesAndValues); i += 2 {
		list = append(list, object{"name": namesAndValues[i], "value": namesAndValues[i+1]})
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
