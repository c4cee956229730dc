package planner

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/internal/kubeadm"
	"github.com/sealer-seed/sealer/plan/internal/values"
	"github.com/sealer-seed/sealer/plan/lists"
)

// This file has what Spec.Hardened and the profile give the components. The operator's own flags and fields outrank all of it.

// strongCiphers are those of TLS 1.2 that the benchmark allows both the API server and the kubelet.
var strongCiphers = []string{
	"TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256", "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384", "TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305",
	"TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256", "TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384", "TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305",
}

// podPidsLimit is half of what a kernel allows by default, so no one pod can take every process ID.
const podPidsLimit = 16384

// hardenControlPlane leaves a spec that asks for neither with the flags, and so the digests, that it had.
func hardenControlPlane(c kubeadm.Cluster, s plan.Spec) kubeadm.Cluster {
	add := func(component *kubeadm.Component, flag, value string) {
		component.Args = values.Merged(map[string]string{flag: value}, component.Args)
	}
	if s.Hardened {
		for _, component := range []*kubeadm.Component{&c.APIServer, &c.ControllerManager, &c.Scheduler} {
			add(component, "profiling", "false")
		}
	}
	if s.Kubernetes.CIS() {
		add(&c.APIServer, "service-account-extend-token-expiration", "false")
		add(&c.APIServer, "tls-cipher-suites", strings.Join(strongCiphers, ","))
		add(&c.ControllerManager, "terminated-pod-gc-threshold", "1000")
		c.APIServer.Args["enable-admission-plugins"] = admissionPlugins(s.Kubernetes)
	}
	return c
}

// admissionPlugins adds the profile's to the operator's. The API server does not start with one that is both enabled and disabled.
func admissionPlugins(k plan.Kubernetes) string {
	listed := func(flag string) []string {
		return strings.FieldsFunc(k.APIServer.Args[flag], func(c rune) bool { return c == ',' || c == ' ' })
	}
	ours := []string{"NodeRestriction", "DenyServiceExternalIPs"}
	if k.Admission().LimitsEvents {
		ours = append(ours, "EventRateLimit")
	}
	enabled := listed("enable-admission-plugins")
	return strings.Join(append(lists.Without(ours, slices.Concat(enabled, listed("disable-admission-plugins"))...), enabled...), ",")
}

// hardenKubelet lays a host's own fields of a KubeletConfiguration over the profile's.
func hardenKubelet(own plan.Fields, s plan.Spec) plan.Fields {
	if !s.Kubernetes.CIS() {
		return own
	}
	fields := plan.Fields{"tlsCipherSuites": values.Encode(strongCiphers), "podPidsLimit": values.Encode(podPidsLimit)}
	// Until then the field needs a feature gate.
	if !s.Image.Before("1.25") {
		fields["seccompDefault"] = values.Encode(true)
	}
	maps.Copy(fields, own)
	return fields
}

// withProfile marks every pod, since all of them stop while etcd changes its user.
func withProfile(input plan.ControlPlaneInput, k plan.Kubernetes) plan.ControlPlaneInput {
	input.EtcdUser, input.LimitsEvents = k.CIS(), k.Admission().LimitsEvents
	if input.EtcdUser {
		for _, pod := range staticPods {
			input.Pods[pod] = values.DigestOf(input.Pods[pod], plan.ProfileCIS)
		}
	}
	return input
}

// changedHardening gives the lines of a review.
func changedHardening(committed, next plan.Spec) (changes []string) {
	was, is := committed.Kubernetes, next.Kubernetes
	if committed.Hardened != next.Hardened {
		changes = append(changes, "take the new defaults: profiling off in the control plane, and the kubelet's files for root only")
	}
	if was.Profile != is.Profile {
		changes = append(changes, "profile: "+cmp.Or(was.Profile, "none")+" -> "+cmp.Or(is.Profile, "none"))
	}
	if is.CIS() && lowersPodSecurity(is.PodSecurity, was.PodSecurity) {
		changes = append(
			changes,
			"refuse new pods that are not "+is.PodSecurity+", except in kube-system and where a namespace has its own level",
		)
	}
	return changes
}
