package coordinator

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sealer-seed/sealer/coordinator/internal/kube"
	"github.com/sealer-seed/sealer/internal/sleep"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/planner"
	"github.com/sealer-seed/sealer/providers/alicloud/cloud"
)

const (
	scalingInterval = 10 * time.Second
	cloudDeadline   = 10 * time.Minute
	// diskListInterval is how soon a kept disk that the operator has released leaves the status.
	diskListInterval = time.Minute
)

// workers is the leader's work in a cloud. What it remembers dies with the leader term, and only spares calls.
type workers struct {
	*leaderTerm
	since planner.WorkersSince
	// made holds the pending instances that run.
	made map[string]bool
	// keptDisks is what the cloud said at disksListed.
	keptDisks   []string
	disksListed time.Time
}

// tendWorkers makes and deletes workers, for as long as the masters have a RAM role.
func (t *leaderTerm) tendWorkers(ctx context.Context) {
	w := &workers{leaderTerm: t, made: map[string]bool{}}
	var stopJoins func()
	for sleep.For(ctx, scalingInterval) {
		state, warning := t.machine.state(), ""
		var err error
		switch active := state.Spec.Cloud.RAMRole != "" && state.APIOpen; {
		case !active && stopJoins != nil:
			stopJoins()
			stopJoins, w.keptDisks = nil, nil
		case active && stopJoins == nil:
			stopJoins, err = t.serveJoins(ctx)
		case active:
			warning, err = w.tend(ctx)
			w.listKeptDisks(ctx, state.Spec)
		}
		if err != nil && !errors.Is(err, fsm.ErrStale) {
			t.config.Log.Warn("workers were not made or deleted", "error", err)
			warning = err.Error()
		}
		warnings := slices.DeleteFunc([]string{warning, cloud.DescribeKept(w.keptDisks)}, func(text string) bool { return text == "" })
		t.mu.Lock()
		t.cloudWarning = strings.Join(warnings, "; ")
		t.mu.Unlock()
	}
}

// recordPauses runs beside tendWorkers, which may spend minutes in one call to the cloud.
func (t *leaderTerm) recordPauses(ctx context.Context) {
	for sleep.For(ctx, sweepInterval) {
		state := t.machine.state()
		if state.Spec.Cloud.RAMRole == "" {
			continue
		}
		if change, due := planner.PauseChange(state, t.observed()); due {
			if err := t.commit(entry{Change: change}); err != nil {
				t.config.Log.Warn("the workers' pauses were not committed", "error", err)
			}
		}
	}
}

func (w *workers) tend(ctx context.Context) (warning string, _ error) {
	ctx, cancel := context.WithTimeout(ctx, cloudDeadline)
	defer cancel()
	state, desired, _ := w.look()
	o, before := w.observed(), w.since
	// What cannot be seen has not lasted.
	w.since = (planner.WorkersSince{})
	if o.Nodes == nil {
		return "", nil
	}
	client, err := kube.Connect()
	if err != nil {
		return "", err
	}
	demand, err := client.Demand(ctx, state.Spec)
	if err != nil {
		return "", err
	}
	d := desired.DecideScaling(o, demand, before)
	for demand.DisksAtRisk = map[string]string{}; d.KeepDisks; d = desired.DecideScaling(o, demand, before) {
		err := w.keepDataDisks(ctx, state.Spec, d.Host)
		if err == nil {
			break
		}
		demand.DisksAtRisk[d.Host] = err.Error()
	}
	w.since = d.Since
	if len(d.Changes) > 0 {
		w.config.Log.Info("scaling", "reason", d.Reason)
	}
	for i, change := range d.Changes {
		e := entry{Change: change}
		if i == 0 {
			e.Event = &plan.Event{Kind: plan.EventAutomatic, Host: d.Host, Text: d.Reason}
		}
		if err := w.commit(e); err != nil {
			return "", err
		}
	}
	if err := w.deleteDeparting(ctx); err != nil {
		return "", err
	}
	return d.Warning, w.carryOutInCloud(ctx, w.machine.current())
}

// open uses the masters' role.
func (w *workers) open(spec plan.Spec) (*cloud.Account, error) {
	return cloud.Open(spec.Name, spec.Cloud, cloud.Options{Inside: true, Note: func(line string) { w.config.Log.Info(line) }})
}

func (w *workers) inventory(ctx context.Context, spec plan.Spec) (*cloud.Inventory, error) {
	account, err := w.open(spec)
	if err != nil {
		return nil, err
	}
	return account.Survey(ctx)
}

func (w *workers) keepDataDisks(ctx context.Context, spec plan.Spec, name string) error {
	inventory, err := w.inventory(ctx, spec)
	if err != nil {
		return err
	}
	return inventory.KeepDataDisks(ctx, name)
}

// listKeptDisks asks the cloud, which alone knows of those that the operator has since attached or released.
func (w *workers) listKeptDisks(ctx context.Context, spec plan.Spec) {
	if time.Since(w.disksListed) < diskListInterval {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, scalingInterval)
	defer cancel()
	var disks []string
	account, err := w.open(spec)
	if err == nil {
		disks, err = account.KeptDisks(ctx)
	}
	w.disksListed = time.Now()
	if err != nil {
		w.config.Log.Warn("the kept disks were not listed", "error", err)
		return
	}
	w.keptDisks = disks
}

// deleteDeparting deletes the instances of the workers that retire, which lets their Nodes go.
func (w *workers) deleteDeparting(ctx context.Context) error {
	state, desired, _ := w.look()
	for _, h := range desired.InstancesToDelete(w.observed()) {
		inventory, err := w.inventory(ctx, state.Spec)
		if err != nil {
			return err
		}
		if err := inventory.Delete(
			ctx,
			func(i cloud.Instance) bool { return i.Role == plan.Worker && i.Name == h.Address },
		); err != nil {
			return fmt.Errorf("delete the instance of %s, which its Node waits for: %w", h.Address, err)
		}
		w.disksListed = time.Time{}
		if err := w.commit(entry{Change: w.machine.state().InstanceIsGone(h.ID)}); err != nil {
			return err
		}
	}
	return nil
}

func (w *workers) carryOutInCloud(ctx context.Context, current contents) error {
	state := current.State
	maps.DeleteFunc(w.made, func(name string, _ bool) bool { return state.PendingInstances[name].Expires.IsZero() })
	due := slices.DeleteFunc(
		slices.Sorted(maps.Keys(state.PendingInstances)),
		func(name string) bool { return w.made[name] || state.PendingInstances[name].Key != "" },
	)
	if len(due)+len(state.Retired) == 0 || state.Paused {
		return nil
	}
	inventory, err := w.inventory(ctx, state.Spec)
	if err != nil {
		return err
	}
	// Each name is forgotten by a commit, so a leader that is cut off deletes only what every later one would.
	if err := inventory.Delete(
		ctx,
		func(i cloud.Instance) bool { return i.Role == plan.Worker && slices.Contains(state.Retired, i.Name) },
	); err != nil {
		return err
	}
	for _, name := range state.Retired {
		if err := w.commit(entry{Change: fsm.Change{ForgetRetired: name}}); err != nil {
			return err
		}
	}
	var orders []cloud.Order
	for _, name := range due {
		slot, _ := plan.ParseInstanceName(state.Spec.Name, name)
		script, err := w.joinScript(current, name)
		if err != nil {
			return err
		}
		orders = append(orders, cloud.Order{InstanceName: slot, Shape: state.Spec.Cloud.Workers, DataRoot: state.Spec.DataRoot, Script: script})
	}
	if err := inventory.Make(ctx, orders); err != nil {
		return err
	}
	for _, name := range due {
		w.made[name] = true
	}
	return nil
}
