package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/restmapper"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/manifest"
)

// holdData lists the kinds whose deletion takes data with it. They stay when they leave the spec.
var holdData = []string{"Namespace", "PersistentVolume", "PersistentVolumeClaim", "CustomResourceDefinition"}

// Objects works on objects of any kind that the API served when it was made.
type Objects struct {
	client *dynamic.DynamicClient
	mapper meta.RESTMapper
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
	return &Objects{client, restmapper.NewDiscoveryRESTMapper(groups)}, nil
}

// locate also gives the name with the namespace that is in effect.
func (o *Objects) locate(name plan.Object, versions ...string) (dynamic.ResourceInterface, plan.Object, error) {
	mapping, err := o.mapper.RESTMapping(schema.GroupKind{Group: name.Group, Kind: name.Kind}, versions...)
	if err != nil {
		return nil, name, err
	}
	if name.Namespace = cmp.Or(name.Namespace, metav1.NamespaceDefault); mapping.Scope.Name() == meta.RESTScopeNameRoot {
		name.Namespace = ""
	}
	return o.client.Resource(mapping.Resource).Namespace(name.Namespace), name, nil
}

// Apply applies objects in order, on the server's side. A kind that an earlier object defines gives ErrNotYet.
func (o *Objects) Apply(ctx context.Context, objects []*manifest.Object) error {
	defined := false
	for _, object := range objects {
		resource, name, err := o.locate(manifest.Name(object), object.GroupVersionKind().Version)
		if meta.IsNoMatchError(err) && defined {
			return fmt.Errorf("%w: %w", ErrNotYet, err)
		}
		var body []byte
		if err == nil {
			object.SetNamespace(name.Namespace)
			body, err = json.Marshal(object.Object)
		}
		if err == nil {
			_, err = resource.Patch(ctx, name.Name, types.ApplyPatchType, body,
				metav1.PatchOptions{FieldManager: fieldManager, Force: new(true), FieldValidation: metav1.FieldValidationStrict})
		}
		if err != nil {
			return fmt.Errorf("apply the %s: %w", name, err)
		}
		defined = defined || name.Kind == "CustomResourceDefinition"
	}
	return nil
}

// Delete removes objects, last first, but none that holds data or is among those to keep.
func (o *Objects) Delete(ctx context.Context, names, keep []plan.Object) error {
	kept := map[plan.Object]bool{}
	for _, name := range keep {
		_, name, _ = o.locate(name) // an unknown kind has no objects to mistake
		kept[name] = true
	}
	for _, name := range slices.Backward(names) {
		resource, name, err := o.locate(name)
		if meta.IsNoMatchError(err) || kept[name] || slices.Contains(holdData, name.Kind) {
			continue
		}
		if err == nil {
			err = ignoreNotFound(resource.Delete(ctx, name.Name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}))
		}
		if err != nil {
			return fmt.Errorf("delete the %s: %w", name, err)
		}
	}
	return nil
}

// Await gives ErrNotYet while an object has not come up. A DaemonSet may lack a pod for each Node that is down.
func (o *Objects) Await(ctx context.Context, names []plan.Object, nodesDown int) error {
	for _, name := range names {
		lacks := readiness[name.Group+"/"+name.Kind]
		if lacks == nil {
			continue
		}
		resource, name, err := o.locate(name)
		var object *manifest.Object
		if err == nil {
			object, err = resource.Get(ctx, name.Name, metav1.GetOptions{})
		}
		// One that is gone, as a Job may be, is not waited for.
		if err = ignoreNotFound(err); err != nil {
			return fmt.Errorf("read the %s: %w", name, err)
		}
		if object == nil {
			continue
		}
		if reason := lacks(view{object, int64(nodesDown)}); reason != "" {
			return fmt.Errorf("%w: the %s %s", ErrNotYet, name, reason)
		}
	}
	return nil
}

type view struct {
	*manifest.Object
	nodesDown int64
}

func (v view) number(path ...string) int64 {
	n, _, _ := unstructured.NestedInt64(v.Object.Object, path...)
	return n
}

func (v view) pods(wanted int64, updated, available string, surplus bool) string {
	onDelete, _, _ := unstructured.NestedString(v.Object.Object, "spec", "updateStrategy", "type")
	ready := v.number("status", available)
	if onDelete != "OnDelete" {
		ready = min(ready, v.number("status", updated))
	}
	if v.number("status", "observedGeneration") < v.GetGeneration() || ready < wanted {
		return fmt.Sprintf("has %d of %d new pods ready", min(ready, wanted), wanted)
	}
	if surplus {
		return "still has old pods"
	}
	return ""
}

func condition(name string) func(view) string {
	return func(v view) string {
		conditions, _, _ := unstructured.NestedSlice(v.Object.Object, "status", "conditions")
		for _, c := range conditions {
			if c, _ := c.(map[string]any); c["type"] == name && c["status"] == "True" {
				return ""
			}
		}
		return "is not " + name
	}
}

// readiness says, by group and kind, what an object still lacks.
var readiness = map[string]func(view) string{
	"apps/Deployment": func(v view) string {
		return v.pods(v.number("spec", "replicas"), "updatedReplicas", "availableReplicas", v.number("status", "replicas") > v.number("status", "updatedReplicas"))
	},
	"apps/StatefulSet": func(v view) string {
		return v.pods(v.number("spec", "replicas")-v.number("spec", "updateStrategy", "rollingUpdate", "partition"), "updatedReplicas", "readyReplicas", false)
	},
	"apps/DaemonSet": func(v view) string {
		return v.pods(v.number("status", "desiredNumberScheduled")-v.nodesDown, "updatedNumberScheduled", "numberAvailable", false)
	},
	"batch/Job": condition("Complete"),
	"apiextensions.k8s.io/CustomResourceDefinition": condition("Established"),
	"apiregistration.k8s.io/APIService":             condition("Available"),
}
