package actions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/internal/sleep"
	"github.com/sealer-seed/sealer/plan"
)

const (
	pollInterval = 250 * time.Millisecond
	// pollPerHost keeps a large cluster's status from crowding out its image.
	pollPerHost = 25 * time.Millisecond
	// failureTimeout is how long a step may keep failing before its host counts as stuck.
	failureTimeout = 30 * time.Second
	// restartTimeout replaces it for a component that was down before the wait began. The operator may
	// just have removed the cause, and the old failure stands until the component has been started again.
	restartTimeout = 90 * time.Second
	// stallTimeout is how long the others may stand still beside a stuck host.
	stallTimeout = time.Minute
	// startTimeout replaces it while a control plane starts, which shows no progress. kubeadm waits as long.
	startTimeout = 4 * time.Minute
)

func (in inputs) uploadAndWait(ctx context.Context, hosts fleet.Hosts, wanted plan.Image, generation uint64) (plan.Status, error) {
	work, ctx := errgroup.WithContext(ctx)
	var last plan.Status
	work.Go(func() error { return in.upload(ctx, hosts, wanted) })
	work.Go(func() (err error) {
		last, err = follow(ctx, in.Fleet, hosts, generation)
		return err
	})
	err := work.Wait()
	return last, err
}

// follow shows the cluster until it matches the spec of a generation, or is stuck.
func follow(ctx context.Context, f *fleet.Fleet, hosts fleet.Hosts, generation uint64) (last plan.Status, err error) {
	var v fleet.View
	var judge judge
	for {
		if v, err = hosts.NextView(ctx, v); err != nil {
			return last, err
		}
		last = v.Status
		f.Progress.Status(last)
		if over, err := judge.verdict(last, time.Now()); over && last.Generation >= generation {
			if err != nil {
				explainSilence(ctx, hosts, last.Hosts)
				_, err = judge.verdict(last, time.Now())
			}
			return last, err
		}
		if !sleep.For(ctx, pollIntervalFor(last)) {
			return last, context.Cause(ctx)
		}
	}
}

// judge decides, from one status after another, when waiting longer is of no use.
type judge struct {
	// failingSince is by host and bytes fetched; the empty key stands for the cluster-wide tasks.
	failingSince   map[string]time.Time
	picture        string
	began, movedAt time.Time
}

func (j *judge) verdict(status plan.Status, now time.Time) (over bool, err error) {
	j.began = cmp.Or(j.began, now)
	failing := map[string]time.Time{}
	lasting := func(id string, failure *plan.Failure) bool {
		if failure == nil {
			return false
		}
		failing[id] = cmp.Or(j.failingSince[id], now)
		if step := plan.StepKind(failure.Step); failing[id].Equal(j.began) && (step == plan.AwaitAPI || step == plan.StartKubelet) {
			return now.Sub(j.began) >= restartTimeout
		}
		return now.Sub(failing[id]) >= failureTimeout
	}
	var stuck []error
	if lasting("", status.Failure) {
		stuck = append(stuck, fmt.Errorf("the leader %s: %s", status.Leader, status.Failure))
	}
	busy := !status.Settled
	var picture strings.Builder
	var rolledBack []error
	rollingBack, stallLimit := false, stallTimeout
	for _, h := range status.Hosts {
		if h.Done {
			continue
		}
		switch {
		case h.Rollback == plan.RollbackDone:
			rolledBack = append(rolledBack, fmt.Errorf("%s (%s): %s", h.Address, h.NodeName, h.Error))
		case h.Rollback == plan.RollbackPending && !h.Unreachable:
			rollingBack, busy = true, true
		// A fetch that has outlasted its deadline is not stuck while bytes arrive.
		case lasting(fmt.Sprint(h.ID, " ", h.Fetched), h.Failure) || h.Unreachable:
			stuck = append(stuck, fmt.Errorf("%s (%s): %s", h.Address, h.NodeName, h.Error))
		default:
			busy = true
			fmt.Fprintln(&picture, h.ID, h.Activity, h.Fetched)
			if h.Activity == string(plan.AwaitAPI) {
				stallLimit = startTimeout
			}
		}
	}
	j.failingSince = failing
	if picture.String() != j.picture || j.movedAt.IsZero() {
		j.picture, j.movedAt = picture.String(), now
	}

	switch {
	case len(rolledBack) > 0 && !rollingBack:
		return true, errors.Join(rolledBack...)
	case len(stuck) == 0:
		return !busy, nil
	}
	if busy && now.Sub(j.movedAt) < stallLimit {
		return false, nil
	}
	return true, errors.Join(
		append(
			stuck,
			errors.New("the agents keep trying, and finish by themselves once the cause is gone; `sealer-seed status --watch` follows them"),
		)...)
}

// pollIntervalFor is how long a command that follows a cluster waits before it asks for the next status.
func pollIntervalFor(last plan.Status) time.Duration {
	return min(max(pollInterval, pollPerHost*time.Duration(len(last.Hosts))), 5*time.Second)
}
