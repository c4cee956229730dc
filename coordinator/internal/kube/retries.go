package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/manifest"
)

// This file readies a release for another try, after Helm has failed or was cut short.

// hook is one of a revision's, as Helm records it.
type hook struct {
	Manifest string                 `json:"manifest"`
	Events   []string               `json:"events"`
	LastRun  struct{ Phase string } `json:"last_run"`
	Policies []string               `json:"delete_policies"`
}

func (h hook) ofInstall() bool {
	return slices.Contains(h.Events, "pre-install") || slices.Contains(h.Events, "post-install")
}

// isReplaced reports whether Helm deletes the hook's object before it runs the hook.
func (h hook) isReplaced() bool {
	return len(h.Policies) == 0 || slices.Contains(h.Policies, "before-hook-creation")
}

// Unblock clears what an install, an upgrade or an uninstall has left in the way of the next.
func (o *Objects) Unblock(ctx context.Context, release plan.Object) error {
	all, err := o.revisions(ctx, release)
	if err != nil {
		return err
	}
	for i, r := range all {
		if r.status() == deployed {
			continue
		}
		if err := o.clearHooks(ctx, release, r); err != nil {
			return err
		}
		marked := r.markSkippedHooks()
		if r.status() == failed && !marked {
			continue
		}
		// Helm upgrades no release that is pending or uninstalling.
		status := failed
		if r.status() == "uninstalling" && i == 0 && !r.installFailed() {
			status = deployed
		}
		if info, ok := r.fields["info"].(map[string]any); ok {
			info["status"], r.secret.Labels["status"] = status, status
		}
		if err := o.store(ctx, r); err != nil {
			return err
		}
	}
	return nil
}

// installFailed goes by the hooks, since an uninstall overwrites the status, and the last run of its own hooks.
func (r revision) installFailed() bool {
	return slices.ContainsFunc(r.Hooks, func(h hook) bool {
		return h.ofInstall() && !slices.Contains(h.Events, "pre-delete") && h.LastRun.Phase != "" && h.LastRun.Phase != "Succeeded"
	})
}

// markSkippedHooks notes, for installFailed, the hooks that an install did not get to. It reports whether there were any.
func (r revision) markSkippedHooks() (marked bool) {
	if numberOf(r.secret) != 1 || r.status() == "uninstalling" {
		return false
	}
	hooks, _ := r.fields["hooks"].([]any)
	for i, fields := range hooks {
		fields, ok := fields.(map[string]any)
		if ok && r.Hooks[i].ofInstall() && r.Hooks[i].LastRun.Phase == "" {
			fields["last_run"], marked = map[string]any{"phase": "Unknown"}, true
		}
	}
	return marked
}

// clearHooks deletes the objects that Helm would have deleted on success. It cannot run their hooks again while they exist.
func (o *Objects) clearHooks(ctx context.Context, release plan.Object, r revision) error {
	for _, h := range r.Hooks {
		if h.LastRun.Phase == "" || h.isReplaced() || !slices.Contains(h.Policies, "hook-succeeded") {
			continue
		}
		names, err := o.hookObjects(ctx, release, h)
		for _, name := range slices.DeleteFunc(names, plan.Object.HoldsData) {
			err = errors.Join(err, o.Delete(ctx, name))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// hookObjects lists those that exist. It leaves out someone else's object of the same name.
func (o *Objects) hookObjects(ctx context.Context, release plan.Object, h hook) (names []plan.Object, _ error) {
	for _, object := range manifest.OfRelease(h.Manifest) {
		name := o.NameIn(release.Namespace, object)
		live, err := o.Get(ctx, name)
		if err != nil {
			return nil, err
		}
		if live != nil && live.GetAnnotations()["helm.sh/hook"] != "" {
			names = append(names, name)
		}
	}
	return names, nil
}

// ForgetFailedInstall deletes Helm's records of a release that was never deployed, and none of its objects. Helm then
// installs it again, and adopts them. With the records it would upgrade, and never run the hooks of an install.
// next has the objects that the release is to have now.
func (o *Objects) ForgetFailedInstall(ctx context.Context, release plan.Object, next []*manifest.Object) error {
	all, err := o.history(ctx, release)
	if err != nil || !neverDeployed(all) {
		return err
	}
	last := all[len(all)-1]
	for _, h := range last.Hooks {
		names, err := o.hookObjects(ctx, release, h)
		if err != nil {
			return err
		}
		// Helm never deletes a hook's CRD.
		i := slices.IndexFunc(names, func(name plan.Object) bool { return name.HoldsData() && name.Kind != plan.CRDKind })
		if i >= 0 && h.ofInstall() && h.isReplaced() {
			return fmt.Errorf("the install of the %s failed, and to repeat it Helm would delete its hook, the %s; "+
				"delete that with kubectl if it holds no data", release, names[i])
		}
	}
	for _, object := range manifest.OfRelease(last.Manifest) {
		if err := o.readyForAdoption(ctx, release, object, next); err != nil {
			return err
		}
	}
	records := metav1.ListOptions{LabelSelector: recordsOf(release) + ",status=" + failed}
	if err := o.api.CoreV1().Secrets(release.Namespace).DeleteCollection(ctx, metav1.DeleteOptions{}, records); err != nil {
		return fmt.Errorf("forget the failed install of the %s: %w", release, err)
	}
	return nil
}

// readyForAdoption gives an object the changes since the failed install. When Helm adopts
// an object it removes no field, and changes nothing in a CRD or a custom resource.
func (o *Objects) readyForAdoption(ctx context.Context, release plan.Object, before *manifest.Object, next []*manifest.Object) error {
	name := o.NameIn(release.Namespace, before)
	live, err := o.Get(ctx, name)
	if err != nil || live == nil {
		return err
	}
	// --create-namespace makes it without Helm's marks, and so fails a chart that has it too.
	if name == (plan.Object{Kind: "Namespace", Name: release.Namespace}) {
		return o.HandOver(ctx, name, release)
	}
	i := slices.IndexFunc(next, func(object *manifest.Object) bool { return o.NameIn(release.Namespace, object) == name })
	if i < 0 || ReleaseOf(live) != release {
		return nil
	}
	from, _ := json.Marshal(withMarks(before, release).Object) // both came from JSON
	to, _ := json.Marshal(withMarks(next[i], release).Object)
	patch, err := jsonpatch.CreateMergePatch(from, to)
	if err == nil && string(patch) != "{}" {
		err = o.patch(ctx, name, patch, next[i].GroupVersionKind().Version)
	}
	if err != nil {
		return fmt.Errorf("update the %s: %w", name, err)
	}
	return nil
}

// withMarks keeps a patch from removing all labels or annotations, and with them Helm's.
func withMarks(object *manifest.Object, release plan.Object) *manifest.Object {
	object = object.DeepCopy()
	Mark(object, release)
	return object
}
