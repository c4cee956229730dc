package simulation

import (
	"errors"
	"strings"
	"testing/synctest"
	"time"

	"github.com/sealer-seed/sealer/agent/internal/host/hosttest"
	"github.com/sealer-seed/sealer/agent/internal/steps"
	"github.com/sealer-seed/sealer/plan"
)

// A machine is the hosttest.Cluster of its fake. The other methods of that are in etcd_data_test.go and nodes_test.go.

// Look holds an agent until it may use the world.
func (m *machine) Look() {
	if !m.mayAct.Load() {
		m.agent.yield()
	}
	if !m.byOperator && m.agent.died {
		m.agent.die()
	}
}

func (m *machine) Up(server string) bool {
	up := m.isUp(server)
	if !m.byOperator {
		m.agent.answers[server] = up
	}
	return up
}

// isUp is asked only of a server whose pod is there.
func (m *machine) isUp(server string) bool {
	w := m.world
	switch server {
	case plan.EtcdPod:
		return m.etcd != nil
	case hosttest.EtcdQuorum:
		return m.inQuorum()
	case plan.APIServerPod:
		return m.servesAPI()
	case hosttest.KubeProxy:
		_, registered := w.nodes[m.NodeName]
		return registered && w.installed["kube-proxy"] && w.apiAnswers(m)
	}
	return true
}

// Change makes one change of a step. It may be slow or fail, and the agent may be killed just before or after it.
func (m *machine) Change(what string, do func() error) error {
	// Images are pulled by several goroutines at once, which must leave the world alone.
	if strings.HasPrefix(what, "pull ") {
		return do()
	}
	m.Look()
	if m.byOperator {
		defer m.follow()
		return do()
	}
	// Steps write and move these in the order of a map, so a fault among them would not replay. The steps' own tests kill them there.
	if strings.Contains(what, plan.PKIDir) && !strings.HasPrefix(what, "kubeadm") {
		return m.checkedChange(what, do)
	}
	if m.world.mishap(1) {
		m.agent.yield()
	}
	m.burnFuse("before", what)
	if m.world.mishap(1) {
		m.world.note("change failed", "%s: %s", m.NodeName, what)
		return errors.New("a passing failure")
	}
	err := m.checkedChange(what, do)
	m.burnFuse("after", what)
	return err
}

func (m *machine) burnFuse(when, what string) {
	m.fuse--
	if m.fuse == 0 {
		m.world.note("killed mid-step", "%s, %s %s", m.NodeName, when, what)
		m.agent.die()
	}
}

func (m *machine) checkedChange(what string, do func() error) (err error) {
	w, step := m.world, m.agent.step
	needsNoDisk := step == plan.EnsureAgent || step == plan.Leave
	w.require(!m.diskAway || needsNoDisk, waitsForDisk, m.NodeName+" lacks its disk, and did: "+what)
	before, wasIntact := m.data, m.intact()
	w.ourAct(m.NodeName+": "+what, func() {
		err = do()
		m.follow()
	})
	if before != nil && m.data != before {
		w.note(string(step), "%s", m.NodeName)
		restoring := step == plan.RetireEtcd && w.etcd.givenUp()
		w.require(!wasIntact || restoring, noWriteLost, m.NodeName+" gave up the data of a member: "+what)
	}
	if step == plan.Leave && strings.HasPrefix(what, "systemd-run") {
		m.uninstall()
	}
	return err
}

// uninstall stands for the command that the leave step starts.
func (m *machine) uninstall() {
	m.world.note(string(plan.Leave), "%s", m.NodeName)
	m.world.require(!m.intact(), noWriteLost, m.NodeName+" deleted the data of a member")
	m.world.ourAct(m.NodeName+" leaves", func() {
		m.gone = true
		m.fake.PowerOff()
		m.deleteEtcdData()
	})
	m.agent.die()
}

// operate runs a command of the operator's on the host. The rest of the world stands still, even while the command sleeps.
func (m *machine) operate(command func(*steps.Executor) error) error {
	w := m.world
	m.byOperator = true
	m.mayAct.Store(true)
	err := command(m.newExecutor())
	m.mayAct.Store(false)
	m.byOperator = false
	for w.now.Before(time.Now()) {
		w.now = w.now.Add(tick)
	}
	w.awaitNow()
	return err
}

// awaitNow moves the clock that the steps see up to the world's.
func (w *world) awaitNow() {
	time.Sleep(time.Until(w.now))
	synctest.Wait()
}
