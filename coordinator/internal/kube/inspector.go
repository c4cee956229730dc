package kube

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/manifest"
)

const (
	// listFrom is the number of objects, of one kind and in one namespace, from which a list is cheaper than asking for each.
	listFrom      = 8
	listedPerName = 10
	// helmManager is the name under which Helm sets fields.
	helmManager = "helm"
)

// Inspector compares objects with their declarations.
type Inspector struct {
	*Objects
	metadata metadata.Interface
}

// Inspector asks the API which kinds it serves.
func (c *Client) Inspector() (*Inspector, error) {
	objects, err := c.Objects()
	if err != nil {
		return nil, err
	}
	client, err := metadata.NewForConfig(c.config)
	if err != nil {
		return nil, err
	}
	return &Inspector{objects, client}, nil
}

// Peek reads the metadata of the declared objects that exist. It also gives those whose kind the API does not serve in their version.
func (i *Inspector) Peek(
	ctx context.Context,
	declared map[plan.Object]*manifest.Object,
) (found map[plan.Object]metav1.ObjectMeta, unserved []plan.Object, _ error) {
	type collection struct {
		resource  schema.GroupVersionResource
		namespace string
	}
	collections := map[collection][]plan.Object{}
	for name, object := range declared {
		kind := object.GroupVersionKind()
		mapping, err := i.mapper.RESTMapping(kind.GroupKind(), kind.Version)
		if err != nil {
			unserved = append(unserved, name)
			continue
		}
		c := collection{mapping.Resource, name.Namespace}
		collections[c] = append(collections[c], name)
	}
	found = map[plan.Object]metav1.ObjectMeta{}
	for c, names := range collections {
		byName, err := readMetadata(ctx, i.metadata.Resource(c.resource).Namespace(c.namespace), names)
		if err != nil {
			return nil, nil, fmt.Errorf("read the %s: %w", c.resource.Resource, err)
		}
		for _, name := range names {
			if meta, exists := byName[name.Name]; exists {
				found[name] = meta
			}
		}
	}
	return found, unserved, nil
}

// readMetadata lists only so much, since a namespace may hold far more objects than are declared there. It asks for the rest by name.
func readMetadata(ctx context.Context, client metadata.ResourceInterface, names []plan.Object) (map[string]metav1.ObjectMeta, error) {
	byName := map[string]metav1.ObjectMeta{}
	if len(names) >= listFrom {
		list, err := client.List(ctx, metav1.ListOptions{Limit: int64(len(names) * listedPerName)})
		if err != nil {
			return nil, err
		}
		for _, object := range list.Items {
			byName[object.Name] = object.ObjectMeta
		}
		if list.Continue == "" {
			return byName, nil
		}
	}
	for _, name := range names {
		if _, listed := byName[name.Name]; listed {
			continue
		}
		object, err := client.Get(ctx, name.Name, metav1.GetOptions{})
		if ignoreNotFound(err) != nil {
			return nil, err
		}
		if err == nil {
			byName[name.Name] = object.ObjectMeta
		}
	}
	return byName, nil
}

// Contents are a release's objects, as Helm has recorded them.
type Contents struct {
	// Objects is empty unless the newest revision is deployed. Otherwise Helm is at work, or has failed, and may have deleted any.
	Objects []*manifest.Object
	// Gone means that Helm has no such release.
	Gone bool
	// records tells whether any of Helm's records has changed.
	records []string
}

// Contents reads Helm's records, which may be large, only if they have changed since last.
func (i *Inspector) Contents(ctx context.Context, release plan.Object, last Contents) (Contents, error) {
	secrets := i.metadata.Resource(corev1.SchemeGroupVersion.WithResource("secrets")).Namespace(release.Namespace)
	records, err := secrets.List(ctx, metav1.ListOptions{LabelSelector: recordsOf(release)})
	if err != nil {
		return last, fmt.Errorf("read the %s: %w", release, err)
	}
	var contents Contents
	for _, record := range records.Items {
		contents.records = append(contents.records, record.Name+" "+record.ResourceVersion)
	}
	slices.Sort(contents.records)
	if len(records.Items) > 0 && slices.Equal(contents.records, last.records) {
		return last, nil
	}
	all, err := i.revisions(ctx, release)
	if err != nil {
		return last, err
	}
	contents.Gone = len(all) == 0
	if len(all) == 1 && all[0].status() == deployed {
		contents.Objects = manifest.OfRelease(all[0].Manifest)
	}
	return contents, nil
}

// PutBack makes a release's object as Helm does, and under its name, so that Helm goes on changing it.
func (i *Inspector) PutBack(ctx context.Context, release plan.Object, declared *manifest.Object) error {
	object := withMarks(declared, release)
	resource, name, err := i.locate(i.NameIn(release.Namespace, object), object.GroupVersionKind().Version)
	if err == nil {
		object.SetNamespace(name.Namespace)
		_, err = resource.Create(ctx, object, metav1.CreateOptions{FieldManager: helmManager})
	}
	return err
}

// GetAs reads an object in the version of its declaration. It gives nil for one that does not exist.
func (i *Inspector) GetAs(ctx context.Context, declared *manifest.Object) (live *manifest.Object, _ error) {
	resource, name, err := i.locate(manifest.Name(declared), declared.GroupVersionKind().Version)
	if err == nil {
		live, err = resource.Get(ctx, name.Name, metav1.GetOptions{})
	}
	return live, ignoreNotFound(err)
}
