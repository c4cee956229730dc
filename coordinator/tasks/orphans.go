package tasks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sealer-seed/sealer/coordinator/internal/kube"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
)

// deleteOrphans spares what holds data, and what an addon has now. Custom resources go first, while their controllers still run.
func (j *addonJob) deleteOrphans(ctx context.Context) error {
	wanted, err := j.objects.Expand(ctx, j.state.AddonObjects())
	if err != nil {
		return err
	}
	spared := func(o plan.Object) bool { return o.HoldsData() || slices.Contains(wanted, j.objects.Resolve(o)) }
	unwanted := j.state.Unwanted()
	if len(unwanted) == 0 {
		return nil
	}
	custom, others := partition(slices.DeleteFunc(slices.Clone(unwanted), spared), kube.IsCustom)
	if _, err := j.deleteAll(ctx, custom, spared); err != nil {
		return err
	}
	if len(others) > 0 {
		if err := j.awaitFinalizers(ctx, custom); err != nil {
			return err
		}
	}
	remaining, err := j.deleteAll(ctx, others, spared)
	if done := plan.ObjectsExcept(unwanted, remaining); len(done) > 0 && !errors.Is(err, fsm.ErrStale) {
		return errors.Join(err, j.Commit(fsm.DropOrphans(done)))
	}
	return err
}

// deleteAll goes last first, and on past a refusal, such as that of a chart's pre-delete hook. It gives what was refused.
func (j *addonJob) deleteAll(ctx context.Context, names []plan.Object, spared func(plan.Object) bool) (refused []plan.Object, first error) {
	for _, o := range slices.Backward(names) {
		var err error
		switch {
		case j.State().Stamp.Generation != j.state.Stamp.Generation:
			return nil, fmt.Errorf("%w: the new spec may want the %s back", fsm.ErrStale, o)
		case o.Kind == plan.ReleaseKind:
			err = j.uninstall(ctx, o, spared)
		case j.state.Doubts(o):
			err = j.deleteIfOurs(ctx, o)
		default:
			err = j.objects.Delete(ctx, o)
		}
		if err != nil {
			refused, first = append(refused, o), cmp.Or(first, err)
		}
	}
	return refused, first
}

func (j *addonJob) awaitFinalizers(ctx context.Context, deleted []plan.Object) error {
	for _, name := range deleted {
		live, err := j.objects.Get(ctx, name)
		if err == nil && live != nil {
			err = kube.Staying(live)
		}
		if err != nil {
			return fmt.Errorf("delete the %s: %w", name, err)
		}
	}
	return nil
}

func partition(names []plan.Object, test func(plan.Object) bool) (passed, others []plan.Object) {
	for _, name := range names {
		if test(name) {
			passed = append(passed, name)
		} else {
			others = append(others, name)
		}
	}
	return passed, others
}

// deleteIfOurs goes by the object's own metadata, for want of a record of who made it.
func (j *addonJob) deleteIfOurs(ctx context.Context, name plan.Object) error {
	live, err := j.objects.Get(ctx, name)
	if err != nil || live == nil {
		return err
	}
	if !kube.MayBeAnothers(live) {
		return j.objects.Delete(ctx, name)
	}
	text := "kept the " + name.String() + ", which may have been there before its manifest; delete it with kubectl if it is to go"
	return j.CommitWithEvent(fsm.DropOrphans{name}, plan.Event{Kind: plan.EventAutomatic, Text: text})
}
