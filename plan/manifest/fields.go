package manifest

import (
	"encoding/base64"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// This file reads an object's managedFields, where the API records who has set each field.

// AsStored copies a declared object, in the form in which the API keeps it. A Secret's stringData is never stored, or edited.
func AsStored(declared *Object) *Object {
	o := declared.DeepCopy()
	o.SetResourceVersion("")
	o.SetUID("")
	if plain, ok := o.Object["stringData"].(map[string]any); ok && o.GetAPIVersion() == "v1" && o.GetKind() == "Secret" {
		if o.Object["data"] == nil {
			o.Object["data"] = map[string]any{}
		}
		for key, text := range plain {
			text, _ := text.(string)
			_ = unstructured.SetNestedField(o.Object, base64.StdEncoding.EncodeToString([]byte(text)), "data", key) // the API has taken it
		}
		delete(o.Object, "stringData")
	}
	return o
}

// Field is one of an object's, with the managers that have set its value.
type Field struct {
	Path     fieldpath.Path
	Managers []string
}

// Fields gives an object's managed fields, each under the name that it has in a conflict.
func Fields(o *Object) map[string]Field {
	fields := map[string]Field{}
	for _, entry := range o.GetManagedFields() {
		var set fieldpath.Set
		// The API writes no other form.
		if entry.FieldsV1 == nil || set.FromJSON(entry.FieldsV1.GetRawReader()) != nil {
			continue
		}
		set.Iterate(func(path fieldpath.Path) {
			name := path.String()
			fields[name] = Field{path.Copy(), append(fields[name].Managers, entry.Manager)}
		})
	}
	return fields
}

// Regained names, in order, the fields that a manager has lost in live, and that have another value once it has applied next.
// A field that it still manages is none of them, whatever its value: only the API or a webhook can have changed that.
func Regained(live, next *Object, manager string) (names []string) {
	held, differing := Fields(live), map[string]fieldpath.Path{}
	for name, field := range Fields(next) {
		lost := slices.Contains(field.Managers, manager) && !slices.Contains(held[name].Managers, manager)
		if lost && !reflect.DeepEqual(valueAt(live.Object, field.Path), valueAt(next.Object, field.Path)) {
			differing[name] = field.Path
		}
	}
	for name, path := range differing {
		if differing[path[:len(path)-1].String()] == nil {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// Omit takes a field out of an object.
func Omit(o *Object, path fieldpath.Path) {
	last := len(path) - 1
	if parent, ok := valueAt(o.Object, path[:last]).(map[string]any); ok && path[last].FieldName != nil {
		delete(parent, *path[last].FieldName)
	}
}

// valueAt gives nil for a field that is not there.
func valueAt(node any, path fieldpath.Path) any {
	for _, step := range path {
		fields, _ := node.(map[string]any)
		items, _ := node.([]any)
		node = nil
		if step.FieldName != nil {
			node = fields[*step.FieldName]
		} else if i := slices.IndexFunc(items, func(item any) bool { return selects(step, item) }); i >= 0 {
			node = items[i]
		}
	}
	return node
}

// selects lets an item leave out a key, as a port that is declared without its protocol does.
func selects(step fieldpath.PathElement, item any) bool {
	if step.Key == nil {
		return step.Value != nil && value.Equals(*step.Value, value.NewValueInterface(item))
	}
	fields, _ := item.(map[string]any)
	return !slices.ContainsFunc(*step.Key, func(key value.Field) bool {
		return fields[key.Name] != nil && !value.Equals(key.Value, value.NewValueInterface(fields[key.Name]))
	})
}
