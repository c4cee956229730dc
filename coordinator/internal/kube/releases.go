package kube

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/manifest"
)

// This file reads and edits Helm's records of a release: a Secret for each revision, as its pkg/storage/driver writes them.

const (
	releaseName      = "meta.helm.sh/release-name"
	releaseNamespace = "meta.helm.sh/release-namespace"
)

type revision struct {
	secret corev1.Secret
	fields map[string]any
}

func (r revision) manifest() string {
	text, _ := r.fields["manifest"].(string)
	return text
}

// revisions gives those whose objects may exist: the last that was deployed, and all after it.
func (o *Objects) revisions(ctx context.Context, release plan.Object) (all []revision, _ error) {
	selector := "owner=helm,name=" + release.Name + ",status notin (superseded,uninstalled)"
	list, err := o.api.CoreV1().Secrets(release.Namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, fmt.Errorf("read the %s: %w", release, err)
	}
	number := func(s corev1.Secret) int {
		n, _ := strconv.Atoi(s.Labels["version"]) // Helm writes a number
		return n
	}
	slices.SortFunc(list.Items, func(a, b corev1.Secret) int { return number(a) - number(b) })
	for _, secret := range list.Items {
		if secret.Labels["status"] == "deployed" {
			all = nil
		}
		r := revision{secret: secret}
		text, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(secret.Data["release"])))
		if err == nil {
			decoder := json.NewDecoder(text)
			decoder.UseNumber()
			err = decoder.Decode(&r.fields)
		}
		if err != nil {
			return nil, fmt.Errorf("read Helm's Secret %s/%s: %w", secret.Namespace, secret.Name, err)
		}
		all = append(all, r)
	}
	return all, nil
}

func (o *Objects) store(ctx context.Context, r revision) error {
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	err := errors.Join(json.NewEncoder(w).Encode(r.fields), w.Close())
	if err == nil {
		r.secret.Data["release"] = base64.StdEncoding.AppendEncode(nil, zipped.Bytes())
		_, err = o.api.CoreV1().Secrets(r.secret.Namespace).Update(ctx, &r.secret, metav1.UpdateOptions{})
	}
	if err != nil {
		return fmt.Errorf("write Helm's Secret %s/%s: %w", r.secret.Namespace, r.secret.Name, err)
	}
	return nil
}

// Exists reports whether an object or a release does.
func (o *Objects) Exists(ctx context.Context, name plan.Object) (bool, error) {
	if name.Kind == plan.ReleaseKind {
		all, err := o.revisions(ctx, name)
		return len(all) > 0, err
	}
	object, err := o.Get(ctx, name)
	return object != nil, err
}

// NameIn gives the resolved name of an object that is applied with a default namespace.
func (o *Objects) NameIn(namespace string, object *manifest.Object) plan.Object {
	name := manifest.Name(object)
	name.Namespace = cmp.Or(name.Namespace, namespace)
	return o.Resolve(name)
}

// Expand resolves names, and puts each release's objects after it.
func (o *Objects) Expand(ctx context.Context, names []plan.Object) (expanded []plan.Object, _ error) {
	for _, name := range names {
		expanded = append(expanded, o.Resolve(name))
		if name.Kind != plan.ReleaseKind {
			continue
		}
		all, err := o.revisions(ctx, name)
		if err != nil {
			return nil, err
		}
		for _, r := range all {
			for _, object := range manifest.OfRelease(r.manifest()) {
				expanded = append(expanded, o.NameIn(name.Namespace, object))
			}
		}
	}
	return expanded, nil
}

// Disown takes objects out of a release, so that Helm does not delete them. An uninstall goes
// by the release's own manifest alone: no annotation on the object itself would stop it.
func (o *Objects) Disown(ctx context.Context, release plan.Object, spared func(plan.Object) bool) error {
	all, err := o.revisions(ctx, release)
	if err != nil {
		return err
	}
	for _, r := range all {
		rest, err := manifest.ReleaseWithout(
			r.manifest(),
			func(object *manifest.Object) bool { return spared(o.NameIn(release.Namespace, object)) },
		)
		if err == nil && rest != r.manifest() {
			r.fields["manifest"] = rest
			err = o.store(ctx, r)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Unblock clears what an install, an upgrade or an uninstall that was cut short has left, beside which Helm upgrades nothing.
func (o *Objects) Unblock(ctx context.Context, release plan.Object) error {
	pending := "owner=helm,name=" + release.Name + ",status in (pending-install,pending-upgrade,pending-rollback)"
	if err := o.api.CoreV1().
		Secrets(release.Namespace).
		DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: pending}); err != nil {
		return fmt.Errorf("drop the pending revision of the %s: %w", release, err)
	}
	all, err := o.revisions(ctx, release)
	for _, r := range all {
		if info, ok := r.fields["info"].(map[string]any); ok && info["status"] == "uninstalling" {
			info["status"], r.secret.Labels["status"] = "deployed", "deployed"
			err = errors.Join(err, o.store(ctx, r))
		}
	}
	return err
}

// ReleaseOf gives the release that an object is marked for. Its name is empty if there is none.
func ReleaseOf(object *manifest.Object) plan.Object {
	marks := object.GetAnnotations()
	return plan.Object{Kind: plan.ReleaseKind, Namespace: marks[releaseNamespace], Name: marks[releaseName]}
}

// KeptByPolicy reports whether an object asks Helm never to delete it.
func KeptByPolicy(object *manifest.Object) bool {
	return object.GetAnnotations()["helm.sh/resource-policy"] == "keep"
}

// HandOver marks an object for a release. Helm refuses to take over one that is not.
func (o *Objects) HandOver(ctx context.Context, name, release plan.Object) error {
	patch, _ := json.Marshal(map[string]any{"metadata": map[string]map[string]string{ // strings always encode
		"labels":      {"app.kubernetes.io/managed-by": "Helm"},
		"annotations": {releaseName: release.Name, releaseNamespace: release.Namespace},
	}})
	resource, name, err := o.locate(name)
	if err == nil {
		_, err = resource.Patch(ctx, name.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	}
	if err != nil {
		return fmt.Errorf("hand the %s over to the %s: %w", name, release, err)
	}
	return nil
}
