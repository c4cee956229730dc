package clusterfile

import (
	"reflect"
	"strings"

	kubelet "k8s.io/kubelet/config/v1beta1"

	"github.com/sealer-seed/sealer/plan"
)

// managedKubeletFields are those on which the agents depend, each after the mappings that hold it.
var managedKubeletFields = []string{
	"apiVersion", "kind", "authentication.x509.clientCAFile", "cgroupDriver", "clusterDNS", "clusterDomain", "containerRuntimeEndpoint",
	"enableServer", "healthzBindAddress", "healthzPort", "imageServiceEndpoint", "port", "registerNode", "registerWithTaints",
	"staticPodPath",
}

// kubelet reads the settings of a pool or of one host.
func (r *reader) kubelet(v value) plan.Kubelet {
	m := r.fields(v, "config", "extraArgs")
	return plan.Kubelet{Args: r.args("kubelet", m.get("extraArgs")), Config: r.kubeletConfig(m.get("config"))}
}

// kubeletConfig reads fields of a KubeletConfiguration, and refuses any that this type lacks.
func (r *reader) kubeletConfig(v value) (config plan.Fields) {
	outer := r.sections
	r.sections, r.strict = nil, true
	given := r.section(v)
	fields := r.typedRest(given, reflect.TypeFor[kubelet.KubeletConfiguration]())
	r.closeSections()
	r.sections, r.strict = outer, false

	for _, name := range managedKubeletFields {
		at := v
		for part := range strings.SplitSeq(name, ".") {
			at = newReader("").section(at).take(part)
		}
		if at.given() {
			r.fail(at, "is set by the installer", "remove it; spec.dns and a pool's taints have what can be chosen")
		}
	}
	if fields["serverTLSBootstrap"] == true {
		r.fail(given.take("serverTLSBootstrap"), stalls("kubelet", "rotate-server-certificates", "true"), "remove it")
	}
	if fields["featureGates"] != nil {
		r.judgeGates(given.take("featureGates"))
	}
	addFields(&config, fields)
	return config
}

// checkOutranked refuses a field of config that would lose to one of these flags, as the kubelet puts any flag above its file.
func (r *reader) checkOutranked(config value, flags map[string]string) {
	byField := map[string]string{}
	for flag := range flags {
		byField[fold(flag)] = flag
	}
	// The kubelet merges the gates of both.
	delete(byField, "featuregates")
	for _, e := range r.mapping(config).entries {
		if flag := byField[strings.TrimSuffix(fold(e.key), "percent")]; flag != "" {
			r.fail(e.value, "has no effect beside the kubelet's flag "+flag, "write both in config, or both in extraArgs")
		}
	}
}

// withKubeletConfig adds kubernetes.kubelet.config, which f has, to the fields of a KubeletConfiguration document.
func (s *sealerSpec) withKubeletConfig(f *File) plan.Kubeadm {
	documents := s.kubeadm
	for name, field := range f.Kubernetes.Kubeadm.Kubelet {
		if _, twice := documents.Kubelet[name]; twice {
			at := s.r.mapping(s.r.mapping(s.get("kubernetes")).get("kubelet")).get("config")
			s.r.fail(s.r.mapping(at).get(name), "is also in the KubeletConfiguration document", "keep one of the two")
		}
		put(&documents.Kubelet, name, field)
	}
	return documents
}
