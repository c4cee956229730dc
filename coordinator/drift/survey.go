package drift

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sealer-seed/sealer/coordinator/internal/kube"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/manifest"
	"github.com/sealer-seed/sealer/plan/planner"
)

// survey is what is known of the objects of one addon, for as long as that addon stays as it is.
type survey struct {
	addon planner.Addon
	// release is a chart's, and contents what Helm has recorded of it. Any other addon has its objects rendered once.
	release  plan.Object
	contents kube.Contents
	rendered []*manifest.Object
	// inherited means that the first release applied the addon, and that it has not been seen without drift since.
	inherited bool

	// names are those of its objects, in order. declared has those that are compared.
	names    []plan.Object
	declared map[plan.Object]*manifest.Object
	// verdicts spares the API a dry run for each object that has not changed.
	verdicts map[plan.Object]verdict

	due time.Time
	findings
}

// findings are the outcome of one look.
type findings struct {
	drift []plan.Drift
	// unchecked has a line for what could not be compared. If that is all of the addon, the look has failed, and drift is an older one's.
	unchecked []string
	failed    bool
}

type verdict struct {
	version string
	drift   []plan.Drift
}

// compare passes over the objects that are claimed by a later addon.
func (s *survey) compare(ctx context.Context, api *kube.Inspector, claimed map[plan.Object]bool) (found findings, _ error) {
	if s.contents.Gone {
		return findings{drift: []plan.Drift{{Object: s.release, Addon: s.addon.Name, Deleted: true, Risk: riskOfReinstall}}}, nil
	}
	s.names, s.declared = nil, map[plan.Object]*manifest.Object{}
	for _, object := range slices.Concat(s.rendered, s.contents.Objects) {
		name := api.NameIn(s.release.Namespace, object)
		if s.declared[name] == nil {
			s.names = append(s.names, name)
		}
		s.declared[name] = object
	}
	maps.DeleteFunc(s.declared, func(name plan.Object, o *manifest.Object) bool {
		return claimed[name.Key()] || isOneOff(o) || ignored(o.GetAnnotations())
	})
	existing, unserved, err := api.Peek(ctx, s.declared)
	if err != nil {
		return found, err
	}
	gone := map[string]bool{}
	for _, name := range s.names {
		meta, exists := existing[name]
		var drift []plan.Drift
		var err error
		switch {
		case s.declared[name] == nil:
			continue
		case slices.Contains(unserved, name):
			err = fmt.Errorf("the API does not serve its kind in %s", s.declared[name].GetAPIVersion())
		case exists:
			drift, err = s.edited(ctx, api, name, meta)
		default:
			drift, err = s.deleted(ctx, api, name, gone)
		}
		if err != nil {
			found.unchecked = append(found.unchecked, fmt.Sprintf("the %s (%s) was not checked for drift: %v", name, s.addon.Name, err))
		}
		for _, d := range drift {
			if s.inherited && d.IsChange() {
				d.Risk = cmp.Or(d.Risk, riskOfInherited)
			}
			found.drift = append(found.drift, d)
		}
	}
	return found, nil
}

// deleted keeps in gone whether each Namespace that it has asked for is.
func (s *survey) deleted(ctx context.Context, api *kube.Inspector, name plan.Object, gone map[string]bool) ([]plan.Drift, error) {
	if _, asked := gone[name.Namespace]; !asked && name.Namespace != "" {
		namespace, err := api.Get(ctx, plan.Object{Kind: "Namespace", Name: name.Namespace})
		if err != nil {
			return nil, err
		}
		gone[name.Namespace] = namespace == nil || namespace.GetDeletionTimestamp() != nil
	}
	d := plan.Drift{Object: name, Addon: s.addon.Name, Deleted: true, Risk: riskOfMaking(s.declared[name])}
	if gone[name.Namespace] {
		d.Risk = cmp.Or(d.Risk, riskOfNamespace)
	}
	return []plan.Drift{d}, nil
}

// edited passes over a chart's objects, which are Helm's to change, and Pods, which cannot be changed back.
func (s *survey) edited(ctx context.Context, api *kube.Inspector, name plan.Object, meta metav1.ObjectMeta) ([]plan.Drift, error) {
	if s.addon.Kind == planner.ChartAddon || name.Kind == "Pod" || ignored(meta.Annotations) || meta.DeletionTimestamp != nil {
		return nil, nil
	}
	version := versionOf(meta)
	if s.verdicts[name].version == version {
		return s.verdicts[name].drift, nil
	}
	edits, err := s.editsOf(ctx, api, name)
	if err != nil {
		return nil, err
	}
	drift := s.describe(name, edits)
	// An autoscaler may come, or a refusal end, with no change of the object.
	if len(edits.Fields) == 0 {
		s.verdicts[name] = verdict{version, drift}
	}
	return drift, nil
}

// versionOf changes with all that can be declared and, where the kind has a generation, not with the status.
func versionOf(meta metav1.ObjectMeta) string {
	if meta.Generation == 0 {
		return string(meta.UID) + " " + meta.ResourceVersion
	}
	return fmt.Sprintf("%s %d %x", meta.UID, meta.Generation, sha256.Sum256(fmt.Append(nil, meta.Labels, meta.Annotations, meta.Finalizers)))
}

func (s *survey) editsOf(ctx context.Context, api *kube.Inspector, name plan.Object) (kube.Edits, error) {
	live, err := api.GetAs(ctx, s.declared[name])
	if err != nil || live == nil || ignored(live.GetAnnotations()) {
		return kube.Edits{}, err
	}
	return api.Edits(ctx, s.declared[name], live)
}

func (s *survey) describe(name plan.Object, edits kube.Edits) (drift []plan.Drift) {
	for _, controller := range slices.Sorted(maps.Keys(edits.Controllers)) {
		drift = append(drift, plan.Drift{Object: name, Addon: s.addon.Name, Fields: edits.Controllers[controller], Controller: controller})
	}
	if len(edits.Fields) == 0 {
		return drift
	}
	d := plan.Drift{Object: name, Addon: s.addon.Name, Fields: edits.Fields}
	switch {
	// Kubernetes' manual says to edit it, and the Clusterfile has no field for most of what is written there.
	case s.addon.Kind == planner.CoreDNSAddon && name.Kind == "ConfigMap":
		d.Kept = keptCorefile
	case edits.Refusal != "" && keepsData(s.declared[name]):
		d.Kept = "the API refuses to change it back (" + edits.Refusal + "); declare it as it is now"
	case edits.Refusal != "":
		d.Kept = "the API refuses to change it back (" + edits.Refusal + "); declare it as it is now, or delete it to have it made anew"
	// That is how a workload is kept from doing harm, or off a volume that is being repaired.
	case edits.Stopped && !s.addon.Kind.IsOwn():
		d.Risk = riskOfStarting
	default:
		d.Risk = riskOfResetting(s.declared[name])
	}
	return append(drift, d)
}

// putBack mends one object as it is now, which may not be as it was found. It reports whether there was anything to do.
func (s *survey) putBack(ctx context.Context, api *kube.Inspector, d plan.Drift) (bool, error) {
	declared := s.declared[d.Object]
	if !d.Deleted {
		edits, err := s.editsOf(ctx, api, d.Object)
		if err != nil || len(edits.Fields) == 0 {
			return false, err
		}
		return true, api.Apply(ctx, []*manifest.Object{edits.Mended})
	}
	exists, err := api.Exists(ctx, d.Object)
	switch {
	case err != nil || exists:
		return false, err
	case s.addon.Kind == planner.ChartAddon:
		return true, api.PutBack(ctx, s.release, declared)
	}
	return true, api.Apply(ctx, []*manifest.Object{manifest.AsStored(declared)})
}
