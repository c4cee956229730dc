// Package manifest reads and changes the YAML of Kubernetes objects, and holds that of the built-in addons.
package manifest

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/internal/values"
	"github.com/sealer-seed/sealer/plan/plainjson"
)

// Object is one object, of any kind.
type Object = unstructured.Unstructured

// ErrEmpty is the error of a text with no object.
var ErrEmpty = errors.New("it holds no object")

// Parse reads YAML or JSON as kubectl does, and flattens lists. Its errors quote nothing, since a manifest may hold a Secret.
func Parse(text string) (objects []*Object, _ error) {
	decoder := yaml.NewYAMLOrJSONDecoder(strings.NewReader(text), 4096)
	for number := 1; ; number++ {
		var document runtime.RawExtension
		err := decoder.Decode(&document)
		switch {
		case errors.Is(err, io.EOF) && len(objects) > 0:
			return objects, nil
		case errors.Is(err, io.EOF):
			return nil, ErrEmpty
		case err != nil:
			return nil, fmt.Errorf("document %d is not valid YAML", number)
		case len(document.Raw) == 0:
			continue
		}
		decoded, _, err := unstructured.UnstructuredJSONScheme.Decode(document.Raw, nil, nil)
		found := []*Object{}
		switch decoded := decoded.(type) {
		case *Object:
			found = append(found, decoded)
		case *unstructured.UnstructuredList:
			for i := range decoded.Items {
				found = append(found, &decoded.Items[i])
			}
		}
		if err != nil || slices.ContainsFunc(found, isUnnamed) {
			return nil, fmt.Errorf("document %d lacks apiVersion, kind or metadata.name", number)
		}
		objects = append(objects, found...)
	}
}

func isUnnamed(o *Object) bool {
	return o.GetName() == "" || o.GetAPIVersion() == "" || o.GetKind() == ""
}

// Name says which object this is.
func Name(o *Object) plan.Object {
	return plan.Object{Group: o.GroupVersionKind().Group, Kind: o.GetKind(), Namespace: o.GetNamespace(), Name: o.GetName()}
}

// Namespace is what Helm's --create-namespace makes.
func Namespace(name string) *Object {
	metadata := map[string]any{"name": name, "labels": map[string]any{"name": name}}
	return &Object{Object: map[string]any{"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}}
}

// Annotate sets one annotation.
func Annotate(o *Object, key, value string) {
	o.SetAnnotations(values.With(o.GetAnnotations(), key, value))
}

// Label sets one label.
func Label(o *Object, key, value string) { o.SetLabels(values.With(o.GetLabels(), key, value)) }

// unfitForYAML matches the characters that JSON has as they are, and that YAML refuses or takes for a line break.
var unfitForYAML = regexp.MustCompile(`[\x{7f}-\x{9f}\x{fffe}\x{ffff}]`)

// Encode gives an object as JSON for the API server, which reads what is applied as YAML, and takes at most 3 MiB.
func Encode(o *Object) ([]byte, error) {
	text, err := plainjson.Marshal(o.Object)
	return unfitForYAML.ReplaceAllFunc(text, func(c []byte) []byte { return fmt.Appendf(nil, `\u%04x`, []rune(string(c))[0]) }), err
}

// workload finds the one Deployment or DaemonSet among an addon's objects, with its pod and its first container.
func workload(objects []*Object) (w *Object, pod, container map[string]any, _ error) {
	for _, o := range objects {
		found, _, _ := unstructured.NestedFieldNoCopy(o.Object, "spec", "template", "spec")
		pod, _ = found.(map[string]any)
		if containers, _ := pod["containers"].([]any); len(containers) > 0 {
			if container, ok := containers[0].(map[string]any); ok {
				return o, pod, container, nil
			}
		}
	}
	return nil, nil, nil, errors.New("the addon's manifest has no pods")
}

// restartOn makes a workload replace its pods whenever the digest changes.
func restartOn(w *Object, digest string) error {
	return unstructured.SetNestedField(w.Object, digest, "spec", "template", "metadata", "annotations", plan.DigestAnnotation)
}
