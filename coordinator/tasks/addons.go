package tasks

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sealer-seed/sealer/coordinator/internal/kube"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/lists"
	"github.com/sealer-seed/sealer/plan/manifest"
	"github.com/sealer-seed/sealer/plan/planner"
)

// Objects is kube.Objects.
type Objects interface {
	Resolve(plan.Object) plan.Object
	NameIn(namespace string, object *manifest.Object) plan.Object
	Expand(context.Context, []plan.Object) ([]plan.Object, error)
	Exists(context.Context, plan.Object) (bool, error)
	Get(context.Context, plan.Object) (*manifest.Object, error)
	Instances(ctx context.Context, crd *manifest.Object) ([]manifest.Object, error)
	Apply(context.Context, []*manifest.Object) error
	Await(ctx context.Context, names []plan.Object, nodesDown int) error
	Delete(context.Context, plan.Object) error
	Unblock(ctx context.Context, release plan.Object) error
	Release(context.Context, plan.Object) (kube.Release, error)
	ForgetFailedInstall(ctx context.Context, release plan.Object, next []*manifest.Object) error
	HandOver(ctx context.Context, name, release plan.Object) error
	Disown(ctx context.Context, release plan.Object, spared func(plan.Object) bool) error
}

func connectObjects() (Objects, error) {
	client, err := kube.Connect()
	if err != nil {
		return nil, err
	}
	return client.Objects()
}

// addonJob is one try at a task of the addons.
type addonJob struct {
	job
	objects Objects
	addon   planner.Addon
	// record is what apply has made of the addon's so far.
	record fsm.AddonRecord
	// unchangedCRDs are those of its charts that were left as they are, each with the reason.
	unchangedCRDs []string
}

func withObjects(run func(*addonJob, context.Context) error) definition {
	return func(j job, ctx context.Context) error {
		objects, err := j.Objects()
		if err != nil {
			return err
		}
		return run(&addonJob{job: j, objects: objects, addon: j.task.Addon}, ctx)
	}
}

func (j *addonJob) apply(ctx context.Context) error {
	switch j.addon.Kind {
	case planner.CommandAddon:
		return j.runCommand(ctx, j.state.Spec.Commands()[j.addon.Index])
	case planner.ChartAddon:
		return j.installChart(ctx, j.state.Spec.Charts[j.addon.Index])
	}
	rendered, err := j.render(ctx)
	if err != nil {
		return err
	}
	err = j.recordAround(ctx, lists.Map(rendered, manifest.Name), func() error {
		if j.addon.Kind == planner.ManifestAddon {
			return j.applyManifest(ctx, rendered)
		}
		return j.applyUnlessReplaced(ctx, rendered)
	})
	if !errors.Is(err, errDeferred) {
		return err
	}
	if j.State().Addons[j.addon.Name].Deferral == j.task.Deferral {
		return nil
	}
	j.record.Deferral = j.task.Deferral
	return j.save(nil, nil)
}

// recordAround records the objects first, so that those of an attempt that was cut short are not forgotten.
func (j *addonJob) recordAround(ctx context.Context, names []plan.Object, apply func() error) (err error) {
	before, system := j.state.Addons[j.addon.Name], j.addon.Kind == planner.KubeProxyAddon || j.addon.Kind == planner.CoreDNSAddon
	j.record = fsm.AddonRecord{Objects: names, OfCommand: j.addon.Kind == planner.CommandAddon}
	if !system {
		if j.record.Adopted, err = j.foreign(ctx, names); err != nil {
			return err
		}
	}
	if before.Digest != "" || !slices.Equal(before.Objects, names) ||
		!slices.Equal(before.Adopted, j.record.Adopted) {
		if err := j.save(nil, nil); err != nil {
			return err
		}
	}
	if err := apply(); err != nil {
		return err
	}
	has, err := j.objects.Expand(ctx, names)
	if err != nil {
		return err
	}
	// At the install, hosts wait for kube-proxy themselves, and the leader for DNS.
	j.record.Digest, j.record.Ready = j.addon.Digest, (system && len(before.Objects) == 0) || len(names) == 0
	return j.save(nil, has)
}

// save commits the record, with the objects that become leftovers and those that cease to be.
func (j *addonJob) save(left, taken []plan.Object) error {
	change := j.state.RecordAddon(j.addon.Name, j.record)
	change.Left = left
	change.Taken = lists.Filter(j.State().Leftovers, func(o plan.Object) bool { return slices.Contains(taken, j.objects.Resolve(o)) })
	if j.record.Digest == "" || len(j.unchangedCRDs) == 0 {
		return j.Commit(change)
	}
	text := fmt.Sprintf("the %s left %d CRD(s) unchanged, such as %s", j.addon.Name, len(j.unchangedCRDs), j.unchangedCRDs[0])
	return j.CommitWithEvent(change, plan.Event{Kind: plan.EventAutomatic, Text: text})
}

// foreign picks the objects that exist, and that no addon has made.
func (j *addonJob) foreign(ctx context.Context, names []plan.Object) (found []plan.Object, _ error) {
	owned, err := j.objects.Expand(ctx, j.state.OwnedObjects())
	if err != nil {
		return nil, err
	}
	// An older agent recorded only that a command ran. The releases in its text are those that it made.
	before := j.state.Addons[j.addon.Name]
	unlisted := before.Digest != "" && len(before.Objects) == 0
	for _, name := range names {
		if slices.Contains(owned, j.objects.Resolve(name)) || (unlisted && name.Kind == plan.ReleaseKind) {
			continue
		}
		exists, err := j.objects.Exists(ctx, name)
		if err != nil {
			return nil, err
		}
		// A failed install has no records while it is repeated.
		if exists || (name.Kind == plan.ReleaseKind && slices.Contains(before.Adopted, name)) {
			found = append(found, name)
		}
	}
	return found, nil
}

// Render gives the objects of an addon that is neither a chart nor a command.
func (r Runner) Render(ctx context.Context, state fsm.State, addon planner.Addon) ([]*manifest.Object, error) {
	return (&addonJob{job: job{Runner: r, state: state}, addon: addon}).render(ctx)
}

func (j *addonJob) render(ctx context.Context) ([]*manifest.Object, error) {
	kubeadm := func(name string) (string, error) { return j.printAddon(ctx, name) }
	switch j.addon.Kind {
	case planner.KubeProxyAddon:
		return manifest.KubeProxy(j.state, kubeadm)
	case planner.CoreDNSAddon:
		return manifest.CoreDNS(j.state, kubeadm)
	case planner.LoadBalancerAddon:
		return manifest.LoadBalancer(j.state.Spec.LoadBalancer)
	case planner.VolumesAddon:
		return manifest.Volumes()
	case planner.NodeLocalDNSAddon:
		return manifest.NodeLocalDNS(j.state)
	case planner.NetworkPolicyAddon:
		return manifest.NetworkPolicy()
	case planner.RuntimeClassAddon:
		return manifest.RuntimeClasses(j.state.Spec.RuntimeClasses()), nil
	case planner.BuiltInAddon:
		return manifest.BuiltIn(j.addon.Name, j.state.Spec.BuiltIns[j.addon.Name], j.state.VerifiesKubelets())
	}
	return manifest.Parse(j.state.Spec.Manifests[j.addon.Index].Text)
}

func (j *addonJob) await(ctx context.Context) error {
	record := j.state.Addons[j.addon.Name]
	names, err := j.objects.Expand(ctx, record.Objects)
	if err != nil {
		return err
	}
	down := 0
	for _, node := range j.Observed().Nodes {
		if !node.Ready {
			down++
		}
	}
	workloads, rest := partition(names, kube.HoldsUpOthers)
	if err := j.objects.Await(ctx, workloads, down); err != nil {
		return err
	}
	err = j.objects.Await(ctx, rest, down)
	if err != nil && (record.WorkloadsUp || !errors.Is(err, kube.ErrNotYet)) {
		return err
	}
	record.Ready, record.WorkloadsUp = err == nil, err != nil
	return j.Commit(j.state.RecordAddon(j.addon.Name, record))
}
