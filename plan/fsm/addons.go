package fsm

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/internal/values"
)

// ManifestPrefix starts the name of each manifest's addon.
const ManifestPrefix = "manifest "

func union(a, b []plan.Object) []plan.Object { return slices.Concat(a, plan.ObjectsExcept(b, a)) }

func deletable(objects []plan.Object) []plan.Object {
	return slices.DeleteFunc(slices.Clone(objects), plan.Object.HoldsData)
}

// AddonRecord is how far an addon has come. Objects are recorded before they are made, and Digest after.
type AddonRecord struct {
	Objects []plan.Object `json:"objects,omitempty"`
	// Adopted are those of Objects that were there before. They are never deleted.
	Adopted []plan.Object `json:"adopted,omitempty"`
	// AdoptedKnown is false in the first release's records, which do not say what was there before.
	AdoptedKnown bool `json:"adoptedKnown,omitempty"`
	// Matched means that the objects of such a record have since been seen without drift.
	Matched bool `json:"matched,omitempty"`
	// OfCommand means that the objects it drops become leftovers, not orphans.
	OfCommand bool   `json:"ofCommand,omitempty"`
	Digest    string `json:"digest,omitempty"`
	// Deferral is that of the task which applied a manifest only in part, as the rest may need a chart.
	Deferral string `json:"deferral,omitempty"`
	// WorkloadsUp lets later addons go on, while its custom resources and pods are still waited for.
	WorkloadsUp bool `json:"workloadsUp,omitempty"`
	Ready       bool `json:"ready,omitempty"`
}

// Up reports whether what comes after the addon may go on.
func (r AddonRecord) Up() bool { return r.Ready || r.WorkloadsUp }

func (r AddonRecord) owned() []plan.Object { return plan.ObjectsExcept(r.Objects, r.Adopted) }

// doubtfulOf lists the objects of a manifest that the first release may only have patched.
func (s State) doubtfulOf(name string) []plan.Object {
	if record := s.Addons[name]; !record.AdoptedKnown && strings.HasPrefix(name, ManifestPrefix) {
		return deletable(record.owned())
	}
	return nil
}

// allDoubtful adds those of the records that are still the first release's.
func (s State) allDoubtful() []plan.Object {
	objects := s.Doubtful
	for _, name := range slices.Sorted(maps.Keys(s.Addons)) {
		objects = union(objects, s.doubtfulOf(name))
	}
	return objects
}

// Doubts reports whether the object may have been there before its manifest, so that only the object itself can tell.
func (s State) Doubts(o plan.Object) bool {
	return slices.ContainsFunc(s.Doubtful, func(d plan.Object) bool { return d.Key() == o.Key() })
}

// SetAddon records an addon or, with the zero record, forgets it.
type SetAddon struct {
	Name   string      `json:"name"`
	Record AddonRecord `json:"record"`
	// Left become leftovers, and Taken cease to be. They are for what no record lists, such as the objects of a release.
	Left  []plan.Object `json:"left,omitempty"`
	Taken []plan.Object `json:"taken,omitempty"`
	// Doubtful are added to State.Doubtful.
	Doubtful []plan.Object `json:"doubtful,omitempty"`
	// Restored is the generation of the last restore, since which the objects must have been made.
	Restored uint64 `json:"restored,omitempty"`
}

// RecordAddon is the change that sets an addon's record.
func (s State) RecordAddon(name string, record AddonRecord) SetAddon {
	record.AdoptedKnown = true
	return SetAddon{Name: name, Record: record, Doubtful: s.doubtfulOf(name), Restored: s.Restored.Generation}
}

func (c SetAddon) apply(s State) (State, error) {
	if c.Restored != s.Restored.Generation {
		return s, fmt.Errorf("%w: it was restored", ErrStale)
	}
	if before := s.Addons[c.Name]; before.OfCommand {
		s.Leftovers = union(s.Leftovers, before.owned())
	} else {
		s.Orphans = slices.Concat(s.Orphans, before.owned())
	}
	s.Orphans, s.Doubtful = plan.ObjectsExcept(s.Orphans, c.Record.Objects), union(s.Doubtful, c.Doubtful)
	s.Leftovers = deletable(plan.ObjectsExcept(union(s.Leftovers, c.Left), slices.Concat(c.Record.Objects, c.Taken)))
	s.Addons = values.With(s.Addons, c.Name, c.Record)
	if len(c.Record.Objects) == 0 && c.Record.Digest == "" {
		delete(s.Addons, c.Name)
	}
	return s, nil
}

// SetAddonImage moves the addons to the spec's image, which has this digest.
type SetAddonImage string

func (c SetAddonImage) apply(s State) (State, error) {
	if string(c) != s.Spec.Image.Digest {
		return s, fmt.Errorf("%w: it has another image", ErrStale)
	}
	s.AddonImage = s.Spec.Image
	return s, nil
}

// DropOrphans forgets objects that are deleted, or that are to stay for good.
type DropOrphans []plan.Object

func (c DropOrphans) apply(s State) (State, error) {
	s.Orphans = plan.ObjectsExcept(s.Orphans, c)
	s.Leftovers = plan.ObjectsExcept(s.Leftovers, c)
	s.Doubtful = plan.ObjectsExcept(s.Doubtful, c)
	return s, nil
}

// AddonObjects lists the objects that addons have now.
func (s State) AddonObjects() (objects []plan.Object) {
	for _, name := range slices.Sorted(maps.Keys(s.Addons)) {
		objects = append(objects, s.Addons[name].Objects...)
	}
	return objects
}

// OwnedObjects lists the objects that addons have made, whether or not they still have them.
func (s State) OwnedObjects() []plan.Object {
	objects := union(s.Orphans, s.Leftovers)
	for _, name := range slices.Sorted(maps.Keys(s.Addons)) {
		objects = union(objects, s.Addons[name].owned())
	}
	return objects
}

// Unwanted lists the objects that the operator has agreed to delete.
func (s State) Unwanted() []plan.Object {
	return union(s.Orphans, plan.CommonObjects(s.Leftovers, s.Spec.Prune))
}

// RanOnce is the digest of a command that never runs again.
const RanOnce = "once"
