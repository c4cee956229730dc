package planner

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
)

func TestKubeadmConfigsKeepTextAsTextAndNameNoEtcdPeer(t *testing.T) {
	const hostile = "x\"\n---\nkind: evil\n$(reboot) #: {a: *b}"
	spec := testSpec(3, 0)
	spec.Name, spec.CertSANs = hostile, []string{hostile}
	spec.Kubernetes.Scheduler = plan.Component{Args: map[string]string{"v": hostile}, Env: []string{"A=" + hostile}}
	s := fsm.State{Spec: spec}
	for documents, config := range map[int]string{4: SharedConfig(s, spec.Hosts[0]), 2: (cluster{s}).controlPlaneInput(spec.Hosts[0], plan.EtcdInput{}).Config} {
		texts := strings.Split(config, "\n---\n")
		want(t, "the number of documents", len(texts), documents)
		var cluster struct {
			ClusterName string
			APIServer   struct{ CertSANs []string }
		}
		want(t, "the error", yaml.Unmarshal([]byte(texts[1]), &cluster), nil)
		want(t, "the name", cluster.ClusterName, hostile)
		want(t, "holding the SAN", slices.Contains(cluster.APIServer.CertSANs, hostile), true)
		want(t, "naming a peer", strings.Contains(config, "name: initial-cluster\n") || strings.Contains(config, ":2380"), false)
	}
}

func TestTheOperatorsRateForControllersWins(t *testing.T) {
	spec := testSpec(1, 0)
	spec.Image.Kubernetes, spec.Kubernetes.ControllerManager.Args = "v1.30.0", map[string]string{"kube-api-qps": "7"}
	config := (cluster{fsm.State{Spec: spec}}).controlPlaneInput(spec.Hosts[0], plan.EtcdInput{}).Config
	want(t, "their rate beside our burst", strings.Contains(config, "kube-api-burst: \"100\"\n    kube-api-qps: \"7\""), true)
}

func TestEveryMinorGetsAConfigurationThatItsKubeadmReads(t *testing.T) {
	for minor, api := range map[int]string{19: "v1beta2", 21: "v1beta2", 22: "v1beta3", 30: "v1beta3", 31: "v1beta4", 37: "v1beta4"} {
		spec := testSpec(1, 0)
		spec.Image.Kubernetes, spec.Kubernetes.APIServer.Env = fmt.Sprintf("v1.%d.1", minor), []string{"A=b"}
		input := (cluster{fsm.State{Spec: spec}}).controlPlaneInput(spec.Hosts[0], plan.EtcdInput{})
		for text, has := range map[string]bool{
			"kubeadm.k8s.io/" + api: true, "patches:": minor >= 22, "- name: snapshot-count": minor >= 31, "extraEnvs": minor >= 31, "service-account-signing-key-file": minor < 20,
		} {
			want(t, fmt.Sprint(minor, " has ", text), strings.Contains(input.Config, text), has)
		}
		want(t, fmt.Sprint(minor, " patches its variables"), len(input.Env[plan.APIServerPod]) == 1, minor < 31)
	}
}
