package plan

import "slices"

// A master that fails on its settings may never get a turn: a turn waits for the other masters to serve, an upgrade
// for a backup and a drain, and a master that leaves has none. So what is down already takes the spec's settings out
// of turn, on the image that the host runs. Later plans hold them, as they hold any settings until the next turn.

// settingsFix gives a plan with such settings.
func (r *rollout) settingsFix() (Plan, bool) {
	for _, h := range r.Spec.Hosts {
		if h.Role != Master {
			continue
		}
		down := r.stepsThatAreDown(h)
		if len(down) == 0 {
			continue
		}
		held := r.Plans[h.ID]
		wanted, fixed := r.planOn(held.Image, h, r.masterIPs()), held
		fixed.Stamp, fixed.Steps = r.Stamp, slices.Clone(held.Steps)
		for i, step := range held.Steps {
			if fix, planned := wanted.Step(step.Kind); planned && slices.Contains(down, step.Kind) {
				fixed.Steps[i] = fix
			}
		}
		// Another etcd is an upgrade too.
		if len(disruptionOf(held, fixed).acts) > 0 && fixed.running().Etcd == held.running().Etcd {
			return fixed, true
		}
	}
	return Plan{}, false
}

// stepsThatAreDown lists those of a master's steps whose change would disrupt nothing that serves.
func (r *rollout) stepsThatAreDown(h Host) []StepKind {
	report, _ := r.o.report(h.ID)
	if !r.APIOpen || r.halted() || r.paused(h) || !r.failsOnItsSettings(h) || report.Failure.Attempts < failuresBeforeRollback {
		return nil
	}
	switch failed := StepKind(report.Failure.Step); {
	case failed == StartContainerd || failed == StartKubelet:
		return []StepKind{failed}
	case r.apiIsDownForNoOtherCause(h):
		return []StepKind{StartContainerd, WriteControlPlane, StartKubelet}
	}
	return nil
}

// apiIsDownForNoOtherCause reports whether no master serves, although etcd could have its quorum and no other master is being changed.
func (r *rollout) apiIsDownForNoOtherCause(h Host) bool {
	voters := r.EtcdVoters()
	up := slices.DeleteFunc(slices.Clone(voters), func(m Host) bool {
		return !r.o.finished(m.ID, StartKubelet) && !r.upholdsEtcd(m.ID, r.o) && m.ID != h.ID
	})
	return r.o.Nodes == nil && len(up) >= Majority(len(voters)) && !slices.ContainsFunc(r.Spec.Masters(), func(m Host) bool {
		return r.o.serves(m.ID) || m.ID != h.ID && r.Turns[m.ID].Stage == Changing
	})
}
