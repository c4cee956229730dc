package actions

import (
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet/fleettest"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/ssh"
)

// The leader deletes a dead worker's Node as soon as its removal is committed, and its pods then start elsewhere.
func TestAPrunedCloudWorkerThatIsCutOffLosesItsInstanceBeforeItsNode(t *testing.T) {
	for name, c := range map[string]struct {
		change func(worker *fleet.Host, now *plan.Status)
		want   string
	}{
		"it is cut off":                    {func(*fleet.Host, *plan.Status) {}, "delete demo-node-1, commit"},
		"it takes a login":                 {func(w *fleet.Host, _ *plan.Status) { w.Unreachable = nil }, "commit"},
		"it came back during the question": {func(_ *fleet.Host, s *plan.Status) { s.Hosts[0].Unreachable = false }, "commit"},
		"the spec has changed meanwhile":   {func(_ *fleet.Host, s *plan.Status) { s.Generation++ }, "commit"},
		"the cluster is paused":            {func(_ *fleet.Host, s *plan.Status) { s.Paused = true }, "commit"},
		"it is a master":                   {func(w *fleet.Host, _ *plan.Status) { w.Role = plan.Master }, "commit"},
	} {
		worker := &fleet.Host{Unreachable: ssh.ErrUnreachable}
		worker.Name, worker.Role, worker.Surplus = "demo-node-1", plan.Worker, true
		seen := func() plan.Status {
			return plan.Status{Generation: 1, Hosts: []plan.HostStatus{{Address: worker.Name, Unreachable: true}}}
		}
		f, _ := fleettest.New(t)
		account, leader := fleettest.InCloud(f), fleettest.NewHost(t, plan.Master, "192.0.2.1")
		leader.Daemon.Status, leader.Daemon.OnCommit = seen(), func() { account.Note("commit") }
		c.change(worker, &leader.Daemon.Status)
		p := proposal{memberList: fleettest.MemberListAt(1), surplus: fleet.Hosts{worker}, committed: fleet.View{
			Gateway: leader.Host, Status: seen(), Spec: plan.Spec{Hosts: []plan.Host{{ID: "w1", Role: worker.Role, Address: worker.Name}}},
		}}
		if _, _, _, err := p.carryOut(t.Context(), f, ApplyOptions{Prune: true}); err != nil || account.Acts() != c.want {
			t.Errorf("%s: did %q, want %q: %v", name, account.Acts(), c.want, err)
		}
	}
}

// The leader lets a host go once its agent has stopped, which is before its clean scripts begin.
func TestAPrunedHostIsDeletedOnlyAfterItsUninstall(t *testing.T) {
	f, _ := fleettest.New(t)
	account, w := fleettest.InCloud(f), fleettest.NewHost(t, plan.Worker, "192.0.2.2")
	w.Daemon.Answer = func(command string, _ []byte) (output, failure string) {
		if strings.Contains(command, plan.LeaveUnit) {
			account.Note("await the uninstall")
		}
		return "", ""
	}
	takenBack := plan.Status{Hosts: []plan.HostStatus{{Address: w.Name}}}
	fleettest.WantError(t, "one that is kept", pruneProvider(t.Context(), f, takenBack, fleettest.Hosts(w)), "someone else")
	fleettest.WantError(t, "the prune", pruneProvider(t.Context(), f, plan.Status{}, fleettest.Hosts(w)), "")
	if got := account.Acts(); got != "await the uninstall, delete 192.0.2.2" {
		t.Errorf("did %q", got)
	}
}
