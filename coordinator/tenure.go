package coordinator

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/command"
	"github.com/sealer-seed/sealer/transport/etcd"
)

const (
	// sweepInterval bounds the wait when no event says that there is work.
	sweepInterval = time.Second
	// restPerDecision keeps deciding to a tenth of a core, however many hosts report.
	restPerDecision = 9
	taskDeadline    = 90 * time.Second
	maxTaskDelay    = 15 * time.Second
)

// tenure is one unbroken spell of leadership. What it has heard dies with it.
type tenure struct {
	*Coordinator
	began time.Time
	wake  chan struct{}
	// setbacks belongs to the loop.
	setbacks map[taskKey]setback

	mu      sync.Mutex
	reports map[string]plan.Heard
	nodes   map[string]plan.Node
	unwell  map[string]time.Time
	dns     bool
	failure *plan.Failure
}

type taskKey struct {
	kind plan.TaskKind
	host string
}

type setback struct {
	failure  *plan.Failure
	attempts int
	retryAt  time.Time
}

// beginTenure starts leading, and returns a function that stops and waits.
func (c *Coordinator) beginTenure(ctx context.Context) (resign func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() {
		// A new leader's state machine may lag behind its log.
		for err := c.raft.Barrier(ioTimeout).Error(); err != nil; err = c.raft.Barrier(ioTimeout).Error() {
			if !errors.Is(err, raft.ErrEnqueueTimeout) {
				return
			}
		}
		t := &tenure{Coordinator: c, began: time.Now(), wake: make(chan struct{}, 1), reports: map[string]plan.Heard{}}
		c.tenure.Store(t)
		defer c.tenure.Store(nil)
		c.config.Log.Info("leading")
		running.Go(func() { t.watchKubernetes(ctx) })
		t.lead(ctx)
	})
	return func() {
		cancel()
		running.Wait()
	}
}

func (t *tenure) lead(ctx context.Context) {
	for ctx.Err() == nil {
		began := time.Now()
		current, outdated := t.machine.watch()
		decision := plan.Decide(current.State, t.observeUnwell(current.State))
		deciding := time.Since(began)
		if t.carryOut(ctx, current.State, decision) {
			continue
		}
		// A decision looks at every host, and each of them may bring news at any time.
		select {
		case <-ctx.Done():
		case <-time.After(min(restPerDecision*deciding, sweepInterval)):
		}
		select {
		case <-ctx.Done():
		case <-outdated:
		case <-t.wake:
		case <-time.After(sweepInterval):
		}
	}
}

// carryOut commits the changes or runs a task, and reports whether to decide again at once.
func (t *tenure) carryOut(ctx context.Context, state plan.State, d plan.Decision) bool {
	for _, change := range d.Changes {
		if err := t.commit(entry{Change: change}); err != nil {
			t.config.Log.Warn("a change was not committed", "error", err)
			return false
		}
	}
	if len(d.Changes) > 0 {
		return true
	}
	t.keepSetbacksOf(d.Tasks)
	var began time.Time
	for _, task := range d.Tasks {
		// Marks depend on nothing, and there may be one for each host, so they need no decision in between.
		if !began.IsZero() && (task.Kind != plan.MarkNode || time.Since(began) > sweepInterval) {
			break
		}
		if key := (taskKey{task.Kind, task.Host.ID}); time.Now().After(t.setbacks[key].retryAt) {
			began = cmp.Or(began, time.Now())
			if t.attempt(ctx, state, task, key); task.Kind != plan.MarkNode {
				break
			}
		}
	}
	return !began.IsZero()
}

// keepSetbacksOf forgets tasks that are no longer due, and publishes the first failure.
func (t *tenure) keepSetbacksOf(due []plan.Task) {
	kept := map[taskKey]setback{}
	var first *plan.Failure
	for _, task := range due {
		key := taskKey{task.Kind, task.Host.ID}
		if s, ok := t.setbacks[key]; ok {
			kept[key] = s
			if first == nil {
				first = s.failure
			}
		}
	}
	t.setbacks = kept
	t.mu.Lock()
	defer t.mu.Unlock()
	t.failure = first
}

func (t *tenure) attempt(ctx context.Context, state plan.State, task plan.Task, key taskKey) {
	ctx, cancel := context.WithTimeout(ctx, taskDeadline)
	defer cancel()
	err := t.runTask(ctx, state, task)
	if err == nil && task.Digest != "" {
		err = t.commit(entry{Change: plan.Change{FinishTask: &plan.FinishedTask{Kind: task.Kind, Digest: task.Digest}}})
	}
	log := t.config.Log.With("task", task.Kind, "host", task.Host.NodeName)
	switch {
	case err == nil:
		log.Info("task done")
		delete(t.setbacks, key)
	case errors.Is(err, etcd.ErrNotYet):
		log.Info("task waits", "reason", err)
		t.setbacks[key] = setback{retryAt: time.Now().Add(sweepInterval)}
	default:
		log.Warn("task failed", "error", err)
		attempts := t.setbacks[key].attempts + 1
		remedy := "the leader keeps trying; on " + t.config.Mesh.Self().NodeName + ", see `journalctl -u sealer-agent`"
		t.setbacks[key] = setback{
			failure:  command.Failure(string(task.Kind), err, attempts, remedy),
			attempts: attempts,
			retryAt:  time.Now().Add(min(time.Duration(attempts*attempts)*time.Second, maxTaskDelay)),
		}
	}
}
