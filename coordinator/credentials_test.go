package coordinator

import (
	"crypto/x509"
	"os"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/lists"
	"github.com/sealer-seed/sealer/transport/api"
)

func checkingSpec(hosts ...*testHost) plan.Spec {
	spec := installSpec(hosts...)
	spec.CheckCredentials = true
	return spec
}

func (h *testHost) issue(t *testing.T, user string) (plan.Kubeconfig, *x509.Certificate) {
	t.Helper()
	keys, err := h.CAs()
	must(t, err)
	request := &api.KubeconfigRequest{User: user, LifetimeSeconds: 60, PublicKey: h.key.Public, Id: pki.NewID()[:12], By: "ada"}
	response, err := h.IssueKubeconfig(t.Context(), keys, request)
	must(t, err)
	k, err := api.Decode[plan.Kubeconfig](response.GetRecordJson())
	must(t, err)
	cert, err := pki.ParseCertificate(string(response.GetCert()))
	must(t, err)
	return k, cert
}

func (h *testHost) countEvents(words string) int {
	return len(lists.Filter(h.Events(), func(e plan.Event) bool { return e.By == "ada" && strings.Contains(e.Text, words) }))
}

func TestAKubeconfigIsRecordedAndRevokedThroughAFollower(t *testing.T) {
	t.Parallel()
	masters := bootstrap(t, 2)
	commitSpec(t, checkingSpec(masters...), masters...)
	leader, followers := leaderAndFollowers(t, masters)
	k, cert := followers[0].issue(t, "")
	groups := slices.Sorted(slices.Values(cert.Subject.Organization))
	if !slices.Equal(groups, []string{"kubeadm:cluster-admins", k.Group()}) {
		t.Errorf("the admin is in %q", groups)
	}
	for range 2 {
		request := &api.RevokeRequest{KubeconfigsJson: api.Encode([]plan.Kubeconfig{k}), By: "ada"}
		response, err := followers[0].Cluster().Revoke(t.Context(), request)
		must(t, err)
		if len(response.GetAwaited()) != 2 {
			t.Errorf("no master has reported, and it awaits %q", response.GetAwaited())
		}
	}
	followers[0].noteBackup(t.Context(), &api.BackupRequest{By: "ada"})
	for _, words := range []string{"issued the kubeconfig", "revoked the kubeconfig", "handed out a backup"} {
		if n := leader.countEvents(words); n != 1 {
			t.Errorf("%d events say %q", n, words)
		}
	}
	if groups := leader.machine.state().Revocations().Groups; !slices.Equal(groups, []string{k.Group()}) {
		t.Errorf("%q are revoked", groups)
	}
}

func TestAKubeconfigThatCannotBeCommittedIsIssuedAndRecordedLater(t *testing.T) {
	t.Parallel()
	master := bootstrap(t, 1)[0]
	commitSpec(t, checkingSpec(master), master)
	master.held.Store(true)
	k, _ := master.issue(t, "ann")
	listed, err := master.Kubeconfigs()
	must(t, err)
	if len(listed) != 1 || listed[0].Name != k.Name || len(master.machine.state().Credentials.Kubeconfigs) > 0 {
		t.Fatalf("it lists %+v", listed)
	}
	master.held.Store(false)
	eventually(t, "the log has the record, and the file is gone", func() bool {
		_, err := os.Stat(master.unrecordedPath())
		return err != nil && len(master.machine.state().Credentials.Kubeconfigs) == 1
	})
}

func TestAKubeconfigIsListedUntilItsCAIsRetired(t *testing.T) {
	t.Parallel()
	master := bootstrap(t, 1)[0]
	commitSpec(t, checkingSpec(master), master)
	must(t, master.commit(fsm.OpenAPI(true), attachments{}))
	advance := func() { must(t, master.commit(fsm.AdvanceRotation{Seen: master.Generation()}, attachments{})) }
	wantUsers := func(when string, users ...string) {
		listed, err := master.Kubeconfigs()
		must(t, err)
		if got := lists.Map(listed, func(k plan.Kubeconfig) string { return k.User }); !slices.Equal(got, users) {
			t.Errorf("%s it lists %q", when, got)
		}
	}
	master.issue(t, "old")
	must(t, master.askRotation(t, api.BeginRotation, plan.KubernetesCA))
	advance()
	master.issue(t, "new")
	advance()
	advance()
	must(t, master.askRotation(t, api.RetireKeys))
	advance()
	wantUsers("while a master may still trust the old CA", "old", "new")
	advance()
	wantUsers("after the retirement", "new")
}

func TestAnOldKubernetesRevokesNothingAndSaysSo(t *testing.T) {
	t.Parallel()
	master := bootstrap(t, 1)[0]
	spec := checkingSpec(master)
	spec.Image.Kubernetes = "v1.28.15"
	commitSpec(t, spec, master)
	k, _ := master.issue(t, "")
	if k.Revocable() {
		t.Errorf("the admin is in %q, to which nothing is bound", k.Groups)
	}
	_, err := master.Cluster().Revoke(t.Context(), &api.RevokeRequest{KubeconfigsJson: api.Encode([]plan.Kubeconfig{k})})
	wantCode(t, "revoking", err, codes.FailedPrecondition)
}

func TestAHostsCertificatesAreTiedToIt(t *testing.T) {
	t.Parallel()
	master, worker := bootstrap(t, 1)[0], newHost(t, plan.Worker)
	commitSpec(t, checkingSpec(master, worker), master)
	worker.enrolThrough(t, master)
	get := func(purpose api.CredentialRequest_Purpose) *x509.Certificate {
		request := &api.CredentialRequest{Purpose: purpose, PublicKey: worker.key.Public}
		response, err := api.NewMemberClient(worker.conn(t, master)).Credential(t.Context(), request)
		must(t, err)
		cert, err := pki.ParseCertificate(response.GetCert())
		must(t, err)
		return cert
	}
	for _, purpose := range []api.CredentialRequest_Purpose{api.CredentialRequest_PURPOSE_KUBELET, api.CredentialRequest_PURPOSE_POD_NETWORK} {
		if groups := get(purpose).Subject.Organization; !slices.Contains(groups, plan.HostGroupPrefix+worker.entry.ID) {
			t.Errorf("%s is in %q", purpose, groups)
		}
	}
	serving := get(api.CredentialRequest_PURPOSE_KUBELET_SERVING)
	must(t, serving.VerifyHostname(worker.entry.IP.String()))
	must(t, serving.VerifyHostname(worker.entry.NodeName))
	if !slices.Equal(serving.ExtKeyUsage, []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}) {
		t.Errorf("the serving certificate is for %v", serving.ExtKeyUsage)
	}
}
