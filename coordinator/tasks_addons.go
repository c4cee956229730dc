package coordinator

import (
	"context"
	"slices"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/manifest"
	"github.com/sealer-seed/sealer/transport/command"
	"github.com/sealer-seed/sealer/transport/kube"
)

func (t *tenure) runAddonTask(ctx context.Context, client *kube.Client, state plan.State, task plan.Task) error {
	objects, err := client.Objects()
	if err != nil {
		return err
	}
	addon := task.Addon
	switch {
	case task.Kind == plan.DeleteOrphans:
		return t.deleteOrphans(ctx, objects, state)
	case task.Kind == plan.AwaitAddon:
		return t.awaitAddon(ctx, objects, state, addon)
	case addon.Kind == plan.CommandAddon:
		c := state.Spec.Commands()[addon.Index]
		if err := command.Script(ctx, c.Name, c.Text, c.Dir, c.Env); err != nil {
			return err
		}
		return t.commit(entry{Change: state.RecordAddon(addon.Name, plan.AddonRecord{Digest: addon.Digest, Ready: true})})
	case addon.Kind == plan.ChartAddon:
		c := state.Spec.Charts[addon.Index]
		release := plan.Object{Kind: plan.ReleaseKind, Namespace: c.Namespace, Name: c.Name}
		return t.recordAround(state, addon, []plan.Object{release}, func() error { return installChart(ctx, client, c) })
	}
	rendered, err := t.render(ctx, state, addon)
	if err != nil {
		return err
	}
	var names []plan.Object
	for _, o := range rendered {
		names = append(names, manifest.Name(o))
	}
	return t.recordAround(state, addon, names, func() error { return objects.Apply(ctx, rendered) })
}

// recordAround records the objects first, so that those of an attempt that was cut short are not forgotten.
func (t *tenure) recordAround(state plan.State, addon plan.Addon, objects []plan.Object, apply func() error) error {
	before := state.Addons[addon.Name]
	if before.Digest != "" || !slices.Equal(before.Objects, objects) {
		if err := t.commit(entry{Change: state.RecordAddon(addon.Name, plan.AddonRecord{Objects: objects})}); err != nil {
			return err
		}
	}
	if err := apply(); err != nil {
		return err
	}
	// At the install, hosts wait for kube-proxy themselves, and the leader for DNS.
	watched := len(before.Objects) == 0 && (addon.Kind == plan.KubeProxyAddon || addon.Kind == plan.CoreDNSAddon)
	return t.commit(entry{Change: state.RecordAddon(addon.Name, plan.AddonRecord{Objects: objects, Digest: addon.Digest, Ready: watched})})
}

func (t *tenure) render(ctx context.Context, state plan.State, addon plan.Addon) ([]*manifest.Object, error) {
	kubeadm := func(name string) (string, error) {
		return t.kubeadmPhase(ctx, state, "addon", name, "--print-manifest")
	}
	switch addon.Kind {
	case plan.KubeProxyAddon:
		return manifest.KubeProxy(state, kubeadm)
	case plan.CoreDNSAddon:
		return manifest.CoreDNS(state, kubeadm)
	case plan.NodeLocalDNSAddon:
		return manifest.NodeLocalDNS(state)
	case plan.BuiltInAddon:
		return manifest.BuiltIn(addon.Name, state.Spec.BuiltIns[addon.Name])
	}
	return manifest.Parse(state.Spec.Manifests[addon.Index].Text)
}

func (t *tenure) awaitAddon(ctx context.Context, objects *kube.Objects, state plan.State, addon plan.Addon) (err error) {
	record := state.Addons[addon.Name]
	names := record.Objects
	if addon.Kind == plan.ChartAddon {
		if names, err = releaseObjects(ctx, names[0]); err != nil {
			return err
		}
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

func (t *tenure) deleteOrphans(ctx context.Context, objects *kube.Objects, state plan.State) error {
	for _, o := range slices.Backward(state.Orphans) {
		if o.Kind == plan.ReleaseKind {
			if _, err := helm(ctx, o.Namespace, "uninstall", o.Name, "--ignore-not-found"); err != nil {
				return err
			}
		}
	}
	if err := objects.Delete(ctx, state.Orphans, state.AddonObjects()); err != nil {
		return err
	}
	return t.commit(entry{Change: plan.Change{DropOrphans: state.Orphans}})
}
