package plan

import (
	"cmp"
	"slices"

	"github.com/sealer-seed/sealer/plan/lists"
)

// This file tracks which objects the addons own. An object that leaves its addon becomes one of two things:
//
//   - an orphan, which the leader deletes. The seed saw it go from the Clusterfile, and has asked the operator;
//   - a leftover, which stays until Spec.Prune names it. No seed could foresee that a restore,
//     or a new version of a chart or an app, would drop it.

// Object names an object of Kubernetes or, with the kind ReleaseKind, a release of Helm.
type Object struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// ReleaseKind is no valid kind in Kubernetes.
const ReleaseKind = "Helm release"

// CRDKind is the kind of a CRD.
const CRDKind = "CustomResourceDefinition"

func (o Object) String() string {
	if o.Namespace == "" {
		return o.Kind + " " + o.Name
	}
	return o.Kind + " " + o.Namespace + "/" + o.Name
}

// HoldsData reports whether deleting the object would take data with it. No such object is ever deleted.
func (o Object) HoldsData() bool {
	return slices.Contains([]string{"Namespace", "PersistentVolume", "PersistentVolumeClaim", CRDKind}, o.Kind)
}

// Key is the same whether or not a manifest spells out the default namespace.
func (o Object) Key() Object {
	o.Namespace = cmp.Or(o.Namespace, "default")
	return o
}

// ObjectsExcept lists the objects that are not unwanted.
func ObjectsExcept(objects, unwanted []Object) []Object {
	keys := make(map[Object]bool, len(unwanted))
	for _, o := range unwanted {
		keys[o.Key()] = true
	}
	return lists.Filter(objects, func(o Object) bool { return !keys[o.Key()] })
}

// CommonObjects lists the objects of a that b has too.
func CommonObjects(a, b []Object) []Object { return ObjectsExcept(a, ObjectsExcept(a, b)) }
