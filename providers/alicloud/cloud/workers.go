package cloud

import (
	"context"
	"log/slog"
	"maps"
	"slices"

	"github.com/sealer-seed/sealer/plan"
)

// Workers is the cloud as the leader uses it, with the masters' role. Its methods are those of autoscale.Cloud.
type Workers struct{ Log *slog.Logger }

// Name is the provider's.
func (Workers) Name() string { return "alicloud" }

func (w Workers) open(spec plan.Spec) (*Account, error) {
	return Open(spec.Name, spec.Cloud, Options{Inside: true, Note: func(line string) { w.Log.Info(line) }})
}

func (w Workers) withInventory(ctx context.Context, spec plan.Spec, act func(*Inventory) error) error {
	account, err := w.open(spec)
	if err != nil {
		return err
	}
	inventory, err := account.Survey(ctx)
	if err != nil {
		return err
	}
	return act(inventory)
}

// Create makes the workers that do not exist.
func (w Workers) Create(ctx context.Context, spec plan.Spec, scripts map[string]string) error {
	var orders []Order
	for _, name := range slices.Sorted(maps.Keys(scripts)) {
		parsed, _ := plan.ParseInstanceName(spec.Name, name)
		orders = append(orders, Order{InstanceName: parsed, Shape: spec.ShapeOf(parsed), DataRoot: spec.DataRoot, Script: scripts[name]})
	}
	return w.withInventory(ctx, spec, func(v *Inventory) error { return v.Make(ctx, orders) })
}

// Delete never deletes a master.
func (w Workers) Delete(ctx context.Context, spec plan.Spec, names ...string) error {
	named := func(i Instance) bool { return i.Role == plan.Worker && slices.Contains(names, i.Name) }
	return w.withInventory(ctx, spec, func(v *Inventory) error { return v.Delete(ctx, named) })
}

// KeepDataDisks has the data disks of an instance outlive it.
func (w Workers) KeepDataDisks(ctx context.Context, spec plan.Spec, name string) error {
	return w.withInventory(ctx, spec, func(v *Inventory) error { return v.KeepDataDisks(ctx, name) })
}

// DescribeKeptDisks words the disks that have outlived their instances.
func (w Workers) DescribeKeptDisks(ctx context.Context, spec plan.Spec) (string, error) {
	account, err := w.open(spec)
	if err != nil {
		return "", err
	}
	disks, err := account.KeptDisks(ctx)
	if err != nil {
		w.Log.Warn("the kept disks were not listed", "error", err)
	}
	return DescribeKept(disks), err
}
