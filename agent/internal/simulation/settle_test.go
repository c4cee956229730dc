package simulation

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sealer-seed/sealer/agent/internal/steps"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/planner"
)

const (
	// waitLimit is how long the operator leaves the cluster to itself before reading its status.
	waitLimit = 3 * time.Minute
	deadline  = 30 * time.Minute
)

// settle stops the faults, and undoes what the operator did to hold the cluster back.
func (w *world) settle() { w.settleUntil(func(_, _ fsm.State) bool { return false }) }

// settleUntil ends early at a step that passes a test.
func (w *world) settleUntil(ends func(was, is fsm.State) bool) {
	w.stormy = false
	w.note("calm", "")
	w.each(func(m *machine) { m.side, m.fuse, m.pausedHere = 0, 0, false; m.powerOn() })
	if w.chance(70) {
		w.each((*machine).mountDisk)
	}
	began, looked := w.now, w.now
	for steady := 0; steady < 10; steady++ {
		was := w.state()
		w.step()
		w.checkRollbacks()
		if !w.calledReady() {
			steady = 0
		}
		s := w.state()
		switch {
		case ends(was, s):
			return
		// Each stage is a rollout of its own.
		case was.Keys.Rotation.Stage != s.Keys.Rotation.Stage:
			began, steady = w.now, 0
		case w.now.Sub(began) > deadline:
			w.require(false, converges, w.describe(w.status()))
		case w.now.Sub(looked) > waitLimit:
			looked = w.now
			w.followAdvice(w.status())
		case s.Paused:
			w.resume()
		case w.hasMaintenance():
			w.endMaintenance()
		case s.Spec.ReportOnly:
			w.setReportOnly(false)
		case w.now.Sub(began) > waitLimit && slices.Contains(badKubeletFlags, s.Spec.Kubernetes.Kubelet.Args["v"]):
			w.setKubeletFlag("corrected")
		case w.now.Sub(began) > waitLimit && slices.Contains(badAPIFlags, s.Spec.Kubernetes.APIServer.Args["v"]):
			w.setAPIFlag("corrected")
		case s.Keys.Rotation.Stage == plan.Issued && w.retireKeys():
			began, steady = w.now, 0
		case w.replace():
			continue
		}
	}
	w.checkSettled()
	w.checkChoresEnded()
}

func (w *world) status() plan.Status {
	if w.leader == nil {
		return plan.Status{}
	}
	return w.leader.look().Summarize(w.leader.Observed())
}

// followAdvice mounts the disks. Beyond that it steps in only where the quorum is lost, or the status says that the leader will not.
func (w *world) followAdvice(status plan.Status) {
	w.each((*machine).mountDisk)
	if w.quorumLostForGood() {
		w.recover()
		return
	}
	w.cancelAsAdvised(status)
	for _, h := range status.Hosts {
		m := w.machine(h.ID)
		switch {
		case strings.Contains(h.Error, "failing at once") && strings.Contains(h.Error, "lost its data"):
			w.note("re-image by hand", "%s", m.NodeName)
			m.reimage()
		case strings.Contains(h.Error, "failing at once"):
			w.note("restart by hand", "%s", m.NodeName)
			m.restartByHand()
		case strings.Contains(h.Error, "`sealer-seed restore` again"):
			w.note("restore as advised", "%s", m.NodeName)
			w.restore()
			return
		}
		if strings.Contains(h.Error, "then run `sealer-seed resume`") {
			w.note("resume as advised", "%s", h.NodeName)
			w.resume()
		}
	}
}

func (m *machine) restartByHand() {
	for _, unit := range services {
		// What does not start is left to the agent.
		_ = m.operate(func(e *steps.Executor) error { return e.Host.Systemd.Restart(m.world.t.Context(), unit) })
	}
}

// checkSettled holds the leader's word against the hosts themselves.
func (w *world) checkSettled() {
	s := w.state()
	d := planner.NewDesired(s).Decide(w.leader.Observed())
	w.require(len(d.Changes)+len(d.Tasks) == 0, converges, "the cluster is Ready, and the leader has work")
	w.require(s.Keys.Rotation.Stage == "", converges, "the cluster is Ready, and a rotation stands still")
	masters := len(s.Spec.Masters())
	w.require(
		len(w.etcd.members) == masters && w.etcd.votersOn(0) == masters && len(w.group) == masters,
		converges,
		"etcd or raft has other members than the masters",
	)
	for _, h := range s.Spec.Hosts {
		m := w.machine(h.ID)
		w.require(
			m.whatIsWrong() == "" && m.followsSpec() && m.finished == s.Plans[h.ID].Stamp.Generation && !w.nodes[h.NodeName].Cordoned &&
				w.nodes[h.NodeName].LabelsAndTaints.Labels["by"] == h.Labels["by"],
			converges,
			h.NodeName+" is not as the spec says",
		)
		if h.Role == plan.Master {
			names := strings.Join(s.Spec.CertSANs, "")
			w.require(
				w.group[h.ID] && m.intact() && strings.Contains(m.controlPlane, names) && strings.Contains(m.journal.Read().APINames, names),
				converges,
				h.NodeName+" is no whole master",
			)
		}
	}
}

func (w *world) describe(status plan.Status) string {
	s := w.state()
	text := fmt.Sprintf("led by %q, waiting for %q, raft %v", status.Leader, status.Waiting, w.group)
	for _, h := range status.Hosts {
		m, member := w.machine(h.ID), s.EtcdMembers[h.ID]
		text += fmt.Sprintf("\n  %s %s: %q %q, etcd member %s %d, rollout slot %q %s, intact %t, runs %t",
			h.ID, h.NodeName, h.Activity, h.Error, member.Status, member.MemberID, s.Slots[h.ID].Stage, m.Removal, m.intact(), m.etcd != nil)
	}
	return text
}
