package planner

import (
	"slices"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/lists"
)

// A master that fails on its settings may never get a rollout slot: a slot waits for the other masters to serve, an upgrade
// for a backup and a drain, and a master that leaves has none. So what is down already takes the spec's settings without
// a slot, on the image that the host runs. Later plans hold them, as they hold any settings until the next slot.

// settingsFix gives one master a plan with such settings.
func (r *view) settingsFix() fsm.Change {
	for _, h := range r.Spec.Masters() {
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
		if disruptionOf(held, fixed).needsSlot && r.sparesEtcd(held, fixed) {
			return fsm.SetPlans{r.withHeldCAs(fixed)}
		}
	}
	return nil
}

// sparesEtcd allows no other version, which would be an upgrade, and no restart of a member that may uphold a serving API.
func (r *view) sparesEtcd(held, fixed plan.Plan) bool {
	before, ran := plan.InputOf[plan.ControlPlaneInput](held, plan.WriteControlPlane)
	after, _ := plan.InputOf[plan.ControlPlaneInput](fixed, plan.WriteControlPlane)
	restarts := ran && before.Pods[plan.EtcdPod] != after.Pods[plan.EtcdPod]
	return running(fixed).Etcd == running(held).Etcd && (!restarts || r.apiDownEverywhere())
}

// stepsThatAreDown lists those of a master's steps whose change would disrupt nothing that serves.
func (r *view) stepsThatAreDown(h plan.Host) []plan.StepKind {
	report := r.o.report(h.ID)
	keepsFailing := r.failsOnItsSettings(h) && report.Failure.Attempts >= failuresBeforeRollback
	if !r.APIOpen || !keepsFailing || !r.admit(updateWhatIsDown, h) {
		return nil
	}
	switch failed := plan.StepKind(report.Failure.Step); {
	case failed == plan.StartContainerd || failed == plan.StartKubelet:
		return []plan.StepKind{failed}
	// The other master's change may be the cause.
	case r.anyOtherMaster(h, func(m plan.Host) bool { return r.Slots[m.ID].Stage == fsm.Changing }):
		return nil
	// etcd has its quorum, so the fault is this API server's own.
	case failed == plan.AwaitAPI && len(r.servingMasters()) > 0:
		return []plan.StepKind{plan.WriteControlPlane}
	case r.apiDownEverywhere() && r.etcdCouldServe(h):
		return []plan.StepKind{plan.StartContainerd, plan.WriteControlPlane, plan.StartKubelet}
	}
	return nil
}

// etcdCouldServe reports whether, with this master, a majority of the voters run their kubelets. If not, that is why the API is down.
func (r *view) etcdCouldServe(h plan.Host) bool {
	voters := r.EtcdVoters()
	up := lists.Filter(voters, func(m plan.Host) bool {
		return m.ID == h.ID || r.o.finished(m.ID, plan.StartKubelet) || r.upholdsEtcd(m.ID)
	})
	return len(up) >= plan.Majority(len(voters))
}

func (r *view) apiDownEverywhere() bool { return r.o.Nodes == nil && len(r.servingMasters()) == 0 }
