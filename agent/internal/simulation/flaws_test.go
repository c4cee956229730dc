package simulation

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/planner"
)

// flaw is a safety rule that the simulated leader or host leaves out. Product code has no such switch.
type flaw string

const (
	skipsRemovalCheck   flaw = "the leader skips MayRemoveEtcdMember"
	skipsPromotionCheck flaw = "the leader skips MayPromoteEtcdMember"
	skipsDetachCheck    flaw = "the leader skips MayDetachEtcdMember"
	ignoresGeneration   flaw = "the leader ignores the generation that was seen"
	ignoresReportOnly   flaw = "the leader ignores autoRepair"
	forgetsSlots        flaw = "the leader forgets who holds the rollout slot"
	dropsStoredPlan     flaw = "a host drops its stored plan"
	forgetsHadData      flaw = "a host forgets that etcd had data"
	ignoresPause        flaw = "a host ignores its pause"
	skipsMountCheck     flaw = "a host does not check its mounts"
	trustsKubeletStart  flaw = "a host does not see its kubelet exit"
	skipsProbes         flaw = "a master does not make its pods' probes"
	ignoresHeartbeat    flaw = "the leader takes a Ready from before the change"
	ignoresHostClock    flaw = "the leader takes a heartbeat from the future"
	ignoresKubelets     flaw = "the leader does not call the kubelets"
	ignoresEtcd         flaw = "the leader does not ask whether etcd takes writes"
	ignoresOwnNetwork   flaw = "the leader needs no Ready Node with plugin none"
	neverRollsBack      flaw = "the leader never rolls a host back"
	neverHalts          flaw = "the leader goes on after a rollback"
	awaitsAnyTime       flaw = "the leader waits for a time that a wrong clock has set"
	believesClaimedID   flaw = "the leader believes who a report claims to be from"
	believesClaimedRole flaw = "the leader believes a worker that says it is a master"
	skipsBackup         flaw = "the leader upgrades with no backup"
	fixesOnlyInSlot     flaw = "the leader gives a broken master its fix only in a rollout slot"
	rebootstrapsAtOnce  flaw = "the leader restores etcd before the old one is gone"
)

// skipsCheckOf reports whether this flaw takes out the check of etcd's health that comes before a task.
func (f flaw) skipsCheckOf(kind plan.TaskKind) bool {
	return (f == skipsRemovalCheck && kind == plan.RemoveEtcdMember) ||
		(f == skipsPromotionCheck && kind == plan.PromoteEtcdMember) ||
		(f == skipsDetachCheck && kind == plan.DetachEtcdMember)
}

func (f flaw) skipsStep(kind plan.StepKind) bool {
	return (f == skipsMountCheck && kind == plan.CheckMounts) || (f == skipsProbes && kind == plan.ProbeControlPlane)
}

// misjudge is the outcome of a step as a flawed host takes it.
func (m *machine) misjudge(step plan.Step, err error) error {
	switch m.world.flaw {
	case forgetsHadData:
		check(m.journal.Write(func(e *journal.Entries) { e.EtcdHadData = false }))
	case trustsKubeletStart:
		if step.Kind == plan.StartKubelet && errors.Is(err, host.ErrCrashes) {
			return nil
		}
	}
	return err
}

// misread is the state as a flawed leader shows it to the planner.
func (t *leaderTerm) misread(s fsm.State) fsm.State {
	switch t.world.flaw {
	case ignoresReportOnly:
		s.Spec.ReportOnly = false
	case forgetsSlots:
		if t.world.chance(20) {
			s.Slots = nil
		}
	case neverRollsBack:
		s.Slots = edited(s.Slots, func(_ string, slot *fsm.Slot) { slot.Before = fsm.LastWorking{} })
	case neverHalts:
		s.Rollbacks = maps.Clone(s.Rollbacks)
		maps.DeleteFunc(s.Rollbacks, func(id string, _ fsm.Rollback) bool { return s.Slots[id].Stage == "" })
	case skipsBackup:
		done := map[plan.TaskKind]string{}
		maps.Copy(done, s.Done)
		done[plan.BackUp], s.Done = s.Spec.Image.Core, done
	case believesClaimedRole:
		s.Spec.Hosts = slices.Clone(s.Spec.Hosts)
		for i, h := range s.Spec.Hosts {
			if slices.Contains(t.reports[h.ID].Report.Done, plan.WriteControlPlane) {
				s.Spec.Hosts[i].Role = plan.Master
			}
		}
	case awaitsAnyTime:
		s.Repairs = edited(s.Repairs, func(_ string, repair *fsm.Repair) {
			if t.farOff(*repair) {
				repair.Until = t.clock().Add(time.Second)
			}
		})
	}
	return s
}

func (t *leaderTerm) farOff(r fsm.Repair) bool { return r.Until.Sub(t.clock()) > 10*time.Minute }

// seesFarOffRepair reports whether misread depends on the time.
func (t *leaderTerm) seesFarOffRepair() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(t.world.state().Repairs)), t.farOff)
}

// misobserve is the same for what the leader observes.
func (t *leaderTerm) misobserve(o planner.Observed) planner.Observed {
	w := t.world
	switch w.flaw {
	case ignoresHeartbeat, ignoresHostClock:
		o.Reports = edited(o.Reports, func(id string, reported *planner.ReceivedReport) {
			h, _ := w.state().Spec.Host(id)
			if w.flaw == ignoresHeartbeat || o.Nodes[h.NodeName].Heartbeat.After(reported.Report.KubeletStarted) {
				reported.Report.KubeletStarted = time.Time{}
			}
		})
	case ignoresOwnNetwork:
		if o.Nodes != nil && w.state().Spec.Network.Plugin == plan.PluginNone {
			o.Nodes = edited(o.Nodes, func(_ string, n *planner.Node) { n.Ready = true })
		}
	case ignoresKubelets:
		o.Kubelets = nil
	case fixesOnlyInSlot:
		o.Reports = edited(o.Reports, func(id string, reported *planner.ReceivedReport) {
			f := reported.Report.Failure
			if f != nil && w.state().Slots[id].Stage != fsm.Changing {
				reported.Report.Failure = &plan.Failure{Step: f.Step, Message: f.Message, Attempts: 1}
			}
		})
	case ignoresEtcd:
		o.Etcd = plan.EtcdHealth{}
	case rebootstrapsAtOnce:
		if w.etcd.givenUp() {
			o.Reports = edited(o.Reports, func(id string, reported *planner.ReceivedReport) {
				reported.Report.Stamp, reported.Report.Converged = w.state().Plans[id].Stamp, true
			})
		}
	}
	return o
}

func edited[V any](byID map[string]V, edit func(string, *V)) map[string]V {
	copied := map[string]V{}
	for id, value := range byID {
		edit(id, &value)
		copied[id] = value
	}
	return copied
}
