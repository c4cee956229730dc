package simulation

import (
	"context"
	"errors"
	"fmt"

	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/agent/internal/runner"
	"github.com/sealer-seed/sealer/plan"
)

var errWaits = runner.Waiting{Err: errors.New("not yet")}

// job mirrors the contracts of package steps: what each observes, where it asks
// for a permit, and what it journals.
type job struct {
	*machine
	ctx    context.Context
	whole  plan.Plan
	step   plan.Step
	permit runner.Permit
}

func (*machine) Knows(plan.StepKind) bool { return true }

func (*machine) Remedy(plan.StepKind) string { return "" }

func (m *machine) Execute(ctx context.Context, whole plan.Plan, step plan.Step, permits runner.Permits) error {
	w, j := m.world, job{m, ctx, whole, step, permits.Change}
	w.require(whole.Stamp.Compare(m.newest) >= 0, noStalePlan, m.NodeName+" runs a plan older than one that it has accepted")
	if len(w.inFlight) > 0 && w.mishap(3) {
		w.deliver() // A plan may arrive in the middle of a step.
	}
	switch step.Kind {
	case plan.BootstrapEtcd:
		return j.bootstrapEtcd()
	case plan.RetireEtcd:
		return j.retireEtcd()
	case plan.WriteControlPlane:
		return j.writeControlPlane()
	case plan.StartKubelet:
		return j.startKubelet()
	case plan.RestartServices:
		return j.restartServices()
	case plan.StopControlPlane:
		if m.made[plan.WriteControlPlane] == "" {
			return nil
		}
		return j.act("stop the control plane", func() { delete(m.made, plan.WriteControlPlane) })
	case plan.RemoveControlPlane, plan.Leave:
		return j.clear()
	case plan.ServeAPIProxy:
		masters := fmt.Sprint(step.Input.(plan.APIProxyInput).Masters)
		if m.made[step.Kind] == masters {
			return nil
		}
		return j.act(string(step.Kind), func() { m.made[step.Kind] = masters })
	case plan.CheckMounts:
		if m.diskAway && w.flaw != skipsMountCheck {
			return errors.New("the disk is not mounted, so this host waits")
		}
		return nil
	case plan.RecordMounts:
		m.mountsRecorded = true
	case plan.ProbeControlPlane:
		if m.apiFlag == refusesProbes && w.flaw != skipsProbes {
			return errors.New("kube-apiserver fails its own probe")
		}
		return nil
	case plan.AwaitAPI:
		return await(m.servesAPI())
	case plan.AwaitServiceProxy:
		_, registered := w.nodes[m.NodeName]
		return await(m.entries.AppliedGeneration > 0 || (registered && w.installed["kube-proxy"] && w.apiAnswers(m)))
	}
	if m.made[step.Kind] != "" {
		return nil
	}
	return j.act(string(step.Kind), func() { m.made[step.Kind] = "made" })
}

func (j job) etcdInput() plan.EtcdInput {
	if input, whole := j.step.Input.(plan.ControlPlaneInput); whole {
		return input.Etcd
	}
	return j.step.Input.(plan.EtcdInput)
}

func await(done bool) error {
	if done {
		return nil
	}
	return errWaits
}

// act makes one change. The agent may die after it, before the journal hears of it.
func (j job) act(what string, change func()) error {
	w := j.world
	proxy, isProxy := j.step.Input.(plan.APIProxyInput)
	removal := j.step.Phase == plan.PhaseLeave || (isProxy && j.entries.APIServers != fmt.Sprint(proxy.Masters))
	if err := j.permit(what); err != nil {
		w.require(!removal || j.pausedHere || j.stored.Paused, converges, j.NodeName+" holds up a departure: "+err.Error())
		return err
	}
	w.require(!j.pausedHere && !j.stored.Paused, withinBudget, j.NodeName+" is paused, and did "+what)
	w.require(
		removal || !j.whole.ReportOnly || j.finished != j.whole.Stamp.Generation,
		withinBudget,
		j.NodeName+" only reports, and did "+what,
	)
	w.require(
		!j.diskAway || j.step.Kind == plan.EnsureAgent || j.step.Kind == plan.Leave,
		waitsForDisk,
		j.NodeName+" lacks its disk, and did "+what,
	)
	if w.mishap(2) {
		return errors.New("a passing failure")
	}
	w.ourAct(what, change)
	j.fuse--
	if j.fuse == 0 {
		w.note("killed mid-step", "%s in %s", j.NodeName, what)
		j.killAgent()
	}
	return j.ctx.Err()
}

func (j job) bootstrapEtcd() error {
	switch snapshot := j.etcdInput().Restored.Snapshot; {
	case j.data != nil:
		return nil
	case j.entries.EtcdHadData:
		return runner.ErrEtcdLost
	case snapshot != "" && (j.snapshot == nil || j.snapshot.digest != snapshot):
		return errors.New("the backup's snapshot is not on this host; run `sealer-seed restore` again")
	}
	return j.act("bootstrap etcd", func() {
		j.world.bootstrapEtcd(j.machine, j.etcdInput())
		j.snapshot = nil
	})
}

func (j job) retireEtcd() error {
	next := j.etcdInput().Incarnation
	if j.entries.EtcdIncarnation >= next {
		return nil
	}
	err := j.act("retire etcd", func() {
		j.world.note("retired", "%s", j.NodeName)
		j.world.require(!j.intact() || j.world.etcd.givenUp(), noWriteLost, j.NodeName+" set aside the data of a member")
		j.setEtcdAside()
	})
	if err != nil {
		return err
	}
	return j.Write(func(e *journal.Entries) { e.EtcdIncarnation, e.EtcdHadData = next, false })
}

func (m *machine) setEtcdAside() { m.etcd, m.data, m.manifest = nil, nil, false }

func (j job) guardEtcdData() error {
	switch {
	case j.entries.EtcdIncarnation != j.etcdInput().Incarnation:
		return errors.New("the plan and the disk are for different members")
	case j.data == nil && !j.entries.EtcdHadData:
		return nil
	case j.data == nil || j.diskAway:
		return runner.ErrEtcdLost
	}
	j.data.marked = true
	return j.Write(func(e *journal.Entries) { e.EtcdHadData = true })
}

func (j job) writeControlPlane() error {
	if err := j.guardEtcdData(); err != nil {
		return err
	}
	if j.data == nil {
		if err := j.act("join etcd", func() { j.world.etcd.join(j.machine, j.etcdInput().InitialCluster) }); err != nil {
			return err
		}
		if j.data == nil {
			return errors.New("etcd did not let the member in")
		}
		if err := j.guardEtcdData(); err != nil {
			return err
		}
	}
	config := j.step.Input.(plan.ControlPlaneInput).Config
	if j.made[plan.WriteControlPlane] == config && j.manifest {
		return nil
	}
	return j.act("write the control plane", func() {
		w := j.world
		j.made[plan.WriteControlPlane], j.manifest, j.apiFlag = config, true, flagIn(config)
		if w.changing[j.ID] == config {
			delete(w.changing, j.ID)
		}
	})
}

// startKubelet also restarts it after a restore or a recovery.
func (j job) startKubelet() error {
	input := j.step.Input.(plan.KubeletInput)
	config := input.Config
	stale := j.entries.KubeletEpoch != j.whole.Stamp.Epoch || j.kubeletRestored != input.Restored
	if j.made[plan.StartKubelet] != config || stale || (!j.kubelet && j.kubeletFlag != crashes) {
		err := j.act("start the kubelet", func() {
			j.made[plan.StartKubelet], j.entries.KubeletStarted, j.entries.KubeletEpoch = config, true, j.whole.Stamp.Epoch
			if flag := flagIn(config); flag != j.kubeletFlag {
				j.kubeletFlag, j.unproven = flag, false
			}
			j.kubeletRestored = input.Restored
			j.restartKubelet(1)
		})
		if err != nil {
			return err
		}
	}
	j.seenStart, j.seenUpAt = j.kubeletStarted, j.upAt
	if j.kubeletFlag == crashes && j.world.flaw != trustsKubeletStart {
		return errors.New("the kubelet keeps crashing")
	}
	return nil
}

func (j job) restartServices() error {
	order := j.step.Input.(plan.RestartInput)
	if j.entries.RestartSerial >= order.Serial {
		return nil
	}
	if err := j.act("restart services", func() { j.restartKubelet(order.Level) }); err != nil {
		return err
	}
	return j.Write(func(e *journal.Entries) { e.RestartSerial = order.Serial })
}

func (j job) clear() error {
	if j.step.Kind == plan.RemoveControlPlane && j.data == nil && !j.entries.EtcdHadData && j.entries.EtcdIncarnation == 0 {
		return nil
	}
	return j.act(string(j.step.Kind), func() {
		j.world.note(string(j.step.Kind), "%s", j.NodeName)
		j.world.require(!j.intact(), noWriteLost, j.NodeName+" deleted the data of a member")
		j.setEtcdAside()
		j.entries.EtcdIncarnation, j.entries.EtcdHadData = 0, false
		if j.step.Kind == plan.Leave {
			j.powerOff()
			j.gone = true
		}
	})
}
