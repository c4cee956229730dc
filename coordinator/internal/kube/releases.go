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
	"io"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
	"github.com/sealer-seed/sealer/plan/manifest"
)

// This file reads and edits Helm's records of a release: a Secret for each revision, as its pkg/storage/driver writes them.

const (
	releaseName      = "meta.helm.sh/release-name"
	releaseNamespace = "meta.helm.sh/release-namespace"
)

// Two of a revision's statuses.
const deployed, failed = "deployed", "failed"

type revision struct {
	secret corev1.Secret
	// fields has the whole record, to write it back.
	fields map[string]any

	Manifest string `json:"manifest"`
	Hooks    []hook `json:"hooks"`
	Chart    struct {
		Metadata struct{ Version string }
	} `json:"chart"`
	Info struct {
		// FirstDeployed is in RFC 3339, or empty.
		FirstDeployed string `json:"first_deployed"`
	} `json:"info"`
}

func (r revision) status() string { return r.secret.Labels["status"] }

func numberOf(record corev1.Secret) int {
	n, _ := strconv.Atoi(record.Labels["version"]) // Helm writes a number
	return n
}

func recordsOf(release plan.Object) string { return "owner=helm,name=" + release.Name }

// history gives all of a release's revisions, oldest first.
func (o *Objects) history(ctx context.Context, release plan.Object) ([]revision, error) {
	return o.read(ctx, release, recordsOf(release))
}

// revisions gives those whose objects may exist: the last that was deployed, and all after it.
func (o *Objects) revisions(ctx context.Context, release plan.Object) ([]revision, error) {
	all, err := o.read(ctx, release, recordsOf(release)+",status notin (superseded,uninstalled)")
	for i, r := range slices.Backward(all) {
		if r.status() == deployed {
			return all[i:], nil
		}
	}
	return all, err
}

func (o *Objects) read(ctx context.Context, release plan.Object, selector string) (all []revision, _ error) {
	list, err := o.api.CoreV1().Secrets(release.Namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, fmt.Errorf("read the %s: %w", release, err)
	}
	slices.SortFunc(list.Items, func(a, b corev1.Secret) int { return numberOf(a) - numberOf(b) })
	for _, secret := range list.Items {
		r, err := decodeRevision(secret)
		if err != nil {
			return nil, fmt.Errorf("read Helm's Secret %s/%s: %w", secret.Namespace, secret.Name, err)
		}
		all = append(all, r)
	}
	return all, nil
}

func decodeRevision(secret corev1.Secret) (revision, error) {
	r := revision{secret: secret}
	unzipped, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(secret.Data["release"])))
	if err != nil {
		return r, err
	}
	text, err := io.ReadAll(unzipped)
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	err = errors.Join(err, decoder.Decode(&r.fields), json.Unmarshal(text, &r))
	return r, err
}

// neverDeployed wants the whole history, since Helm prunes old revisions.
func neverDeployed(history []revision) bool {
	return len(history) > 0 && numberOf(history[0].secret) == 1 &&
		lists.All(history, func(r revision) bool { return r.status() == failed })
}

// Release is what Helm's records say of one. It is zero if there are none.
type Release struct {
	// Installed is when its install began.
	Installed time.Time
	// ChartVersion is that of the revision that is deployed, if one is.
	ChartVersion string
	// InstallFailed means that no revision has ever been deployed.
	InstallFailed bool
}

// Deployed reports whether a revision is.
func (r Release) Deployed() bool { return r.ChartVersion != "" }

// Release reads Helm's records.
func (o *Objects) Release(ctx context.Context, name plan.Object) (Release, error) {
	all, err := o.history(ctx, name)
	release := Release{InstallFailed: neverDeployed(all)}
	for _, r := range all {
		release.Installed, _ = time.Parse(time.RFC3339, r.Info.FirstDeployed) // zero is before any object
		if r.status() == deployed {
			release.ChartVersion = r.Chart.Metadata.Version
		}
	}
	return release, err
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
			for _, object := range manifest.OfRelease(r.Manifest) {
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
			r.Manifest,
			func(object *manifest.Object) bool { return spared(o.NameIn(release.Namespace, object)) },
		)
		if err == nil && rest != r.Manifest {
			r.fields["manifest"] = rest
			err = o.store(ctx, r)
		}
		if err != nil {
			return err
		}
	}
	return nil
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

// Mark gives an object the marks by which Helm knows it for a release's.
func Mark(object *manifest.Object, release plan.Object) {
	manifest.Label(object, "app.kubernetes.io/managed-by", "Helm")
	manifest.Annotate(object, releaseName, release.Name)
	manifest.Annotate(object, releaseNamespace, release.Namespace)
}

// HandOver marks an object in the cluster for a release. Helm refuses to take over one that is not.
func (o *Objects) HandOver(ctx context.Context, name, release plan.Object) error {
	var marks manifest.Object
	Mark(&marks, release)
	patch, _ := json.Marshal(marks.Object) // strings always encode
	if err := o.patch(ctx, name, patch); err != nil {
		return fmt.Errorf("hand the %s over to the %s: %w", name, release, err)
	}
	return nil
}
