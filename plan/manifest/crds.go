package manifest

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/sealer-seed/sealer/plan"
)

// Defines reports whether one of the objects is the CRD of this object's kind.
func Defines(objects []*Object, name plan.Object) bool {
	return slices.ContainsFunc(objects, func(o *Object) bool {
		group, _, _ := unstructured.NestedString(o.Object, "spec", "group")
		kind, _, _ := unstructured.NestedString(o.Object, "spec", "names", "kind")
		return o.GetKind() == plan.CRDKind && group == name.Group && kind == name.Kind
	})
}

// LostField names a version or a field that one CRD has and the next lacks. It is empty if there is none.
func LostField(crd, next *Object) string {
	kept := fieldsOf(next)
	for _, field := range slices.Sorted(maps.Keys(fieldsOf(crd))) {
		if !kept[field] {
			return field
		}
	}
	return ""
}

// fieldsOf gives the paths of all that a CRD lets the API store, such as v1.spec.size.
func fieldsOf(crd *Object) map[string]bool {
	fields := map[string]bool{}
	for name, version := range versionsOf(crd) {
		fields[name] = true
		addFields(fields, name, version.at("schema").at("openAPIV3Schema"))
	}
	return fields
}

func addFields(fields map[string]bool, path string, schema node) {
	if schema == nil {
		return
	}
	fields[path] = true
	if schema.keepsUnknown() {
		fields[path+".*"] = true
	}
	for name := range schema.at("properties") {
		addFields(fields, path+"."+name, schema.field(name))
	}
	addFields(fields, path+"[]", schema.at("items"))
	addFields(fields, path+".*", schema.at("additionalProperties"))
}

// LostValue names a field of a custom resource that the API would drop under the next CRD. It is empty
// if there is none. The status and defaults do not count, as no one has to write them again.
func LostValue(crd, next, object *Object) string {
	version := object.GroupVersionKind().Version
	schemaOf := func(crd *Object) node { return versionsOf(crd)[version].at("schema").at("openAPIV3Schema") }
	content := maps.Clone(object.Object)
	for _, key := range []string{"apiVersion", "kind", "metadata", "status"} {
		delete(content, key)
	}
	return strings.TrimPrefix(lostValue("", content, schemaOf(crd), schemaOf(next)), ".")
}

func lostValue(path string, value any, schema, next node) (lost string) {
	items, _ := value.([]any)
	for _, item := range items {
		lost = cmp.Or(lost, lostValue(path+"[]", item, schema.at("items"), next.at("items")))
	}
	fields, _ := value.(map[string]any)
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		was := schema.field(key)
		switch {
		case next.field(key) != nil:
			lost = cmp.Or(lost, lostValue(path+"."+key, fields[key], was, next.field(key)))
		case !next.keepsUnknown() && (was != nil || schema.keepsUnknown()) && !reflect.DeepEqual(was["default"], fields[key]):
			lost = cmp.Or(lost, path+"."+key)
		}
	}
	return lost
}

// StoredResource says where a CRD's custom resources are served, in the version that is stored.
func StoredResource(crd *Object) (resource schema.GroupVersionResource) {
	resource.Resource, resource.Group, _ = strings.Cut(crd.GetName(), ".")
	for name, version := range versionsOf(crd) {
		if version["storage"] == true {
			resource.Version = name
		}
	}
	return resource
}

// node is a part of a CRD, or nil.
type node map[string]any

func (n node) at(key string) node {
	child, _ := n[key].(map[string]any)
	return child
}

// field gives the schema of a field, from that of its object.
func (n node) field(name string) node {
	if property := n.at("properties").at(name); property != nil {
		return property
	}
	return n.at("additionalProperties")
}

func (n node) keepsUnknown() bool { return n["x-kubernetes-preserve-unknown-fields"] == true }

func versionsOf(crd *Object) map[string]node {
	byName := map[string]node{}
	versions, _ := node(crd.Object).at("spec")["versions"].([]any)
	for _, version := range versions {
		version, _ := version.(map[string]any)
		name, _ := version["name"].(string)
		byName[name] = version
	}
	return byName
}
