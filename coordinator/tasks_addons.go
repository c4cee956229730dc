package coordinator

import (
	"context"
	"fmt"
	"slices"

	"github.com/sealer-seed/sealer/coordinator/internal/kube"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/manifest"
	"github.com/sealer-seed/sealer/plan/planner"
)

func (t *leaderTerm) runAddonTask(ctx context.Context, client *kube.Client, state fsm.State, task planner.Task) error {
	objects, err := client.Objects()
	if err != nil {
		return err
	}
	switch task.Kind {
	case plan.DeleteOrphans:
		return t.deleteOrphans(ctx, objects, state)
	case plan.AwaitAddon:
		return t.awaitAddon(ctx, objects, state, task.Addon)
	}
	i := &installation{leaderTerm: t, objects: objects, state: state, addon: task.Addon}
	switch task.Addon.Kind {
	case planner.CommandAddon:
		return i.runCommand(ctx, state.Spec.Commands()[task.Addon.Index])
	case planner.ChartAddon:
		return i.installChart(ctx, state.Spec.Charts[task.Addon.Index])
	}
	rendered, err := t.render(ctx, state, task.Addon)
	if err != nil {
		return err
	}
	var names []plan.Object
	for _, o := range rendered {
		names = append(names, manifest.Name(o))
	}
	return i.recordAround(ctx, names, func() error { return objects.Apply(ctx, rendered) })
}

// installation is one try at applying an addon.
type installation struct {
	*leaderTerm
	objects *kube.Objects
	state   fsm.State
	addon   planner.Addon
	record  fsm.AddonRecord
}

// recordAround records the objects first, so that those of an attempt that was cut short are not forgotten.
func (i *installation) recordAround(ctx context.Context, names []plan.Object, apply func() error) (err error) {
	before, system := i.state.Addons[i.addon.Name], i.addon.Kind == planner.KubeProxyAddon || i.addon.Kind == planner.CoreDNSAddon
	i.record = fsm.AddonRecord{Objects: names, OfCommand: i.addon.Kind == planner.CommandAddon}
	if !system {
		if i.record.Adopted, err = i.foreign(ctx, names); err != nil {
			return err
		}
	}
	if before.Digest != "" || !slices.Equal(before.Objects, names) || !slices.Equal(before.Adopted, i.record.Adopted) {
		if err := i.save(nil, nil); err != nil {
			return err
		}
	}
	if err := apply(); err != nil {
		return err
	}
	has, err := i.objects.Expand(ctx, names)
	if err != nil {
		return err
	}
	// At the install, hosts wait for kube-proxy themselves, and the leader for DNS.
	i.record.Digest, i.record.Ready = i.addon.Digest, (system && len(before.Objects) == 0) || len(names) == 0
	return i.save(nil, has)
}

// save commits the record, with the objects that become leftovers and those that cease to be.
func (i *installation) save(left, taken []plan.Object) error {
	change := i.state.RecordAddon(i.addon.Name, i.record)
	leftovers := i.machine.state().Leftovers
	change.SetAddon.Left = left
	change.SetAddon.Taken = slices.DeleteFunc(
		slices.Clone(leftovers),
		func(o plan.Object) bool { return !slices.Contains(taken, i.objects.Resolve(o)) },
	)
	return i.commit(entry{Change: change})
}

// foreign picks the objects that exist, and that no addon has made.
func (i *installation) foreign(ctx context.Context, names []plan.Object) (found []plan.Object, _ error) {
	owned, err := i.objects.Expand(ctx, i.state.OwnedObjects())
	if err != nil {
		return nil, err
	}
	// An older agent recorded only that a command ran. The releases in its text are those that it made.
	before := i.state.Addons[i.addon.Name]
	unlisted := before.Digest != "" && len(before.Objects) == 0
	for _, name := range names {
		if slices.Contains(owned, i.objects.Resolve(name)) || (unlisted && name.Kind == plan.ReleaseKind) {
			continue
		}
		exists, err := i.objects.Exists(ctx, name)
		if err != nil {
			return nil, err
		}
		if exists {
			found = append(found, name)
		}
	}
	return found, nil
}

func (t *leaderTerm) render(ctx context.Context, state fsm.State, addon planner.Addon) ([]*manifest.Object, error) {
	kubeadm := func(name string) (string, error) {
		return t.kubeadmPhase(ctx, state, "addon", name, "--print-manifest")
	}
	switch addon.Kind {
	case planner.KubeProxyAddon:
		return manifest.KubeProxy(state, kubeadm)
	case planner.CoreDNSAddon:
		return manifest.CoreDNS(state, kubeadm)
	case planner.NodeLocalDNSAddon:
		return manifest.NodeLocalDNS(state)
	case planner.BuiltInAddon:
		return manifest.BuiltIn(addon.Name, state.Spec.BuiltIns[addon.Name])
	}
	return manifest.Parse(state.Spec.Manifests[addon.Index].Text)
}

func (t *leaderTerm) awaitAddon(ctx context.Context, objects *kube.Objects, state fsm.State, addon planner.Addon) error {
	record := state.Addons[addon.Name]
	names, err := objects.Expand(ctx, record.Objects)
	if err != nil {
		return err
	}
	down := 0
	for _, node := range t.observed().Nodes {
		if !node.Ready {
			down++
		}
	}
	if err := objects.Await(ctx, names, down); err != nil {
		return err
	}
	record.Ready = true
	return t.commit(entry{Change: state.RecordAddon(addon.Name, record)})
}

// deleteOrphans goes last first. It spares what holds data, and what an addon has now.
func (t *leaderTerm) deleteOrphans(ctx context.Context, objects *kube.Objects, state fsm.State) error {
	wanted, err := objects.Expand(ctx, state.AddonObjects())
	if err != nil {
		return err
	}
	spared := func(o plan.Object) bool { return o.HoldsData() || slices.Contains(wanted, objects.Resolve(o)) }
	unwanted := state.Unwanted()
	for _, o := range slices.Backward(unwanted) {
		switch {
		case t.machine.state().Stamp.Generation != state.Stamp.Generation:
			err = fmt.Errorf("%w: the new spec may want the %s back", fsm.ErrStale, o)
		case spared(o):
			continue
		case o.Kind == plan.ReleaseKind:
			err = uninstall(ctx, objects, state, o, spared)
		case state.Doubts(o):
			err = t.deleteIfOurs(ctx, objects, o)
		default:
			err = objects.Delete(ctx, o)
		}
		if err != nil {
			return err
		}
	}
	if len(unwanted) == 0 {
		return nil
	}
	return t.commit(entry{Change: fsm.Change{DropOrphans: unwanted}})
}

// deleteIfOurs goes by the object's own metadata, for want of a record of who made it.
func (t *leaderTerm) deleteIfOurs(ctx context.Context, objects *kube.Objects, name plan.Object) error {
	live, err := objects.Get(ctx, name)
	if err != nil || live == nil {
		return err
	}
	if !kube.MayBeAnothers(live) {
		return objects.Delete(ctx, name)
	}
	text := "kept the " + name.String() + ", which may have been there before its manifest; delete it with kubectl if it is to go"
	return t.commit(entry{Change: fsm.Change{DropOrphans: []plan.Object{name}}, Event: &plan.Event{Kind: plan.EventAutomatic, Text: text}})
}
