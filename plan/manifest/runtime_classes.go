package manifest

import "github.com/sealer-seed/sealer/plan"

// RuntimeClasses renders classes whose pods land only on the Nodes that have their runtime.
func RuntimeClasses(classes []plan.RuntimeClass) (objects []*Object) {
	for _, class := range classes {
		tolerations := []any{}
		for _, t := range class.Tolerates {
			tolerations = append(tolerations, map[string]any{"key": t.Key, "operator": "Equal", "value": t.Value, "effect": t.Effect})
		}
		objects = append(objects, &Object{Object: map[string]any{
			"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": map[string]any{"name": class.Name}, "handler": class.Name,
			"scheduling": map[string]any{"nodeSelector": map[string]any{plan.RuntimeLabel + class.Name: "true"}, "tolerations": tolerations},
		}})
	}
	return objects
}
