package kube

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/restmapper"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
	"github.com/sealer-seed/sealer/plan/manifest"
)

// Objects works on objects of any kind that the API served when it was made.
type Objects struct {
	client *dynamic.DynamicClient
	mapper meta.RESTMapper
	api    kubernetes.Interface
}

// Objects asks the API which kinds it serves.
func (c *Client) Objects() (*Objects, error) {
	client, err := dynamic.NewForConfig(c.config)
	if err != nil {
		return nil, err
	}
	groups, err := restmapper.GetAPIGroupResources(c.api.Discovery())
	if err != nil {
		return nil, fmt.Errorf("ask the API for its kinds: %w", err)
	}
	return &Objects{client, restmapper.NewDiscoveryRESTMapper(groups), c.api}, nil
}

// locate also gives the name with the namespace that is in effect.
func (o *Objects) locate(name plan.Object, versions ...string) (dynamic.ResourceInterface, plan.Object, error) {
	mapping, err := o.mapper.RESTMapping(schema.GroupKind{Group: name.Group, Kind: name.Kind}, versions...)
	if err != nil {
		return nil, name, err
	}
	name.Namespace = cmp.Or(name.Namespace, metav1.NamespaceDefault)
	if mapping.Scope.Name() == meta.RESTScopeNameRoot {
		name.Namespace = ""
	}
	return o.client.Resource(mapping.Resource).Namespace(name.Namespace), name, nil
}

// Apply applies objects in order, on the server's side.
func (o *Objects) Apply(ctx context.Context, objects []*manifest.Object) error {
	for _, object := range objects {
		resource, name, err := o.locate(manifest.Name(object), object.GroupVersionKind().Version)
		var body []byte
		if err == nil {
			object.SetNamespace(name.Namespace)
			body, err = manifest.Encode(object)
		}
		if err == nil {
			object, err = resource.Patch(ctx, name.Name, types.ApplyPatchType, body,
				metav1.PatchOptions{FieldManager: fieldManager, Force: new(true), FieldValidation: metav1.FieldValidationStrict})
		}
		if err == nil {
			err = Staying(object)
		}
		if err != nil {
			return fmt.Errorf("apply the %s: %w", name, err)
		}
	}
	return nil
}

// Staying gives ErrNotYet for an object that is being deleted. The API takes changes to it, and loses them with it.
func Staying(object *manifest.Object) error {
	if object.GetDeletionTimestamp() == nil {
		return nil
	}
	return fmt.Errorf("%w: it is still being deleted, and waits for the finalizers %v", ErrNotYet, object.GetFinalizers())
}

// WasApplied reports whether Apply has ever set a field that the object still has.
func WasApplied(object *manifest.Object) bool {
	return slices.ContainsFunc(object.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool { return e.Manager == fieldManager })
}

// MayBeAnothers reports whether someone else may have made an object that Apply has since changed. The API keeps only
// each manager's last write, so this is also true of one that Apply made, and that both it and another have changed since.
func MayBeAnothers(object *manifest.Object) bool {
	shared := false
	for _, e := range object.GetManagedFields() {
		if e.Subresource != "" {
			continue
		}
		switch {
		case e.Manager != fieldManager:
			shared = true
		// Both times are in whole seconds.
		case e.Time != nil && e.Time.Sub(object.GetCreationTimestamp().Time) <= time.Second:
			return false
		}
	}
	return shared
}

// OnlyHelmWrote reports whether Helm has set all of an object's fields, but for its status.
func OnlyHelmWrote(object *manifest.Object) bool {
	// Before Kubernetes 1.22, an entry does not say that it is of the status.
	entries := slices.DeleteFunc(object.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool { return e.Manager == "kube-apiserver" })
	return len(entries) > 0 && lists.All(entries, func(e metav1.ManagedFieldsEntry) bool { return e.Manager == "helm" })
}

// Resolve gives a name the namespace that is in effect, so that one object has one name.
func (o *Objects) Resolve(name plan.Object) plan.Object {
	_, name, _ = o.locate(name) // an unknown kind has no objects to mistake
	return name
}

// Get gives nil for an object that does not exist.
func (o *Objects) Get(ctx context.Context, name plan.Object) (object *manifest.Object, _ error) {
	resource, name, err := o.locate(name)
	if err == nil {
		object, err = resource.Get(ctx, name.Name, metav1.GetOptions{})
	}
	if ignoreNotFound(err) != nil && !meta.IsNoMatchError(err) {
		return nil, fmt.Errorf("read the %s: %w", name, err)
	}
	return object, nil
}

// Instances lists a CRD's custom resources, in the version that is stored.
func (o *Objects) Instances(ctx context.Context, crd *manifest.Object) ([]manifest.Object, error) {
	list, err := o.client.Resource(manifest.StoredResource(crd)).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("list the %s: %w", crd.GetName(), err)
	}
	return list.Items, nil
}

// patch sends a JSON merge patch.
func (o *Objects) patch(ctx context.Context, name plan.Object, patch []byte, versions ...string) error {
	resource, name, err := o.locate(name, versions...)
	if err == nil {
		_, err = resource.Patch(ctx, name.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	}
	return err
}

// Delete removes an object, if it exists.
func (o *Objects) Delete(ctx context.Context, name plan.Object) error {
	resource, name, err := o.locate(name)
	if err == nil {
		err = resource.Delete(ctx, name.Name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
	}
	if ignoreNotFound(err) != nil && !meta.IsNoMatchError(err) {
		return fmt.Errorf("delete the %s: %w", name, err)
	}
	return nil
}
