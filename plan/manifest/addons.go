package manifest

import (
	"crypto/sha256"
	"embed"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
)

//go:embed addons
var addons embed.FS

// load fills in an embedded manifest. No replacement is free text: each is an address, an image's reference or a JSON string.
func load(name string, replacements ...string) ([]*Object, error) {
	text, err := addons.ReadFile("addons/" + name + ".yaml")
	if err != nil {
		return nil, fmt.Errorf("this agent does not know the addon %s", name)
	}
	return Parse(strings.NewReplacer(replacements...).Replace(string(text)))
}

// BuiltIn renders one of plan.AddonImages.
func BuiltIn(name string, placement plan.Placement, verifyKubelets bool) ([]*Object, error) {
	kubeletTLS := "--kubelet-insecure-tls"
	if verifyKubelets {
		kubeletTLS = "--kubelet-certificate-authority=/var/run/secrets/kubernetes.io/serviceaccount/ca.crt"
	}
	objects, err := load(name, "${IMAGE}", plan.AddonImages[name], "${KUBELET_TLS}", kubeletTLS)
	if err != nil {
		return nil, err
	}
	w, pod, _, err := workload(objects)
	if err != nil {
		return nil, err
	}
	if placement.NodeSelector != nil {
		pod["nodeSelector"] = placement.NodeSelector
	}
	if placement.Tolerations != nil {
		pod["tolerations"] = placement.Tolerations
	}
	if placement.UpdateStrategy != nil {
		w.Object["spec"].(map[string]any)[map[string]string{"Deployment": "strategy", "DaemonSet": "updateStrategy"}[w.GetKind()]] = placement.UpdateStrategy
	}
	return objects, nil
}

// NodeLocalDNS renders a cache on each host, which asks the cluster's DNS over TCP.
func NodeLocalDNS(s fsm.State) ([]*Object, error) {
	return load("nodeLocalDNS", "${IMAGE}", s.Spec.Kubernetes.SystemImages.Or(s.AddonImage).CoreDNS,
		"${ADDRESS}", s.Spec.DNS.NodeLocal.String(), "${CLUSTER_DNS}", s.Spec.Network.DNSAddress().String())
}

// Printer has kubeadm print the manifest of one of its addons.
type Printer func(addon string) (string, error)

// fromKubeadm falls back on our own manifest for a kubeadm that cannot print its.
func fromKubeadm(s fsm.State, kubeadm Printer, addon, own string, replacements ...string) ([]*Object, error) {
	if s.AddonImage.Before("1.25") {
		return load(own, replacements...)
	}
	printed, err := kubeadm(addon)
	if err != nil {
		return nil, err
	}
	// kubeadm may leave out the line break after its first separator.
	return Parse(strings.TrimPrefix(printed, "---"))
}

const proxyKubeconfig = "/var/lib/kube-proxy/kubeconfig.conf"

// KubeProxy brings the spec's settings into kubeadm's manifest.
func KubeProxy(s fsm.State, kubeadm Printer) ([]*Object, error) {
	config, _ := json.Marshal(s.Spec.ProxyConfig(proxyKubeconfig)) // a string always encodes
	objects, err := fromKubeadm(
		s,
		kubeadm,
		"kube-proxy",
		"kubeProxy",
		"${CONFIG}",
		string(config),
		"${API}",
		plan.APIProxy().String(),
		"${VERSION}",
		s.AddonImage.Kubernetes,
	)
	if err != nil {
		return nil, err
	}
	w, _, container, err := workload(objects)
	if err != nil {
		return nil, err
	}
	if flags := s.ProxyFlags(); flags != nil {
		command := []any{"/usr/local/bin/kube-proxy", "--kubeconfig=" + proxyKubeconfig, "--hostname-override=$(NODE_NAME)"}
		for _, name := range slices.Sorted(maps.Keys(flags)) {
			command = append(command, "--"+name+"="+flags[name])
		}
		container["command"] = command
	}
	return objects, restartOn(w, configDigest(objects))
}

// CoreDNS does the same for CoreDNS.
func CoreDNS(s fsm.State, kubeadm Printer) ([]*Object, error) {
	objects, err := fromKubeadm(s, kubeadm, "coredns", "coreDNS", "${ADDRESS}", s.Spec.Network.DNSAddress().String())
	if err != nil {
		return nil, err
	}
	w, _, container, err := workload(objects)
	if err != nil {
		return nil, err
	}
	container["image"] = s.Spec.Kubernetes.SystemImages.Or(s.AddonImage).CoreDNS
	// kubeadm asks every ten seconds, which a pod that misses the first question waits out. Thirty seconds of failure still make it unready.
	if probe, ok := container["readinessProbe"].(map[string]any); ok {
		probe["periodSeconds"], probe["failureThreshold"] = int64(1), int64(30)
	}
	for _, o := range objects {
		if o.GetKind() == "ConfigMap" {
			o.Object["data"] = map[string]any{"Corefile": corefile(s)}
		}
	}
	return objects, restartOn(w, configDigest(objects))
}

func configDigest(objects []*Object) string {
	hash := sha256.New()
	for _, o := range objects {
		_ = json.NewEncoder(hash).Encode(o.Object["data"]) // it came from JSON
	}
	return fmt.Sprintf("%x", hash.Sum(nil)[:16])
}

func corefile(s fsm.State) string {
	domains, upstreams := strings.Join(s.Domains(), " "), "/etc/resolv.conf"
	if len(s.Spec.DNS.Upstreams) > 0 {
		upstreams = strings.Join(s.Spec.DNS.Upstreams, " ")
	}
	lines := []string{"errors", "health {", "    lameduck 5s", "}", "ready", "prometheus :9153"}
	if len(s.Spec.HostAliases) > 0 {
		lines = append(lines, "hosts /dev/null {")
		for _, alias := range s.Spec.HostAliases {
			lines = append(lines, "    "+alias.String())
		}
		lines = append(lines, "    ttl 30", "    reload 0", "    fallthrough", "}")
	}
	lines = append(lines,
		"kubernetes "+domains+" in-addr.arpa ip6.arpa {", "    pods insecure", "    fallthrough in-addr.arpa ip6.arpa", "    ttl 30", "}",
		"forward . "+upstreams+" {", "    max_concurrent 1000", "}",
		"loop", "reload", "loadbalance")
	if plan.Before(s.AddonImage.CoreDNSTag, "1.10") {
		lines = append(lines, "cache 30")
	} else {
		lines = append(lines, "cache 30 {", "    disable success "+domains, "    disable denial "+domains, "}")
	}
	return ".:53 {\n    " + strings.Join(lines, "\n    ") + "\n}\n"
}
