package actions

import (
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet/fleettest"
	"github.com/sealer-seed/sealer/plan"
)

func (s *site) spec() (spec plan.Spec) {
	s.with(func() { spec = s.state.Spec })
	return spec
}

func TestRequestsAreCommittedAndOutlastAnApply(t *testing.T) {
	s := running(t, 3, "m1", "w1", "w2", "w3")
	f := s.open("m1", "w1", "w2", "w3")
	defer f.Close()
	fleettest.WantError(t, "maintenance", BeginMaintenance(t.Context(), f, "w2", true), "")
	fleettest.WantError(t, "maintenance of the only master", BeginMaintenance(t.Context(), f, "m1", true), "lose its majority")
	for name, refusal := range map[string]string{
		"w2": "is in maintenance", "nobody": "does not name one host", s.machines[3].address: "is not in the cluster",
	} {
		_, err := RequestChore(t.Context(), f, plan.Chore{}, []string{name}, true)
		fleettest.WantError(t, "reboot "+name, err, refusal)
	}
	_, err := RequestChore(t.Context(), f, plan.Chore{Restart: plan.EtcdPod}, []string{"w1"}, true)
	fleettest.WantError(t, "restart etcd on a worker", err, "runs no etcd")
	_, err = RequestChore(t.Context(), f, plan.Chore{Run: "patch"}, nil, true)
	fleettest.WantError(t, "reboot", err, "")

	_, err = s.apply(t.Context(), ApplyOptions{}, "m1", "w1", "w2", "w3")
	fleettest.WantError(t, "apply", err, "")
	spec := s.spec()
	if got, want := strings.Join(spec.Chore.Hosts, " "), spec.Hosts[0].ID+" "+spec.Hosts[1].ID; got != want || !spec.Hosts[2].Maintenance {
		t.Errorf("the reboot is of %s, want %s; in maintenance are %v", got, want, inMaintenance(spec))
	}
	// The fake machines take no command to resume, so this goes by the node name, which only the cluster knows.
	fleettest.WantError(t, "resume", ResumeHost(t.Context(), f, "w2"), "")
	if left := inMaintenance(s.spec()); len(left) > 0 {
		t.Errorf("in maintenance are %v", left)
	}
}

func TestAHostThatDropsOutOfARebootIsNotCounted(t *testing.T) {
	asked := plan.Spec{Chore: plan.Chore{Hosts: []string{"stays", "serviced", "leaving", "gone"}}}
	for _, id := range append(asked.Chore.Hosts, "unasked") {
		asked.Hosts = append(asked.Hosts, plan.Host{ID: id, Address: id})
	}
	later := plan.Spec{Hosts: []plan.Host{{ID: "stays"}, {ID: "serviced", Maintenance: true}, {ID: "leaving", Removal: plan.Removed}}}
	if got := strings.Join(droppedOut(asked, later), " "); got != "serviced leaving gone" {
		t.Errorf("dropped out: %s", got)
	}
}

func TestCancelCommitsTheEndOfEachKindOfOperation(t *testing.T) {
	s := running(t, 3, "m1", "w1", "w2")
	f := s.open("m1", "w1", "w2")
	defer f.Close()
	fleettest.WantError(t, "maintenance", BeginMaintenance(t.Context(), f, "w2", true), "")
	_, err := RequestChore(t.Context(), f, plan.Chore{}, nil, true)
	fleettest.WantError(t, "reboot", err, "")
	_, err = Cancel(t.Context(), f, "rebot")
	fleettest.WantError(t, "cancel rebot", err, "is no operation")
	for _, op := range []plan.Operation{{Name: "reboot"}, {Name: "reboot", Automatic: true}, {Name: "maintenance"}} {
		_, v, err := committedView(t.Context(), f)
		fleettest.WantError(t, "the view", err, "")
		_, err = cancellers[op.Name](t.Context(), f, v, op)
		fleettest.WantError(t, "cancel "+op.Name, err, "")
	}
	if spec := s.spec(); spec.Chore.ID != "" || spec.RebootsPutOff == 0 || len(inMaintenance(spec)) > 0 {
		t.Errorf("left %+v, put off until %d, and %v in maintenance", spec.Chore, spec.RebootsPutOff, inMaintenance(spec))
	}
}
