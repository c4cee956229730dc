package compat_test

import (
	"cmp"
	"encoding/json"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/compat"
)

func TestFlags(t *testing.T) {
	const sound, doubtful, fatal = "sound", "doubtful", "fatal"
	for setting, want := range map[string]string{
		"v1.34.3 kubelet max-pods 7":                     sound,
		"v1.34.3 kubelet max_pods 7":                     sound,
		"v1.34.3 apiServer audit-webhook-mode batch":     sound,
		"v1.34.3 etcd anything 1":                        sound,
		"v1.34.3 apiServer feature-gates AllAlpha=false": sound,
		// These are hidden from --help, and work.
		"v1.34.3 apiServer default-watch-cache-size 1": sound,
		"v1.34.3 apiServer kubelet-port 10250":         sound,
		"v1.37.2 kubelet housekeeping-interval 10s":    sound,

		"3.5.33-0 etcd enable-v2 true":                         sound,
		"3.6.14-0 etcd enable-v2 true":                         fatal,
		"v3.6.5 etcd experimental-initial-corrupt-check true":  sound,
		"3.7.9-0 etcd experimental-initial-corrupt-check true": fatal,
		"3.7.0-0 etcd quota-backend-bytes 8589934592":          sound,
		"3.7.0-0 etcd quota_backend_bytes 8589934592":          fatal,
		"3.7.0-acme etcd enable-v2 true":                       doubtful,
		"3.4.13-0 etcd debug true":                             sound,
		"3.5.33-0 etcd feature-gates InitialCorruptCheck=true": fatal,
		"3.6.14-0 etcd feature-gates InitialCorruptCheck=true": sound,
		"3.6.14-0 etcd feature-gates WatchList=true":           fatal,
		"3.6.14-0 kubelet anything 1":                          sound,

		"v1.25.3 kubelet network-plugin cni":                                             fatal,
		"v1.25.3 apiServer enable-admission-plugins PodSecurityPolicy":                   fatal,
		"v1.25.3 kubelet feature-gates DynamicKubeletConfig=false":                       sound,
		"v1.26.15 kubelet feature-gates DynamicKubeletConfig=false":                      fatal,
		"v1.26.15 controllerManager controllers *":                                       sound,
		"v1.26.15 controllerManager feature-gates ControllerManagerLeaderMigration=true": sound,

		"v1.23.17 kubelet network-plugin cni":       sound,
		"v1.24.0 kubelet network-plugin cni":        fatal,
		"v1.34.99 kubelet network-plugin cni":       fatal,
		"v1.34.3-acme kubelet network-plugin cni":   doubtful,
		"v1.99.0 kubelet network-plugin cni":        sound,
		"unknown kubelet network-plugin cni":        sound,
		"v1.34.3 scheduler no-such-flag 1":          fatal,
		"v1.34.99 scheduler no-such-flag 1":         doubtful,
		"v1.34.3 controllerManager address 0.0.0.0": fatal,

		"v1.24.0 apiServer feature-gates TTLAfterFinished=true":                  sound,
		"v1.24.0 apiServer feature-gates TTLAfterFinished=false":                 fatal,
		"v1.34.3 apiServer feature-gates kube:WatchList=true":                    sound,
		"v1.34.3 apiServer feature-gates WatchList=true,TTLAfterFinished=true":   fatal,
		"v1.34.3 apiServer feature-gates WatchList":                              fatal,
		"v1.20.3 apiServer enable-admission-plugins DenyEscalatingExec":          sound,
		"v1.34.3 apiServer disable-admission-plugins Priority,PodSecurityPolicy": fatal,
		"v1.34.3 kubelet node-labels a=b,node-role.kubernetes.io/db=":            fatal,
	} {
		words, got := strings.Fields(setting), sound
		_, _, faults := cmp.Or(compat.Of(words[0]), compat.OfEtcd(words[0])).Flag(words[1], words[2], words[3])
		for _, fault := range faults {
			got = map[bool]string{true: fatal, false: doubtful}[fault.Fatal]
		}
		if got != want {
			t.Errorf("%s is %s, want %s: %v", setting, got, want, faults)
		}
	}
}

func TestRefusalsCoverFlagsAndDocuments(t *testing.T) {
	gates := plan.Fields{"featureGates": json.RawMessage(`{"DynamicKubeletConfig": true}`)}
	k := plan.Kubernetes{
		APIServer: plan.Component{Args: map[string]string{"feature-gates": "APIServerTracing=false", "v": "2"}},
		Kubeadm:   plan.Kubeadm{Cluster: gates, Kubelet: gates, Proxy: gates},
	}
	if got := compat.Of("v1.34.3").Refusals(k); len(got) != 4 {
		t.Errorf("got %q", got)
	}
	k.APIServer.Args["emulated-version"] = "1.33"
	if got := compat.Of("v1.34.3").Refusals(k); len(got) != 3 {
		t.Errorf("under emulation, got %q", got)
	}
}
