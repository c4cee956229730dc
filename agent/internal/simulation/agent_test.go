package simulation

import (
	"context"
	"log/slog"
	"runtime"
	"testing/synctest"
	"time"

	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/agent/internal/runner"
	"github.com/sealer-seed/sealer/agent/internal/steps"
	"github.com/sealer-seed/sealer/plan"
)

// agent is one life of a host's agent: the real runner, on the real steps.
//
// A step may wait, so each agent has a goroutine. For a seed to replay, only one may use the world at a time: an agent
// that wakes is held at its next look at the host, until the world stands still for it again.
type agent struct {
	*steps.Executor
	machine *machine
	runner  *runner.Runner
	// resume lets the goroutine go on. Closed, it ends it.
	resume chan struct{}
	cancel context.CancelFunc
	// died means that the goroutine has ended itself.
	died bool

	// passing means that a pass over the plan is under way.
	passing, hasNewPlan bool
	nextPass            time.Time
	// step is the one that runs.
	step plan.StepKind
	// order is that step's input, if it is a reboot.
	order plan.RebootInput
	memory
}

func (m *machine) startAgent() {
	w := m.world
	if w.flaw == dropsStoredPlan {
		m.stored = plan.Plan{}
	}
	m.journal = must(journal.Open(m.fake.Path(journalPath)))
	ctx, cancel := context.WithCancel(context.Background())
	a := &agent{Executor: m.newExecutor(), machine: m, resume: make(chan struct{}), cancel: cancel, memory: newMemory()}
	a.runner = runner.New(runner.Config{
		ClusterID: clusterID, HostID: m.ID, Journal: m.journal, Executor: a, Log: slog.New(slog.DiscardHandler),
		Stored:     sometimesStored(w, m.stored),
		Store:      func(p plan.Plan) error { m.stored = p; return nil },
		PausedHere: func() bool { return m.pausedHere && w.flaw != ignoresPause },
		Now:        time.Now,
	})
	m.agent = a
	go w.attempt(func() { a.run(ctx) })
	synctest.Wait()
}

// killAgent is for the world's goroutine. The agent's own goroutine calls die instead.
func (m *machine) killAgent() {
	if m.agent != nil {
		close(m.agent.resume)
		m.agent.cancel()
		synctest.Wait()
	}
	m.agent, m.fuse = nil, 0
	if m.leads() {
		m.world.leader = nil
	}
}

func (m *machine) leads() bool { return m.world.leader != nil && m.world.leader.machine == m }

// die ends the goroutine. Its deferred calls end at their first look at the host.
func (a *agent) die() {
	a.died = true
	runtime.Goexit()
}

// yield holds the goroutine until the world next stands still for it.
func (a *agent) yield() {
	_, lives := <-a.resume
	if !lives {
		runtime.Goexit()
	}
}

func (a *agent) run(ctx context.Context) {
	for {
		a.yield()
		a.passing = true
		for a.passing {
			began := time.Now()
			a.hasNewPlan = false
			rest := a.runner.Pass(ctx)
			a.nextPass = time.Now().Add(rest)
			// A pass that took no time and wants no rest is repeated at the next tick, or the clock would never move.
			a.passing = rest == 0 && time.Now().After(began)
		}
	}
}

// proceed lets the agent work until it waits or rests.
func (a *agent) proceed() {
	m := a.machine
	if !a.passing && !a.hasNewPlan && m.world.now.Before(a.nextPass) {
		return
	}
	m.mayAct.Store(true)
	select {
	case a.resume <- struct{}{}:
		synctest.Wait()
	default: // it sleeps
	}
	m.mayAct.Store(false)
	m.world.stopIfBroken()
	if m.gone {
		m.powerOff()
	} else if a.died {
		m.killAgent()
	}
}

func (m *machine) run() {
	m.runReboot()
	if !m.on {
		return
	}
	m.runKubelet()
	if m.agent == nil {
		if !m.world.mishap(50) {
			m.startAgent()
		}
		return
	}
	m.agent.proceed()
	if m.agent != nil {
		m.sync()
	}
}

// sync watches, and reports through, any master in reach, however far its log lags.
func (m *machine) sync() {
	w := m.world
	report := m.agent.runner.Report()
	report.Staged, report.EtcdDiskFree, report.KubeletStarted = m.stored.NextImage, 100<<30, m.agent.KubeletStarted()
	m.agent.AddBootTo(&report, m.stored)
	m.failing = report.Failure != nil
	if report.Converged && m.stored.Awaits == "" {
		m.finished = report.Stamp.Generation
	}
	master := pick(w, w.machines)
	for tries := 0; master.Role != plan.Master && tries < 4; tries++ {
		master = pick(w, w.machines)
	}
	if master.Role == plan.Master && m.talksTo(master) {
		trust := w.log[master.applied].Keys.Trust
		m.agentKeys = plan.AgentDigest(trust.Bundle(plan.AgentCA), trust[plan.GossipKey])
		p, planned := w.log[master.applied].Plans[m.ID]
		if planned && p.Stamp.Compare(report.Stamp) > 0 {
			w.send(2*time.Minute, func() { m.offer(p) })
		}
	}
	t := w.leader
	if t != nil && m.talksTo(t.machine) {
		if m.applied > 0 {
			report.LogGeneration = w.log[m.applied].Stamp.Generation
		}
		report.AgentKeys, report.CheckpointGeneration = m.agentKeys, report.LogGeneration
		from := m.ID
		if m.lying() {
			from, report = m.forge(report)
		}
		w.send(8*time.Second, func() { t.hear(from, report) })
	}
}

func (m *machine) offer(p plan.Plan) {
	if m.agent == nil {
		return
	}
	if err := m.agent.runner.Accept(sometimesStored(m.world, p)); err != nil {
		m.world.note("plan refused", "%s: %v", m.NodeName, err)
		return
	}
	// A step that the new plan has abandoned wakes now.
	synctest.Wait()
	m.agent.hasNewPlan = true
	if p.Stamp.Compare(m.newest) > 0 {
		m.newest = p.Stamp
	}
}
