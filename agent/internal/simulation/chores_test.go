package simulation

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/agent/internal/host/hosttest"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
)

const rebootsAsAsked invariant = "a host reboots only as it was asked to, and once"

const (
	rebootFlag     = "/run/reboot-required"
	failingCommand = "false"
)

var choreEvents = []event{
	{"reboot", 3, func(m *machine) bool {
		return m.world.request(plan.Chore{Run: pick(m.world, []string{"", "", "true", "true", failingCommand})})
	}},
	{"restart a component", 1, func(m *machine) bool { return m.world.request(plan.Chore{Restart: pick(m.world, plan.Components)}) }},
	{"cancel", 1, func(m *machine) bool { return m.world.cancel() }},
	{"flag a reboot", 1, (*machine).flagReboot},
	{"maintenance", 1, func(m *machine) bool { return m.edit(func(h *plan.Host) { h.Maintenance = true }) }},
	{"end maintenance", 1, func(m *machine) bool { return m.world.endMaintenance() }},
}

// rebooting is what a machine knows of its reboots.
type rebooting struct {
	// downAt and backAt are set from `systemctl reboot` until the host has gone down, and come back.
	downAt, backAt time.Time
	// endedBoots has, by request, the boot in which it asked systemd.
	endedBoots map[string]string
	// sparedAt is when etcd last said that it could spare this master.
	sparedAt  time.Time
	flagStays bool
}

func (w *world) request(chore plan.Chore) bool {
	chore.ID = fmt.Sprint("request ", len(w.trace))
	for _, h := range w.state().Spec.Hosts {
		if w.chance(70) {
			chore.Hosts = append(chore.Hosts, h.ID)
		}
	}
	w.requests[chore.ID] = chore
	return w.apply(w.state(), func(s *plan.Spec) { s.Chore = chore })
}

func (w *world) cancel() bool {
	return w.state().Spec.Chore.ID != "" && w.apply(w.state(), func(s *plan.Spec) { s.Chore = plan.Chore{} })
}

func (m *machine) flagReboot() bool {
	w := m.world
	m.flagStays = w.chance(20)
	m.fake.Put(rebootFlag, "")
	m.follow()
	return w.state().Spec.Reboot.WhenRequired || w.apply(w.state(), func(s *plan.Spec) { s.Reboot.WhenRequired = true })
}

func (w *world) hasMaintenance() bool {
	return slices.ContainsFunc(w.state().Spec.Hosts, func(h plan.Host) bool { return h.Maintenance })
}

func (w *world) endMaintenance() bool {
	return w.hasMaintenance() && w.apply(w.state(), func(s *plan.Spec) {
		for i := range s.Hosts {
			s.Hosts[i].Maintenance = false
		}
	})
}

// cancelAsAdvised steps in only for a command that did not succeed.
func (w *world) cancelAsAdvised(status plan.Status) {
	if slices.ContainsFunc(status.Operations, func(op plan.Operation) bool { return strings.Contains(op.Halted, "the command of --run") }) {
		w.note("cancel as advised", "")
		w.cancel()
	}
}

// withReboots has the host go down some time after it has asked to, and lets a command fail.
func (m *machine) withReboots(programs host.Programs) host.Programs {
	run, script := programs.Run, programs.Script
	programs.Run = func(ctx context.Context, program string, args ...string) (string, error) {
		if program != "systemctl" || args[0] != "reboot" {
			return run(ctx, program, args...)
		}
		return "", m.Change("systemctl reboot", m.beginShutdown)
	}
	programs.Script = func(ctx context.Context, name, text, dir string, env map[string]string) error {
		err := script(ctx, name, text, dir, env)
		if text == failingCommand {
			return errors.New("exit status 1")
		}
		return err
	}
	return programs
}

func (m *machine) beginShutdown() error {
	w, order, boot := m.world, m.agent.order, m.fake.Text(hosttest.BootIDFile)
	w.note("rebooted", "%s for %s", m.NodeName, order.Chore)
	if order.Chore != fsm.RequiredReboot {
		request, ended := w.requests[order.Chore], m.endedBoots[order.Chore]
		w.require(slices.Contains(request.Hosts, m.ID), rebootsAsAsked, m.NodeName+" has no part in "+order.Chore)
		w.require(request.Run != failingCommand, rebootsAsAsked, m.NodeName+" reboots after its command has failed")
		w.require(ended == "" || ended == boot, rebootsAsAsked, m.NodeName+" reboots again for "+order.Chore)
		m.endedBoots[order.Chore] = boot
	}
	// A fault may come between etcd's answer and a slow change.
	if m.Role == plan.Master && m.sparedAt.Equal(w.now) && w.etcd.votes(m) && w.etcd.voters() >= 3 {
		w.require(w.etcd.votersOn(m.side) > plan.Majority(w.etcd.voters()), quorumKept, m.NodeName+" reboots")
	}
	m.downAt = w.now.Add(time.Duration(1+w.random.IntN(5)) * tick)
	m.backAt = m.downAt.Add(time.Duration(1+w.random.IntN(30)) * tick)
	return nil
}

// runReboot takes the host down and up again. A power cut in between has ended the boot already.
func (m *machine) runReboot() {
	now := m.world.now
	if !m.downAt.IsZero() && !now.Before(m.downAt) {
		m.powerOff()
	}
	if m.downAt.IsZero() && !m.backAt.IsZero() && !now.Before(m.backAt) {
		m.backAt = time.Time{}
		m.powerOn()
	}
}

func (m *machine) endBoot() {
	m.downAt = time.Time{}
	if !m.flagStays {
		m.fake.Delete(rebootFlag)
	}
}

// MaySpare is the real check, on the model of etcd.
func (o ownMember) MaySpare(ctx context.Context, self plan.Host) error {
	o.m.Look()
	client, err := (&leaderTerm{machine: o.m}).connectEtcd([]plan.Host{self}, false)
	if err != nil {
		return err
	}
	defer client.Close()
	o.m.sparedAt = o.m.world.now
	return client.MaySpare(ctx, self)
}

// checkChore holds that one host of a role at most has an order, and that a host is drained before it reboots or is held.
func (w *world) checkChore(c fsm.SetChore) {
	s := w.state()
	self, _ := s.Spec.Host(c.HostID)
	w.note("chore's slot "+string(c.Slot.Stage), "%s, %s, withdrawn: %t", c.HostID, c.Slot.Chore, c.Slot.Withdrawn)
	if c.Slot.Stage == s.Slots[c.HostID].Stage || (c.Slot.Stage != fsm.Changing && c.Slot.Stage != fsm.Held) {
		return
	}
	w.require(c.Slot.WasDrained || w.requests[c.Slot.Chore].Restart != "", withinBudget, self.NodeName+" goes off with its pods on it")
	for _, h := range s.Spec.Hosts {
		other := s.Slots[h.ID]
		both := h.ID != self.ID && h.Role == self.Role && c.Slot.Stage == fsm.Changing && other.Stage == fsm.Changing && other.Chore != ""
		w.require(!both, withinBudget, self.NodeName+" gets an order while "+h.NodeName+" has one")
	}
}

// checkChoresEnded holds that a cluster which has settled owes no request.
func (w *world) checkChoresEnded() {
	for _, op := range w.status().Operations {
		w.require(op.Automatic, converges, fmt.Sprintf("the cluster is Ready, and this stays: %+v", op))
	}
}

// Most schedules are too troubled for a chore to come far.
func TestChoresAmongFewFaults(t *testing.T) {
	r, seen := newReleases(t), map[string]bool{}
	deck := []string{
		"reboot", "restart a component", "flag a reboot", "maintenance", "end maintenance",
		"kill", "light a fuse", "depose", "power off", "power on", "add worker", "lose etcd data", "restore",
	}
	schedules := numberFromEnv(t, countVariable, defaultSchedules)
	for seed := range min(schedules, 40) {
		w := simulate(t, r, schedule{seed: seed}, func(w *world) {
			w.stormOf(deck)
			w.settle()
		})
		if w.violation.broken != "" {
			t.Errorf("seed %d broke %q: %s\n%s", seed, w.violation.broken, w.violation.detail, strings.Join(w.trace, "\n"))
		}
		seen["rebooted"] = seen["rebooted"] || w.seen["rebooted"]
	}
	if schedules >= 20 && !seen["rebooted"] {
		t.Error("no host has rebooted")
	}
}
