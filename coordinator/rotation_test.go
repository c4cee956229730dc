package coordinator

import (
	"bytes"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/transport/api"
	"github.com/sealer-seed/sealer/transport/mesh"
)

func (h *testHost) askRotation(t *testing.T, action api.RotationAction, keys ...plan.Key) error {
	request := api.RotationRequest{Action: action, Keys: keys, Seen: h.Generation()}
	_, err := h.Cluster().Rotate(t.Context(), &api.RotateRequest{RequestJson: api.Encode(request)})
	return err
}

// takeKeys does what an agent does with the news from a master.
func (h *testHost) takeKeys(t *testing.T, master *testHost) *api.Enrolment {
	t.Helper()
	news, err := master.awaitNews(t.Context(), h.admission(), plan.Stamp{}, h.mesh.MemberList().Stamp())
	must(t, err)
	e := news.GetEnrolment()
	must(t, h.mesh.SetCredentials(mesh.Config{CACert: e.GetCaCert(), Cert: e.GetCert(), Key: h.key.Private}))
	return e
}

func TestTheAgentsChangeTheirCAAndLeaveNoOldKey(t *testing.T) {
	master, worker, absent := bootstrap(t, 1)[0], newHost(t, plan.Worker), newHost(t, plan.Worker)
	commitSpec(t, installSpec(master, worker, absent), master)
	worker.enrolThrough(t, master)
	absent.enrolThrough(t, master)
	must(t, master.commit(fsm.OpenAPI(true), attachments{}))
	advance := func() { must(t, master.commit(fsm.AdvanceRotation{Seen: master.Generation()}, attachments{})) }
	calls := func(h *testHost) error {
		_, err := api.NewMemberClient(h.conn(t, master)).Report(t.Context(), &api.ReportRequest{})
		return err
	}
	old := master.machine.current()

	wantCode(t, "an unknown key", master.askRotation(t, api.BeginRotation, "other"), codes.InvalidArgument)
	must(t, master.askRotation(t, api.BeginRotation, plan.AllKeys...))
	wantCode(t, "an early retirement", master.askRotation(t, api.RetireKeys), codes.FailedPrecondition)
	master.takeKeys(t, master)
	e, trust := worker.takeKeys(t, master), master.machine.state().Keys.Trust
	held := plan.AgentDigest(e.GetCaCert(), []string{pki.KeyName(e.GetGossipKey()), pki.KeyName(e.GetSpareGossipKey())})
	if held != plan.AgentDigest(trust.Bundle(plan.AgentCA), trust[plan.GossipKey]) {
		t.Error("the agent was given other keys than the planner waits for")
	}
	advance()
	master.takeKeys(t, master)
	must(t, calls(worker))
	must(t, calls(absent))
	worker.takeKeys(t, master)
	advance()
	advance()

	// The CA's key alone makes no member.
	key := pki.NewKeyPair()
	cert, err := old.BootstrapSecrets.CA.IssueAgent(old.State.Stamp.ClusterID, worker.entry.ID, key.Public)
	must(t, err)
	namesake := &testHost{}
	namesake.mesh, err = mesh.New(mesh.Config{CACert: e.GetCaCert(), Cert: cert, Key: key.Private, MemberList: old.memberList()})
	must(t, err)
	defer namesake.mesh.Close()
	wantCode(t, "a member's name with another key", calls(namesake), codes.PermissionDenied)

	must(t, master.askRotation(t, api.RetireKeys))
	advance()
	master.takeKeys(t, master)
	must(t, calls(worker))
	wantCode(t, "a call on a connection from before", calls(absent), codes.PermissionDenied)
	advance()
	now := master.machine.current()
	kept := string(api.Encode(now))
	for _, key := range []string{old.BootstrapSecrets.CA.Key, old.Kubernetes.CA.Key, old.Kubernetes.Etcd.Key, old.Kubernetes.ServiceAccount.Private} {
		if strings.Contains(kept, strings.Split(key, "\n")[1]) {
			t.Error("the log's contents still hold an old key")
		}
	}
	if bytes.Equal(now.BootstrapSecrets.GossipKey, old.BootstrapSecrets.GossipKey) || now.BootstrapSecrets.SpareGossipKey != nil {
		t.Error("the old gossip key is still in use")
	}
}

func TestNoKeyIsMadeWhileALeavingMasterWouldGetIt(t *testing.T) {
	leaving := newHost(t, plan.Master)
	leaving.entry.Removal = plan.Removed
	c := contents{State: fsm.State{KubernetesCA: "made", Spec: installSpec(newHost(t, plan.Master), leaving)}}
	err := c.mayRotate(api.RotationRequest{Keys: []plan.Key{plan.SecretsKey}})
	if err == nil || !strings.Contains(err.Error(), leaving.entry.Address+" is still leaving") {
		t.Errorf("got %v", err)
	}
}

func TestANewClusterTakesTheOperatorsCA(t *testing.T) {
	master := bootstrap(t, 1)[0]
	own, err := pki.NewAgentCA("the operator's")
	must(t, err)
	request := &api.ApplyRequest{SpecJson: api.Encode(installSpec(master)), OwnCaJson: api.Encode(own)}
	_, err = master.Cluster().Apply(t.Context(), request)
	must(t, err)
	eventually(t, "the CAs are made", func() bool { return master.machine.state().KubernetesCA != "" })
	current := master.machine.current()
	if current.State.KubernetesCA != own.Cert || current.Kubernetes.CA != own {
		t.Error("the cluster has another CA")
	}
	if bytes.Contains(api.Encode([]any{current.State, current.History}), []byte(strings.Split(own.Key, "\n")[1])) {
		t.Error("the state holds the CA's key")
	}
	request.SeenGeneration = master.Generation()
	_, err = master.Cluster().Apply(t.Context(), request)
	wantCode(t, "a CA for an installed cluster", err, codes.InvalidArgument)
}
