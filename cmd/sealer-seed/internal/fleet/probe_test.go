package fleet_test

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet/fleettest"
	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

func TestAWorkerThatCallsItselfAMasterIsNotAsked(t *testing.T) {
	absent := plan.Host{ID: "absent", Role: plan.Master, IP: netip.MustParseAddr("192.0.2.3")}
	for name, lie := range map[string]func(w fleettest.Host){
		"in a newer roster": func(w fleettest.Host) {
			w.Info.MemberList = fleettest.MemberListAt(99, plan.Host{ID: w.Entry.ID, Role: plan.Master, IP: w.Entry.IP})
		},
		"by taking the ID of a master that the file lacks": func(w fleettest.Host) { w.Info.AgentID = absent.ID },
	} {
		t.Run(name, func(t *testing.T) {
			w, m := fleettest.NewHost(t, plan.Worker, "192.0.2.1"), fleettest.NewHost(t, plan.Master, "192.0.2.2")
			m.Daemon.Delay = 50 * time.Millisecond
			m.Info.MemberList = fleettest.MemberListAt(1, w.Entry, m.Entry, absent)
			w.Info.MemberList = m.Info.MemberList
			lie(w)
			hosts := fleettest.Hosts(w, m)
			if memberList := hosts.NewestMemberList(nil); memberList.Generation != 1 {
				t.Errorf("the worker's roster was taken: %+v", memberList)
			}
			if v, err := hosts.AwaitView(t.Context()); err != nil || v.Gateway != m.Host || w.Daemon.Asked.Load() > 0 {
				t.Errorf("the worker got %d call(s): %v", w.Daemon.Asked.Load(), err)
			}
		})
	}
}

func TestWorkersAloneShowAClusterButNoMaster(t *testing.T) {
	w, fresh := fleettest.NewHost(t, plan.Worker, "192.0.2.1"), fleettest.NewHost(t, plan.Master, "192.0.2.2")
	w.Info.MemberList, fresh.Info = fleettest.MemberListAt(5, plan.Host{ID: w.Entry.ID, Role: plan.Master, IP: w.Entry.IP}), api.AgentInfo{}
	hosts := fleettest.Hosts(w, fresh)
	if memberList := hosts.NewestMemberList(nil); memberList.Generation == 0 {
		t.Error("a second cluster would be founded")
	}
	if _, err := hosts.AwaitView(t.Context()); err == nil || w.Daemon.Asked.Load() > 0 {
		t.Errorf("the worker got %d call(s): %v", w.Daemon.Asked.Load(), err)
	}
}

func TestAMasterThatIsToBecomeAWorkerIsStillAsked(t *testing.T) {
	old, promoted := fleettest.NewHost(t, plan.Master, "192.0.2.1"), fleettest.NewHost(t, plan.Worker, "192.0.2.2")
	promoted.Info.MemberList, old.Role, promoted.Role = fleettest.MemberListAt(1, old.Entry, promoted.Entry), plan.Worker, plan.Master
	old.Info.MemberList = promoted.Info.MemberList
	fleettest.Hosts(old, promoted).NewestMemberList(nil)
	if !old.IsMaster() || promoted.IsMaster() {
		t.Error("the Clusterfile's roles were taken for the present ones")
	}
}

func TestCommandsNameALogThatEveryMasterHasLost(t *testing.T) {
	a, b := fleettest.NewHost(t, plan.Master, "192.0.2.1"), fleettest.NewHost(t, plan.Master, "192.0.2.2")
	for _, m := range []fleettest.Host{a, b} {
		m.Info.MemberList, m.Daemon.LogEmpty = fleettest.MemberListAt(1, a.Entry, b.Entry), true
	}
	if _, err := fleettest.Hosts(a, b).AwaitView(t.Context()); !errors.Is(err, plan.ErrLogLost) {
		t.Errorf("got %v", err)
	}
	if fleettest.Hosts(a).LogIsLost(t.Context()) {
		t.Error("it is called lost with one master of two unseen")
	}
}

func TestOneHostsDamagedFileHoldsUpNoOther(t *testing.T) {
	for _, role := range []plan.Role{plan.Worker, plan.Master} {
		h := fleettest.NewHost(t, role, "192.0.2.2").Replies(fleettest.Probed(api.AgentInfo{Damaged: true}), "in any words")
		_, err := fleettest.Hosts(h).Identify(t.Context())
		fleettest.WantError(t, "the probe of a "+string(role), err, "")
		fleettest.WantError(t, "what is noted of it", h.Unreachable, "in any words; re-image it, and apply with --replace 192.0.2.2")
	}
}

func TestOnlyTheProbeOfMembersPassesOverAHostThatFails(t *testing.T) {
	m, w := fleettest.NewHost(t, plan.Master, "192.0.2.1"), fleettest.NewHost(t, plan.Worker, "192.0.2.2")
	m.Info.MemberList = fleettest.MemberListAt(1, m.Entry, w.Entry)
	hosts := fleettest.Hosts(m.Replies(fleettest.Probed(m.Info), ""), w.Replies("Linux x86_64\n", "it is damaged, says another program"))
	_, err := hosts.ProbeMembers(t.Context())
	fleettest.WantError(t, "the probe of members", err, "")
	fleettest.WantError(t, "what is noted", hosts.UnreachableError(), "another program")
	_, err = hosts.ProbeCluster(t.Context())
	fleettest.WantError(t, "a later probe of the cluster", err, "another program")
}

func TestAHostOfAnotherClusterGetsNoAdviceToDeleteThat(t *testing.T) {
	info := api.AgentInfo{ClusterID: "p", ClusterName: "production", MemberList: pki.MemberList{ClusterID: "p"}}
	_, err := fleettest.Hosts(fleettest.NewHost(t, plan.Master, "192.0.2.1").Replies(fleettest.Probed(info), "")).Identify(t.Context())
	fleettest.WantError(t, "the probe", err, "list other hosts here")
	if strings.Contains(fmt.Sprint(err), "delete") {
		t.Errorf("got %v", err)
	}
}

func TestAnOlderMasterStopsTheSeedAndAnOlderWorkerDoesNot(t *testing.T) {
	m, w := fleettest.NewHost(t, plan.Master, "192.0.2.1"), fleettest.NewHost(t, plan.Worker, "192.0.2.2")
	m.Info.MemberList = fleettest.MemberListAt(1, m.Entry, w.Entry)
	hosts := fleettest.Hosts(m, w)
	w.Info.Format--
	fleettest.WantError(t, "an older worker", hosts.RefuseOlderAgents(), "")
	fleettest.WantError(t, "that worker", hosts.UnreachableError(), "192.0.2.2 has an agent of format")
	m.Info.Format--
	err := hosts.RefuseOlderAgents()
	fleettest.WantError(t, "an older master", err, fleet.UpgradeCommand)
	if !badinput.Is(err) {
		t.Errorf("%v does not exit 2", err)
	}
}

func TestAViewLogsInToFewOfTheHealthyWorkers(t *testing.T) {
	m := fleettest.NewHost(t, plan.Master, "192.0.2.1")
	all := []fleettest.Host{m}
	for i := range 11 {
		all = append(all, fleettest.NewHost(t, plan.Worker, fmt.Sprint("192.0.2.", i+2)))
	}
	m.Daemon.Status.ClusterID = "c"
	ailing, reimaged, healthy := all[9], all[10], all[11]
	for _, h := range all {
		m.Daemon.Spec.Hosts = append(m.Daemon.Spec.Hosts, h.Entry)
		m.Daemon.Status.Hosts = append(m.Daemon.Status.Hosts, plan.HostStatus{Address: h.Name, Done: h != ailing})
	}
	for _, h := range all {
		h.Info.MemberList = fleettest.MemberListAt(1, m.Daemon.Spec.Hosts...)
		h.Replies(fleettest.Probed(h.Info), "").Info = api.AgentInfo{}
	}
	f, _ := fleettest.New(t)
	_, _, err := f.ProbeAndView(t.Context(), fleettest.Hosts(all...), fleet.ViewOptions{Reimaged: fleettest.Hosts(reimaged)})
	fleettest.WantError(t, "the view", err, "")
	for _, h := range all {
		loggedIn := h.RemoteIP().IsValid()
		if loggedIn == (h == healthy) || h.Spared == loggedIn || h.Info.AgentID != h.Entry.ID || !h.Enrolled() {
			t.Errorf("%s: the login is %t, and it is known as %+v", h.Name, loggedIn, h.Info)
		}
	}
}
