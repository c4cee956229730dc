package planner

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
)

const (
	verifiesKubelets = "kubelet-certificate-authority"
	refusesRevoked   = "authorization-config"
)

func checkingSpec(masters, workers int) plan.Spec {
	spec := testSpec(masters, workers)
	spec.CheckCredentials = true
	return spec
}

func (c *scene) apiServerHas(id, flag string) bool {
	input, _ := plan.InputOf[plan.ControlPlaneInput](c.s.Plans[id], plan.WriteControlPlane)
	return strings.Contains(input.Config, flag)
}

func (c *scene) kubeletOf(id string) plan.KubeletInput {
	input, _ := plan.InputOf[plan.KubeletInput](c.s.Plans[id], plan.StartKubelet)
	return input
}

func (c *scene) wantRevoked(groups, nodeNames string) {
	c.Helper()
	c.decide()
	revoked, _ := plan.InputOf[plan.Revocations](c.s.Plans["m1"], plan.WriteRevocations)
	want(c, "the revoked groups", strings.ReplaceAll(strings.Join(revoked.Groups, " "), plan.OwnGroupPrefix, ""), groups)
	want(c, "the revoked node names", strings.Join(revoked.NodeNames, " "), nodeNames)
}

func (c *scene) revoke(name string) {
	k := plan.Kubeconfig{Name: name, Expires: c.o.Now.Add(time.Hour), Revoked: c.o.Now}
	c.commit(fsm.RecordKubeconfigs{Kubeconfigs: []plan.Kubeconfig{k}, Now: c.o.Now})
}

func TestANewClusterChecksCredentialsFromItsFirstPlan(t *testing.T) {
	c := installed(t, checkingSpec(1, 1))
	want(t, "the checks", c.apiServerHas("m1", verifiesKubelets) && c.apiServerHas("m1", refusesRevoked), true)
	want(t, "the serving certificate", strings.Contains(c.kubeletOf("w1").Config, "tlsCertFile: "+plan.KubeletServingCertificate), true)
	want(t, "what follows the install", c.run(), "")
	want(t, "the generation", c.s.Stamp.Generation, 1)
}

func TestNoAPIServerVerifiesKubeletsBeforeTheLastHasItsCertificate(t *testing.T) {
	spec := testSpec(2, 2)
	spec.BuiltIns = map[string]plan.Placement{plan.MetricsServer: {}}
	spec.Image.Extras = []string{plan.AddonImages[plan.MetricsServer]}
	c := installed(t, spec)
	c.run()
	metrics := c.s.Addons[plan.MetricsServer].Digest
	c.edit(func(s *plan.Spec) { s.CheckCredentials = true })
	asked := c.s.Stamp.Generation

	want(t, "the rollout up to a host that hangs", c.run("w2"), "m2, m1, w1")
	want(t, "that host's plan", c.kubeletOf("w2").Serving, true)
	want(t, "checking meanwhile", c.apiServerHas("m1", verifiesKubelets) || c.apiServerHas("m2", refusesRevoked), false)
	want(t, "metrics-server meanwhile", c.s.Addons[plan.MetricsServer].Digest, metrics)

	want(t, "the rest", c.run(), "w2, m2, m1")
	want(t, "checking", c.apiServerHas("m1", verifiesKubelets) && c.apiServerHas("m2", refusesRevoked), true)
	want(t, "metrics-server being applied again", c.s.Addons[plan.MetricsServer].Digest != metrics, true)
	// In the same generation a master would take its flags as a repair, and not wait for its new API server.
	want(t, "the generation", c.s.Stamp.Generation, asked+1)
}

func TestTheOperatorsOwnSettingsGetNoFlagThatWouldBreakThem(t *testing.T) {
	apiFlag := func(name, value string) func(*plan.Spec) {
		return func(s *plan.Spec) { s.Kubernetes.APIServer.Args = map[string]string{name: value} }
	}
	ownCertificate := plan.Kubelet{Args: map[string]string{"tls-cert-file": "/srv/tls.crt"}}
	for name, test := range map[string]struct {
		edit              func(*plan.Spec)
		verifies, refuses bool
	}{
		"kubeadm's own modes": {apiFlag("authorization-mode", "Node,RBAC"), true, true},
		"other modes":         {apiFlag("authorization-mode", "Node,RBAC,Webhook"), true, false},
		"a webhook":           {apiFlag("authorization-webhook-version", "v1"), true, false},
		"a file":              {apiFlag("authorization-config", "/srv/own.yaml"), true, false},
		"the gate":            {apiFlag("feature-gates", "A=true, StructuredAuthorizationConfiguration=false"), true, false},
		"another CA":          {apiFlag("kubelet-certificate-authority", "/srv/ca.crt"), false, true},
		"other addresses":     {apiFlag("kubelet-preferred-address-types", "ExternalIP"), false, true},
		"a host's own":        {func(s *plan.Spec) { s.Hosts[1].Kubelet = ownCertificate }, false, true},
		"Kubernetes 1.29":     {func(s *plan.Spec) { s.Image.Kubernetes = "v1.29.15" }, true, false},
		"Kubernetes 1.30":     {func(s *plan.Spec) { s.Image.Kubernetes = "v1.30.0" }, true, true},
	} {
		spec := checkingSpec(1, 1)
		test.edit(&spec)
		args := cluster{installed(t, spec).s}.apiServer().Args
		want(t, name+": verifying", args[verifiesKubelets] == plan.PKIDir+"/ca.crt", test.verifies)
		want(t, name+": refusing", args[refusesRevoked] == plan.AuthorizationConfig, test.refuses)
		want(t, name+": two flags that exclude each other", args[refusesRevoked] != "" && args["authorization-mode"] != "", false)
	}
}

func TestAHostThatLeavesIsRevokedAndItsSuccessorIsNot(t *testing.T) {
	c := installed(t, checkingSpec(1, 2))
	removed := c.s.Spec.Hosts[2]
	c.edit(func(s *plan.Spec) { s.Hosts[2].Removal = plan.Removed })
	want(t, "the removal", c.run(), "drain-node w2, delete-node w2")
	c.wantRevoked("host:w2", "w2")

	c.edit(func(s *plan.Spec) { s.Hosts[1].ID, s.Hosts[1].Replaces = "new", "w1" })
	c.wantRevoked("host:w2 host:w1", "w1 w2")
	kubelet := c.kubeletOf("new")
	want(t, "renewal by the agent alone", kubelet.InheritsName && strings.Contains(kubelet.Config, "rotate-certificates"), true)
	want(t, "the same on other hosts", c.kubeletOf("m1").InheritsName, false)

	c.edit(func(s *plan.Spec) { s.Hosts = append(s.Hosts, removed) })
	c.wantRevoked("host:w1", "w1 w2")
}

func TestAHostThatTheFirstReleaseReplacedIsRevokedToo(t *testing.T) {
	spec := testSpec(1, 1)
	spec.Hosts[1].Replaces = "old"
	c := installed(t, spec)
	c.edit(func(s *plan.Spec) { s.CheckCredentials = true })
	c.run()
	c.wantRevoked("host:old", "w1")
	want(t, "its successor asking for a certificate in its group", c.kubeletOf("w1").InheritsName, true)
}

func TestRestoreAndRecoverLiftNoRevocation(t *testing.T) {
	c := installed(t, checkingSpec(2, 1))
	c.revoke("ann-aaaaaaaaaaaa")
	backup := c.s.RestoreFrom("sha256:snapshot")
	c.revoke("bob-bbbbbbbbbbbb")
	const both = "kubeconfig:aaaaaaaaaaaa kubeconfig:bbbbbbbbbbbb"

	recovered, err := c.s.Recovered("m1", nil)
	want(t, "the error of recovering", err, nil)
	(&scene{T: t, s: recovered, o: c.o}).wantRevoked("host:m2 "+both, "m2")

	c.commit(fsm.SetSpec{Spec: c.s.Spec, Seen: c.s.Stamp.Generation, Restore: &backup})
	want(t, "after a rollback", fmt.Sprint(c.s.Revocations()), fmt.Sprint(plan.Revocations{
		Groups: []string{"sealer:kubeconfig:aaaaaaaaaaaa", "sealer:kubeconfig:bbbbbbbbbbbb"},
	}))

	elsewhere := checkingSpec(1, 1)
	elsewhere.Hosts[1].ID = "new"
	rebuilt := &scene{T: t}
	rebuilt.commit(fsm.Bootstrap("another"))
	rebuilt.commit(fsm.SetSpec{Spec: elsewhere, Restore: &backup})
	want(t, "on other hosts", fmt.Sprint(rebuilt.s.Revocations()), fmt.Sprint(plan.Revocations{
		Groups: []string{"sealer:host:m2", "sealer:host:w1", "sealer:kubeconfig:aaaaaaaaaaaa"}, NodeNames: []string{"m2", "w1"},
	}))
}

func TestARevocationIsAwaitedUntilEveryMasterHasConfirmedIt(t *testing.T) {
	c := installed(t, checkingSpec(2, 1))
	awaited := func() string { return strings.Join(NewDesired(c.s).AwaitedRevocations(c.o), "; ") }
	worker := c.s.Plans["w1"].Stamp
	c.revoke("ann-aaaaaaaaaaaa")
	want(t, "before the plans", strings.Count(awaited(), "not confirmed"), 2)
	c.decide()
	want(t, "before the reports", strings.Count(awaited(), "not confirmed"), 2)
	want(t, "slots", len(c.s.Slots), 0)
	want(t, "the worker's plan", c.s.Plans["w1"].Stamp, worker)
	c.o.Now = c.o.Now.Add(time.Minute)
	c.converge("m1")
	want(t, "with a master away", awaited(), "192.0.2.2: its agent does not report")
	c.converge("m2")
	want(t, "in the end", awaited(), "")

	before := c.s.Spec
	c.edit(func(s *plan.Spec) {
		s.Kubernetes.APIServer.Args, s.Hosts[2].Removal = map[string]string{"authorization-mode": "RBAC"}, plan.Removed
	})
	review := strings.Join(changedChecks(before, c.s.Spec), "\n")
	want(t, "the review", strings.Contains(review, "stop refusing") && strings.Contains(review, "of 192.0.2.3 stays valid"), true)
	want(t, "the warning", strings.Contains(fmt.Sprint(NewDesired(c.s).Summarize(c.o).Warnings), "revoked kubeconfigs work again"), true)
}

func TestOnlyExpiredKubeconfigsAreForgottenAndTheRevokedLast(t *testing.T) {
	c := installed(t, checkingSpec(1, 0))
	c.revoke("ann-aaaaaaaaaaaa")
	many := fsm.RecordKubeconfigs{Now: c.o.Now}
	for i := range 1200 {
		many.Kubeconfigs = append(many.Kubeconfigs, plan.Kubeconfig{Name: fmt.Sprintf("ci-%012x", i), Expires: c.o.Now.Add(time.Hour)})
	}
	c.commit(many)
	c.commit(many)
	want(t, "the records of valid ones", len(c.s.Credentials.Kubeconfigs), 1201)
	c.commit(fsm.RecordKubeconfigs{Now: c.o.Now.AddDate(1, 1, 0)})
	want(t, "the records with the clock ahead", len(c.s.Credentials.Kubeconfigs), 1000)
	c.wantRevoked("kubeconfig:aaaaaaaaaaaa", "")
}

func TestAWorkersCertificateCannotPassForTheAPI(t *testing.T) {
	spec := checkingSpec(1, 1)
	spec.CertSANs, spec.ControlPlaneEndpoint = []string{"*.api.example.com", "fd00::5"}, "lb:6443"
	spec.Network.SvcCIDRv6 = netip.MustParsePrefix("fd00:96::/112")
	namesOf := func(nodeName, ipv6 string) []string {
		h := spec.Hosts[1]
		h.NodeName, h.Facts.IPv6 = nodeName, netip.MustParseAddr(ipv6)
		return KubeletNames(spec, h)
	}
	want(t, "an ordinary host's", fmt.Sprint(namesOf("web", "fd00::2")), "[192.0.2.2 fd00::2 web]")
	for _, name := range []string{"kubernetes", "kubernetes.default.svc", "localhost", "lb", "x.api.example.com", "m1", "10.96.0.1"} {
		for _, address := range []string{"fd00::5", "fd00:96::1", "::1"} {
			if names := namesOf(name, address); !slices.Equal(names, []string{"192.0.2.2"}) {
				t.Errorf("it gets %v", names)
			}
		}
	}
}
