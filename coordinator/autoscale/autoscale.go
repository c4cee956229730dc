// Package autoscale has the leader make and delete a cloud's workers, for as long as the masters have a role there.
package autoscale

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/sealer-seed/sealer/coordinator"
	"github.com/sealer-seed/sealer/coordinator/internal/kube"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/lists"
	"github.com/sealer-seed/sealer/plan/planner"
)

const (
	scalingInterval = 10 * time.Second
	cloudDeadline   = 10 * time.Minute
	// diskListInterval is how soon a kept disk that the operator has released leaves the status.
	diskListInterval = time.Minute
)

// Cloud makes and deletes workers' instances, by their names. Each call may be repeated.
type Cloud interface {
	// Name is the provider's.
	Name() string
	// Create takes the script that each instance runs as it first boots.
	Create(ctx context.Context, spec plan.Spec, scripts map[string]string) error
	Delete(ctx context.Context, spec plan.Spec, names ...string) error
	// KeepDataDisks has the data disks of an instance outlive it.
	KeepDataDisks(ctx context.Context, spec plan.Spec, name string) error
	// DescribeKeptDisks words those that have, and is empty if there are none.
	DescribeKeptDisks(ctx context.Context, spec plan.Spec) (string, error)
}

// Controllers gives the scaler and, since that may spend minutes in one call to the cloud, another for the workers' pauses.
func Controllers(cloud Cloud) []coordinator.Controller {
	return []coordinator.Controller{
		{Name: "autoscale", Interval: scalingInterval, Begin: func(leader coordinator.Leader) coordinator.Reconcile {
			return (&scaler{Leader: leader, cloud: cloud, demand: demandOfPods, made: map[string]bool{}}).reconcile
		}},
		{Name: "workers-pauses", Interval: time.Second, Begin: recordPauses},
	}
}

func recordPauses(leader coordinator.Leader) coordinator.Reconcile {
	return func(context.Context) error {
		state := leader.State()
		if state.Spec.Cloud.RAMRole == "" {
			return nil
		}
		if change, due := planner.PauseChange(state, leader.Observed()); due {
			return leader.Commit(change)
		}
		return nil
	}
}

func demandOfPods(ctx context.Context, spec plan.Spec) (planner.Demand, error) {
	client, err := kube.Connect()
	if err != nil {
		return planner.Demand{}, err
	}
	return client.Demand(ctx, spec)
}

// scaler remembers only what spares calls.
type scaler struct {
	coordinator.Leader
	cloud  Cloud
	demand func(context.Context, plan.Spec) (planner.Demand, error)

	stopJoins func()
	since     planner.WorkersSince
	// made holds the pending instances that run.
	made map[string]bool
	// keptDisks is what the cloud said at disksListed.
	keptDisks   string
	disksListed time.Time
}

func (s *scaler) reconcile(ctx context.Context) (err error) {
	state, warning := s.State(), ""
	switch active := state.Spec.Cloud.RAMRole != "" && state.APIOpen; {
	case !active && s.stopJoins != nil:
		s.stopJoins()
		s.stopJoins, s.keptDisks = nil, ""
	case active && s.stopJoins == nil:
		s.stopJoins, err = s.ServeJoins(ctx)
	case active:
		warning, err = s.scale(ctx)
		s.listKeptDisks(ctx, state.Spec)
	}
	if err != nil && !errors.Is(err, fsm.ErrStale) {
		warning = err.Error()
	}
	warnings := lists.Without([]string{warning, s.keptDisks}, "")
	if len(warnings) == 0 {
		return nil
	}
	return fmt.Errorf("%s: %s", s.cloud.Name(), strings.Join(warnings, "; "))
}

func (s *scaler) scale(ctx context.Context) (warning string, _ error) {
	ctx, cancel := context.WithTimeout(ctx, cloudDeadline)
	defer cancel()
	desired, o, before := s.Desired(), s.Observed(), s.since
	spec := desired.Committed().Spec
	// What cannot be seen has not lasted.
	s.since = planner.WorkersSince{}
	if o.Nodes == nil {
		return "", nil
	}
	demand, err := s.demand(ctx, spec)
	if err != nil {
		return "", err
	}
	demand.DisksAtRisk = map[string]string{}
	d := desired.DecideScaling(o, demand, before)
	for d.KeepDisks {
		err := s.cloud.KeepDataDisks(ctx, spec, d.Host)
		if err == nil {
			break
		}
		demand.DisksAtRisk[d.Host] = err.Error()
		d = desired.DecideScaling(o, demand, before)
	}
	s.since = d.Since
	event := plan.Event{Kind: plan.EventAutomatic, Host: d.Host, Text: d.Reason}
	for _, change := range d.Changes {
		if err := s.CommitWithEvent(change, event); err != nil {
			return "", err
		}
		// The first change tells of all.
		event = plan.Event{}
	}
	if err := s.deleteDeparting(ctx); err != nil {
		return "", err
	}
	state := s.State()
	if state.Paused {
		return d.Warning, nil
	}
	if err := s.deleteRetired(ctx, state); err != nil {
		return "", err
	}
	return d.Warning, s.createPending(ctx, state)
}

// listKeptDisks asks the cloud, which alone knows of those that the operator has since attached or released.
// If it does not answer, the last list stands.
func (s *scaler) listKeptDisks(ctx context.Context, spec plan.Spec) {
	if time.Since(s.disksListed) < diskListInterval {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, scalingInterval)
	defer cancel()
	if kept, err := s.cloud.DescribeKeptDisks(ctx, spec); err == nil {
		s.keptDisks = kept
	}
	s.disksListed = time.Now()
}

// deleteDeparting deletes the instances of the workers that retire, which lets their Nodes go.
func (s *scaler) deleteDeparting(ctx context.Context) error {
	desired := s.Desired()
	for _, h := range desired.InstancesToDelete(s.Observed()) {
		if err := s.cloud.Delete(ctx, desired.Committed().Spec, h.Address); err != nil {
			return fmt.Errorf("delete the instance of %s, which its Node waits for: %w", h.Address, err)
		}
		s.disksListed = time.Time{}
		if err := s.Commit(s.State().InstanceIsGone(h.ID)); err != nil {
			return err
		}
	}
	return nil
}

// deleteRetired forgets each name by a commit, so a leader that is cut off deletes only what every later one would.
func (s *scaler) deleteRetired(ctx context.Context, state fsm.State) error {
	if len(state.Retired) == 0 {
		return nil
	}
	if err := s.cloud.Delete(ctx, state.Spec, state.Retired...); err != nil {
		return err
	}
	for _, name := range state.Retired {
		if err := s.Commit(fsm.ForgetRetired(name)); err != nil {
			return err
		}
	}
	return nil
}

func (s *scaler) createPending(ctx context.Context, state fsm.State) (err error) {
	maps.DeleteFunc(s.made, func(name string, _ bool) bool { return state.PendingInstances[name].Expires.IsZero() })
	scripts := map[string]string{}
	for name, pending := range state.PendingInstances {
		if s.made[name] || pending.Key != "" {
			continue
		}
		if scripts[name], err = s.JoinScript(name); err != nil {
			return err
		}
	}
	if len(scripts) == 0 {
		return nil
	}
	if err := s.cloud.Create(ctx, state.Spec, scripts); err != nil {
		return err
	}
	for name := range scripts {
		s.made[name] = true
	}
	return nil
}
