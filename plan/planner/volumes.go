package planner

import "github.com/sealer-seed/sealer/plan"

const volumesAddon = "storage.local"

func (s cluster) addVolumes(b *builder) {
	if s.Spec.Storage.Local.Enabled {
		b.addWith(plan.ServeVolumes, plan.VolumesInput{Path: s.Spec.VolumesPath(), Restored: s.Restored.Generation})
	}
}

// awaitsDefaultClass holds back the operator's addons. Before Kubernetes 1.26, a claim that is older than the default class never gets it.
func (r *view) awaitsDefaultClass() bool {
	return r.Spec.Storage.Local.Enabled && r.Spec.Image.Before("1.26") && !r.o.finished(r.o.Leader, plan.ServeVolumes)
}

func changedStorage(committed, next plan.Spec) (changes []string) {
	was, is := committed.Storage.Local, next.Storage.Local
	if was.Enabled && (!is.Enabled || committed.VolumesPath() != next.VolumesPath()) {
		changes = append(changes, "the volumes in "+committed.VolumesPath()+" stay there, and pods go on using them")
	}
	return changes
}

func uninstalledStorage(before, next plan.Settings) []string {
	if before.Storage.Local.Enabled && !next.Storage.Local.Enabled {
		return []string{volumesAddon}
	}
	return nil
}
