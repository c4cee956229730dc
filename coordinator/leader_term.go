package coordinator

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/sealer-seed/sealer/coordinator/drift"
	"github.com/sealer-seed/sealer/internal/sleep"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/planner"
)

const (
	// sweepInterval bounds the wait when no event says that there is work.
	sweepInterval = time.Second
	// restPerDecision keeps deciding to a tenth of a core, however many hosts report.
	restPerDecision = 9
)

// leaderTerm is one unbroken period of leadership. What it has observed ends with it.
type leaderTerm struct {
	*Coordinator
	wake chan struct{}
	// work counts the goroutines that end with the leader term.
	work sync.WaitGroup

	// desired caches the desired plans. It is stale once desiredOutdated is closed.
	looking         sync.Mutex
	desired         *planner.Desired
	desiredOutdated <-chan struct{}

	// controllerConditions are those of Config.Controllers.
	controllerConditions conditions

	drift *drift.Watcher

	// probingEtcd keeps an older answer from replacing a newer one.
	probingEtcd sync.Mutex

	mu sync.Mutex
	// since is plan.Observed's.
	since    time.Time
	reports  map[string]planner.ReceivedReport
	nodes    map[string]planner.Node
	nodesAt  time.Time
	notReady map[string]time.Time
	dns      bool
	// fullDisks has, by agent ID, when a host's full disk last made an event.
	fullDisks map[string]time.Time
	// kubelets is by node name.
	kubelets map[string]kubeletProbe
	etcd     plan.EtcdHealth
	attempts map[string]attempt
	failure  *plan.Failure
	drifted  map[planner.Addon][]plan.Drift
}

// beginLeaderTerm starts leading, and returns a function that stops and waits.
func (c *Coordinator) beginLeaderTerm(ctx context.Context) (resign func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() {
		// A new leader's state machine may lag behind its log.
		for err := c.raft.Barrier(ioTimeout).Error(); err != nil; err = c.raft.Barrier(ioTimeout).Error() {
			if !errors.Is(err, raft.ErrEnqueueTimeout) {
				return
			}
		}
		t := &leaderTerm{
			Coordinator: c, since: time.Now(), wake: make(chan struct{}, 1), etcd: plan.EtcdHealth{Unprobed: true},
			reports: map[string]planner.ReceivedReport{}, attempts: map[string]attempt{}, kubelets: map[string]kubeletProbe{},
			fullDisks: map[string]time.Time{},
		}
		t.drift = drift.Local(t)
		c.leaderTerm.Store(t)
		defer c.leaderTerm.Store(nil)
		c.config.Log.Info("leading")
		c.config.HostHistory.Event(plan.Event{Kind: plan.EventRollout, Text: "leads the cluster"})
		t.work.Go(func() { t.watchKubernetes(ctx) })
		t.work.Go(func() { t.watchKubelets(ctx) })
		t.work.Go(func() { t.watchEtcd(ctx) })
		if sleep.While(ctx, c.held) {
			for _, controller := range c.config.Controllers {
				t.work.Go(func() {
					c.repeat(ctx, &t.controllerConditions, controller.Name, controller.Interval, controller.Begin(t))
				})
			}
			t.work.Go(func() { c.repeat(ctx, &t.controllerConditions, "drift", drift.Tick, t.drift.Reconcile) })
			t.work.Go(func() { t.keepOffSite(ctx) })
			t.lead(ctx)
		}
		t.work.Wait()
	})
	return func() {
		cancel()
		running.Wait()
	}
}

// look gives the desired plans, and a channel that closes when they are outdated.
func (t *leaderTerm) look() (*planner.Desired, <-chan struct{}) {
	t.looking.Lock()
	defer t.looking.Unlock()
	current, outdated := t.machine.watch()
	if outdated != t.desiredOutdated {
		t.desired, t.desiredOutdated = planner.NewDesired(current.State), outdated
	}
	return t.desired, outdated
}

func (t *leaderTerm) Desired() *planner.Desired {
	desired, _ := t.look()
	return desired
}

func (t *leaderTerm) State() fsm.State { return t.machine.state() }

// Commit gives a change the event that the planner has for it.
func (t *leaderTerm) Commit(change fsm.Change) error {
	state := t.State()
	t.mu.Lock()
	event := planner.Narrate(state, change, t.nodes)
	t.mu.Unlock()
	return t.CommitWithEvent(change, event)
}

func (t *leaderTerm) CommitWithEvent(change fsm.Change, event plan.Event) error {
	return t.commit(change, attachments{Event: event})
}

func (t *leaderTerm) NoteRepair(text string) {
	t.config.HostHistory.Event(plan.Event{Kind: plan.EventRepair, Text: text})
}

func (t *leaderTerm) lead(ctx context.Context) {
	for ctx.Err() == nil {
		began := time.Now()
		desired, outdated := t.look()
		state := desired.Committed()
		decision := desired.Decide(t.observeNotReady(state))
		deciding := time.Since(began)
		if t.carryOut(ctx, state, decision) {
			continue
		}
		// A decision looks at every host, and each of them may bring news at any time.
		sleep.For(ctx, min(restPerDecision*deciding, sweepInterval))
		select {
		case <-ctx.Done():
		case <-outdated:
		case <-t.wake:
		case <-time.After(sweepInterval):
		}
	}
}

// carryOut commits the changes or runs a task, and reports whether to decide again at once.
func (t *leaderTerm) carryOut(ctx context.Context, state fsm.State, d planner.Decision) bool {
	for _, change := range d.Changes {
		if err := t.Commit(change); err != nil {
			t.config.Log.Warn("a change was not committed", "error", err)
			return false
		}
	}
	if len(d.Changes) > 0 {
		return true
	}
	t.keepAttemptsOf(d.Tasks)
	var began time.Time
	for _, task := range d.Tasks {
		// Labelling depends on nothing, and there may be a task for each host, so they need no decision in between.
		if !began.IsZero() && (task.Kind != plan.LabelNode || time.Since(began) > sweepInterval) {
			break
		}
		if !t.begin(task) {
			continue
		}
		if runsAside[task.Kind] {
			t.work.Go(func() {
				t.try(ctx, state, task, asideDeadline)
				t.nudge()
			})
			continue
		}
		began = cmp.Or(began, time.Now())
		t.try(ctx, state, task, taskDeadline)
		if task.Kind != plan.LabelNode {
			return true
		}
	}
	return !began.IsZero()
}
