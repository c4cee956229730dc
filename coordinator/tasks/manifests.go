package tasks

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sealer-seed/sealer/coordinator/internal/kube"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
	"github.com/sealer-seed/sealer/plan/manifest"
)

// errDeferred ends a try that has done all that it can before a chart is up.
var errDeferred = errors.New("it waits for a chart")

// applyManifest passes over the objects that may need a chart, since that chart may need the others.
func (j *addonJob) applyManifest(ctx context.Context, objects []*manifest.Object) error {
	if err := j.makeChartsNamespaces(ctx, objects); err != nil {
		return err
	}
	var refused error
	for i, object := range objects {
		err := j.objects.Apply(ctx, []*manifest.Object{object})
		if err == nil {
			continue
		}
		switch name := manifest.Name(object); {
		case kube.IsUnknownKind(err) && manifest.Defines(objects[:i], name):
			return fmt.Errorf("%w: %w", kube.ErrNotYet, err)
		case !kube.MayNeedAnAddon(name, err):
			return err
		case refused == nil:
			refused = err
		}
	}
	switch {
	case refused == nil:
		return nil
	case j.task.Deferral != "":
		return errDeferred
	// A webhook answers only some time after its pod is ready, and an operator may make its CRDs as it starts.
	case kube.IsWebhookDown(refused) || (kube.IsUnknownKind(refused) && len(j.state.Spec.Charts) > 0):
		return fmt.Errorf("%w: %w", kube.ErrNotYet, refused)
	}
	return refused
}

// applyUnlessReplaced leaves alone what one of the operator's manifests declares too, such as CoreDNS's ConfigMap, once that exists.
func (j *addonJob) applyUnlessReplaced(ctx context.Context, objects []*manifest.Object) error {
	var replaced []plan.Object
	for _, name := range plan.CommonObjects(lists.Map(objects, manifest.Name), manifest.Dropped(j.state.Spec.Manifests, nil)) {
		exists, err := j.objects.Exists(ctx, name)
		if err != nil {
			return err
		}
		if exists {
			replaced = append(replaced, name)
		}
	}
	return j.objects.Apply(ctx, lists.Filter(objects, func(o *manifest.Object) bool { return !slices.Contains(replaced, manifest.Name(o)) }))
}

// makeChartsNamespaces makes those that the objects are in, ahead of Helm. A chart's pods and hooks may need such an object, as a Secret.
func (j *addonJob) makeChartsNamespaces(ctx context.Context, objects []*manifest.Object) error {
	for _, c := range j.state.Spec.Charts {
		name := plan.Object{Kind: "Namespace", Name: c.Namespace}
		used := slices.ContainsFunc(objects, func(o *manifest.Object) bool { return o.GetNamespace() == c.Namespace })
		if !used || slices.Contains(j.record.Objects, name) {
			continue
		}
		exists, err := j.objects.Exists(ctx, name)
		if err == nil && !exists {
			err = j.objects.Apply(ctx, []*manifest.Object{manifest.Namespace(c.Namespace)})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
