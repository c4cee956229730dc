package steps

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sealer-seed/sealer/internal/golden"
	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/packaging/units"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

var someRevoked = plan.Revocations{Groups: []string{"sealer:host:w0", "sealer:kubeconfig:0123456789ab"}, NodeNames: []string{"w0"}}

func checking(t *testing.T, name string) *node {
	n := installed(t, name)
	n.spec.CheckCredentials = true
	n.replan(false)
	return n
}

func revoking(t *testing.T) *node {
	n := checking(t, "m1").converge()
	n.step(plan.WriteRevocations).Input = someRevoked
	n.restartAgent()
	return n
}

var checksBegin = scenario{"a master begins to check credentials", func(t *testing.T) *node { return checking(t, "m1") }, func(n *node) {
	n.wantChanges("restart", units.Kubelet.Name)
	if !n.Exists(plan.KubeletServingCertificate) || !n.Exists(plan.AuthorizationConfig) {
		n.t.Errorf("it has:\n%s", n.describe())
	}
}}

var credentialsRevoked = scenario{"a master gets revocations", revoking, func(n *node) {
	n.wantChanges("restart")
	n.wantChanges("stop the pod")
	golden.Check(n.t, "testdata/authorization.json", n.Text(plan.AuthorizationConfig)+"\n")
}}

var nameInherited = scenario{"a worker has an earlier host's name", func(t *testing.T) *node {
	n := checking(t, "w1")
	editInput(n, plan.StartKubelet, func(in *plan.KubeletInput) { in.InheritsName = true })
	return n
}, func(n *node) {
	for _, path := range []string{kubeletCertificate, podNetworkCertificate} {
		cert, err := pki.ParseCertificate(n.Text(path))
		if err != nil || !slices.Contains(cert.Subject.Organization, plan.HostGroupPrefix+"w1") {
			n.t.Errorf("%s is not in the host's group: %v", path, err)
		}
	}
}}

func TestAPausedMasterServesOnAndSaysThatItLacksARevocation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := revoking(t)
		n.refusal = errors.New("this host is paused")
		_ = n.through(plan.ProbeControlPlane).wantError(string(plan.AwaitRevocations) + ": this host is paused")
	})
}

func TestARevocationCountsOnlyOnceTheAPIServerHasLoadedIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := revoking(t)
		n.Refusing = "https://192.0.2.1:6443" + proofPath(someRevoked)
		_ = n.wantError("has not loaded")
	})
}

func TestAServingCertificateIsRenewedBeforeItsEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := checking(t, "w1").converge()
		before := n.Text(plan.KubeletServingCertificate)
		time.Sleep(310 * 24 * time.Hour)
		n.restartAgent()
		n.converge().wantChanges("restart", units.Kubelet.Name)
		if n.Text(plan.KubeletServingCertificate) == before {
			t.Error("it is the same")
		}
	})
}

func TestALongListIsSplitUnderTheLimitOfAnExpression(t *testing.T) {
	var revoked plan.Revocations
	for i := range 1001 {
		revoked.Groups = append(revoked.Groups, fmt.Sprintf("%s%032x", plan.HostGroupPrefix, i))
		revoked.NodeNames = append(revoked.NodeNames, fmt.Sprintf("%0253d", i))
	}
	conditions := refusalConditions(revoked)
	for _, condition := range conditions {
		if len(condition) > 100_000 {
			t.Errorf("one has %d characters", len(condition))
		}
	}
	all := strings.Join(conditions, "")
	for _, item := range slices.Concat(revoked.Groups, revoked.NodeNames) {
		if !strings.Contains(all, item+`"`) {
			t.Fatalf("%s is left out", item)
		}
	}
}

// With a webhook, `kubectl auth can-i --list` warns that its list may be incomplete.
func TestWithNothingRevokedThereIsNoWebhook(t *testing.T) {
	const want = `{"apiVersion":"apiserver.config.k8s.io/v1beta1","authorizers":[{"name":"node","type":"Node"},{"name":"rbac","type":"RBAC"}],` +
		`"kind":"AuthorizationConfiguration"}`
	if got := string(api.Encode(authorizationConfig(plan.Revocations{}, plan.Image{Kubernetes: "v1.32.0"}))); got != want {
		t.Errorf("got %s", got)
	}
}
