package tasks

import (
	"fmt"
	"testing"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/planner"
)

// withFirstReleasesManifest has the record and the objects that the first release left of the manifest a.
func withFirstReleasesManifest(t *testing.T) addonScene {
	const made, later = "'2030-01-01T00:00:00Z'", "'2030-02-01T00:00:00Z'"
	s, record := newAddonScene(t), fsm.AddonRecord{Digest: "0", Ready: true}
	for name, managers := range map[string]string{
		"patched":  "{manager: kubectl, time: " + made + "}, {manager: sealer, time: " + later + "}",
		"shared":   "{manager: kubectl, time: " + made + "}, {manager: sealer}",
		"made":     "{manager: sealer, time: " + later + "}, {manager: controller, subresource: status, time: " + made + "}",
		"labelled": "{manager: sealer, time: " + made + "}, {manager: kubectl, time: " + later + "}",
	} {
		s.create(
			fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s, creationTimestamp: %s, managedFields: [%s]}", name, made, managers),
		)
		record.Objects = append(record.Objects, plan.Object{Kind: "ConfigMap", Name: name})
	}
	must(t, s.leader.Commit(fsm.SetAddon{Name: "manifest a", Record: record}))
	return s
}

func TestWhatAManifestOfTheFirstReleaseOnlyPatchedOutlastsIt(t *testing.T) {
	s := withFirstReleasesManifest(t)
	s.forget("manifest a")
	s.wantAfterDeletions("patched shared")
}

func TestWhatAManifestOfTheFirstReleaseOnlyPatchedOutlastsAnEdit(t *testing.T) {
	s := withFirstReleasesManifest(t)
	must(t, s.applyManifest("manifest a", objectsOf("ConfigMap new")))
	s.wantAfterDeletions("new patched shared")
}

func TestWhatAManifestOfTheFirstReleaseOnlyPatchedOutlastsARestore(t *testing.T) {
	s := withFirstReleasesManifest(t)
	state := s.leader.State()
	spec, restore := state.Spec, state.RestoreFrom("sha256:1")
	spec.Prune = restore.Leftovers
	restored, err := state.Apply(fsm.SetSpec{Spec: spec, Seen: state.Stamp.Generation, Restore: &restore})
	must(t, err)
	restored.Stamp = state.Stamp
	must(t, s.leader.runFrom(restored, planner.Task{Kind: plan.DeleteOrphans}))
	s.wantNames("patched shared")
}

func TestWhatThisReleaseMadeIsDeletedWhoeverHasEditedIt(t *testing.T) {
	s := newAddonScene(t)
	must(t, s.applyManifest("manifest a", objectsOf("ConfigMap ours")))
	s.create("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: ours, managedFields: [{manager: kubectl}]}")
	s.forget("manifest a")
	s.wantAfterDeletions("")
}
