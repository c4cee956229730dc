package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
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

func (o Object) String() string {
	if o.Namespace == "" {
		return o.Kind + " " + o.Name
	}
	return o.Kind + " " + o.Namespace + "/" + o.Name
}

// HoldsData reports whether deleting the object would take data with it. No such object is ever deleted.
func (o Object) HoldsData() bool {
	return slices.Contains([]string{"Namespace", "PersistentVolume", "PersistentVolumeClaim", "CustomResourceDefinition"}, o.Kind)
}

// Key is the same whether or not a manifest spells out the default namespace.
func (o Object) Key() Object {
	o.Namespace = cmp.Or(o.Namespace, "default")
	return o
}

func without(objects, unwanted []Object) []Object {
	keys := make(map[Object]bool, len(unwanted))
	for _, o := range unwanted {
		keys[o.Key()] = true
	}
	return slices.DeleteFunc(slices.Clone(objects), func(o Object) bool { return keys[o.Key()] })
}

func common(a, b []Object) []Object { return without(a, without(a, b)) }

func union(a, b []Object) []Object { return slices.Concat(a, without(b, a)) }

func deletable(objects []Object) []Object {
	return slices.DeleteFunc(slices.Clone(objects), Object.HoldsData)
}

// AddonRecord is how far an addon has come. Objects are recorded before they are made, and Digest after.
type AddonRecord struct {
	Objects []Object `json:"objects,omitempty"`
	// Adopted are those of Objects that were there before. They are never deleted.
	Adopted []Object `json:"adopted,omitempty"`
	// AdoptedKnown is false in the first release's records, which do not say what was there before.
	AdoptedKnown bool `json:"adoptedKnown,omitempty"`
	// OfCommand means that the objects it drops become leftovers, not orphans.
	OfCommand bool   `json:"ofCommand,omitempty"`
	Digest    string `json:"digest,omitempty"`
	Ready     bool   `json:"ready,omitempty"`
}

func (r AddonRecord) owned() []Object { return without(r.Objects, r.Adopted) }

// doubtfulOf lists the objects of a manifest that the first release may only have patched.
func (s State) doubtfulOf(name string) []Object {
	if record := s.Addons[name]; !record.AdoptedKnown && strings.HasPrefix(name, manifestPrefix) {
		return deletable(record.owned())
	}
	return nil
}

// allDoubtful adds those of the records that are still the first release's.
func (s State) allDoubtful() []Object {
	objects := s.Doubtful
	for _, name := range slices.Sorted(maps.Keys(s.Addons)) {
		objects = union(objects, s.doubtfulOf(name))
	}
	return objects
}

// Doubts reports whether the object may have been there before its manifest, so that only the object itself can tell.
func (s State) Doubts(o Object) bool {
	return slices.ContainsFunc(s.Doubtful, func(d Object) bool { return d.Key() == o.Key() })
}

// SetAddon records an addon or, with the zero record, forgets it.
type SetAddon struct {
	Name   string      `json:"name"`
	Record AddonRecord `json:"record"`
	// Left become leftovers, and Taken cease to be. They are for what no record lists, such as the objects of a release.
	Left  []Object `json:"left,omitempty"`
	Taken []Object `json:"taken,omitempty"`
	// Doubtful are added to State.Doubtful.
	Doubtful []Object `json:"doubtful,omitempty"`
	// Restored is the generation of the last restore, since which the objects must have been made.
	Restored uint64 `json:"restored,omitempty"`
}

// RecordAddon is the change that sets an addon's record.
func (s State) RecordAddon(name string, record AddonRecord) Change {
	record.AdoptedKnown = true
	return Change{SetAddon: &SetAddon{Name: name, Record: record, Doubtful: s.doubtfulOf(name), Restored: s.Restored.Generation}}
}

// forgetAddon is the change for an addon that has left the spec.
func (s State) forgetAddon(name string) Change {
	change, commands := s.RecordAddon(name, AddonRecord{}), s.Spec.Commands()
	// A script that comes in its place may apply the same objects unseen, so they must not be offered for deletion.
	if s.Addons[name].OfCommand && slices.ContainsFunc(s.Spec.commandAddons(), func(a Addon) bool {
		_, known := commands[a.Index].Targets()
		return !known && s.Addons[a.Name].Digest != a.Digest
	}) {
		change.SetAddon.Taken = s.Addons[name].Objects
	}
	return change
}

func (s State) setAddon(c SetAddon) (State, error) {
	if c.Restored != s.Restored.Generation {
		return s, fmt.Errorf("%w: it was restored", ErrStale)
	}
	if before := s.Addons[c.Name]; before.OfCommand {
		s.Leftovers = union(s.Leftovers, before.owned())
	} else {
		s.Orphans = slices.Concat(s.Orphans, before.owned())
	}
	s.Orphans, s.Doubtful = without(s.Orphans, c.Record.Objects), union(s.Doubtful, c.Doubtful)
	s.Leftovers = deletable(without(union(s.Leftovers, c.Left), slices.Concat(c.Record.Objects, c.Taken)))
	if s.Addons = with(s.Addons, c.Name, c.Record); len(c.Record.Objects) == 0 && c.Record.Digest == "" {
		delete(s.Addons, c.Name)
	}
	return s, nil
}

// AddonObjects lists the objects that addons have now.
func (s State) AddonObjects() (objects []Object) {
	for _, name := range slices.Sorted(maps.Keys(s.Addons)) {
		objects = append(objects, s.Addons[name].Objects...)
	}
	return objects
}

// OwnedObjects lists the objects that addons have made, whether or not they still have them.
func (s State) OwnedObjects() []Object {
	objects := union(s.Orphans, s.Leftovers)
	for _, name := range slices.Sorted(maps.Keys(s.Addons)) {
		objects = union(objects, s.Addons[name].owned())
	}
	return objects
}

// Unwanted lists the objects that the operator has agreed to delete.
func (s State) Unwanted() []Object { return union(s.Orphans, common(s.Leftovers, s.Spec.Prune)) }

// prunable lists the leftovers, once every addon has had the chance to take its own back.
func (s State) prunable() []Object {
	if len(s.Leftovers) == 0 || slices.ContainsFunc(s.allAddons(), func(a Addon) bool { return s.Addons[a.Name].Digest != a.Digest }) {
		return nil
	}
	return without(s.Leftovers, s.AddonObjects())
}

func (s State) reportLeftovers(status *Status) {
	if status.Leftovers = without(s.prunable(), s.Spec.Prune); len(status.Leftovers) > 0 {
		status.Warnings = append(status.Warnings, "no addon has these any longer, and they stay until `sealer-seed apply --prune`: "+NameSome(status.Leftovers))
	}
}
