package coordinator

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"strings"
	"time"

	"github.com/sealer-seed/sealer/coordinator/internal/kube"
	"github.com/sealer-seed/sealer/coordinator/tasks"
	"github.com/sealer-seed/sealer/internal/command"
	"github.com/sealer-seed/sealer/internal/etcd"
	"github.com/sealer-seed/sealer/internal/history"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/planner"
)

const (
	taskDeadline  = 90 * time.Second
	asideDeadline = 15 * time.Minute
	maxTaskDelay  = 15 * time.Second
	// deferredDelay is how often a manifest is tried while it waits for a chart. Most charts are up by then, with their webhooks.
	deferredDelay = 30 * time.Second
	// addonTimeout is how long an addon may take to come up before that counts as a failure.
	addonTimeout = 5 * time.Minute
)

// runsAside lists the tasks that may take minutes. They change no membership, and no repair waits for them.
var runsAside = map[plan.TaskKind]bool{
	plan.ApplyAddon: true, plan.DeleteOrphans: true, plan.BackUp: true, plan.RewriteSecrets: true,
	plan.AdvanceRotation: true, plan.BackUpForRotation: true,
}

// excludes keeps a task from deleting, by a list that is out of date, what another has just applied.
var excludes = map[plan.TaskKind]plan.TaskKind{plan.ApplyAddon: plan.DeleteOrphans, plan.DeleteOrphans: plan.ApplyAddon}

// attempt is how a task that is due has fared.
type attempt struct {
	// input tells when the operator has changed what the task is to do, so that it starts afresh.
	input          string
	kind           plan.TaskKind
	running        bool
	first, retryAt time.Time
	failures       int
	failure        *plan.Failure
	// lacks is what the task last waited for.
	lacks string
}

func inputOf(task planner.Task) string { return task.Addon.Digest + task.Deferral }

// keepAttemptsOf forgets tasks that are no longer due, and publishes the first failure.
func (t *leaderTerm) keepAttemptsOf(due []planner.Task) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.failure = nil
	isDue := map[string]bool{}
	for _, task := range due {
		if a := t.attempts[task.String()]; a.input == inputOf(task) {
			isDue[task.String()], t.failure = true, cmp.Or(t.failure, a.failure)
		}
	}
	maps.DeleteFunc(t.attempts, func(name string, a attempt) bool { return !isDue[name] && !a.running })
}

// begin reports whether a task may run now. try must then follow.
func (t *leaderTerm) begin(task planner.Task) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	a := t.attempts[task.String()]
	if a.running || time.Now().Before(a.retryAt) {
		return false
	}
	if rival, has := excludes[task.Kind]; has {
		for _, other := range t.attempts {
			if other.running && other.kind == rival {
				return false
			}
		}
	}
	a.input, a.kind, a.running, a.first = inputOf(task), task.Kind, true, cmp.Or(a.first, time.Now())
	t.attempts[task.String()] = a
	return true
}

func (t *leaderTerm) try(ctx context.Context, state fsm.State, task planner.Task, deadline time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, deadline)
	defer cancel()
	log := t.config.Log.With("step", task.Kind, "task", task.String())
	err := t.runTask(command.WithLog(ctx, log), state, task)
	if err == nil && task.Digest != "" {
		err = t.Commit(fsm.FinishTask{Kind: task.Kind, Digest: task.Digest})
	}
	// The next leader runs it again, so it has not failed.
	if errors.Is(ctx.Err(), context.Canceled) {
		return
	}
	switch first, failure := t.settle(task, err, log); {
	case err == nil:
		t.config.HostHistory.Span(history.Span{Name: task.String(), Began: first, Ended: time.Now()})
	case failure != nil && failure.Attempts == 1:
		t.config.HostHistory.Event(failure.Event(time.Now()))
	}
}

// runTask does those that concern raft and this master's own files, and passes the rest on.
func (t *leaderTerm) runTask(ctx context.Context, state fsm.State, task planner.Task) error {
	id, address := raftServer(task.Host)
	switch task.Kind {
	case plan.AddRaftMember:
		return t.raft.AddNonvoter(id, address, 0, ioTimeout).Error()
	case plan.PromoteRaftMember:
		return t.raft.AddVoter(id, address, 0, ioTimeout).Error()
	case plan.RemoveRaftMember:
		return t.raft.RemoveServer(id, 0, ioTimeout).Error()
	case plan.HandOver:
		return t.raft.LeadershipTransferToServer(id, address).Error()
	case plan.CreatePKI:
		return t.createPKI()
	case plan.BackUp:
		return t.saveBackup(ctx, beforeUpgrade)
	case plan.BackUpForRotation:
		return t.saveBackup(ctx, beforeNewKeys)
	}
	return tasks.Local(t).Run(ctx, state, task)
}

// settle records how a try has ended. It gives the time of the first try, and the failure if this one counts as that.
func (t *leaderTerm) settle(task planner.Task, err error, log *slog.Logger) (first time.Time, _ *plan.Failure) {
	t.mu.Lock()
	defer t.mu.Unlock()
	a := t.attempts[task.String()]
	a.running, first = false, a.first
	switch {
	case err == nil:
		log.Info("task done")
		// A decision that was made while it ran may still list it.
		a = attempt{input: a.input, retryAt: time.Now().Add(pollWhileSettling)}
		if task.Deferral != "" {
			a.retryAt = time.Now().Add(deferredDelay)
		}
	case errors.Is(err, etcd.ErrNotYet) || errors.Is(err, fsm.ErrStale) || (errors.Is(err, kube.ErrNotYet) && time.Since(a.first) < timeoutOf(task)):
		if a.retryAt.IsZero() {
			log.Info("task waits", "reason", err)
		}
		a.failure, a.retryAt = nil, time.Now().Add(sweepInterval)
		if errors.Is(err, kube.ErrNotYet) {
			a.lacks = strings.Replace(err.Error(), kube.ErrNotYet.Error()+": ", "", 1)
		}
	default:
		log.Warn("task failed", "error", err)
		a.failures++
		a.failure = command.Failure(task.String(), err, a.failures, t.remedyOf(task))
		a.retryAt = time.Now().Add(min(time.Duration(a.failures*a.failures)*time.Second, maxTaskDelay))
	}
	t.attempts[task.String()] = a
	return first, a.failure
}

// tasksLack is Observed's. The caller holds t.mu.
func (t *leaderTerm) tasksLack() map[string]string {
	lacks := map[string]string{}
	for name, a := range t.attempts {
		lacks[name] = a.lacks
	}
	return lacks
}

func timeoutOf(task planner.Task) time.Duration {
	if task.Kind == plan.DrainNode {
		return time.Duration(task.Drain.Timeout) * time.Second
	}
	return addonTimeout
}

func (t *leaderTerm) remedyOf(task planner.Task) string {
	switch {
	case task.Kind == plan.DrainNode:
		return "the rollout has stopped, with this Node cordoned; it goes on once the pod can leave, and putting the Clusterfile back calls it off, " +
			"as `sealer-seed cancel` does a reboot or a maintenance"
	case task.Kind == plan.AwaitAddon && task.Addon.Kind == planner.CommandAddon:
		return "the leader keeps waiting; correct the app, or put the earlier image back"
	case task.Kind == plan.DeleteOrphans:
		return "the leader keeps trying; lift the refusal, or put the addon back in the Clusterfile to keep it"
	case task.Kind == plan.ApplyAddon || task.Kind == plan.AwaitAddon:
		return "the addons after it wait, and the leader keeps trying; correct it, or take it out of the Clusterfile and apply with --prune"
	}
	return "the leader keeps trying; on " + t.config.Mesh.Self().NodeName + ", see `journalctl -u sealer-agent`"
}
