package planner

import (
	"slices"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/internal/values"
)

// A file that a component names travels in that component's input, and so waits for a rollout slot. Any other is in the input
// of WriteFiles, and changes at once. That step writes both kinds, before any component starts. PruneFiles comes after them all.

var staticPods = []string{plan.EtcdPod, plan.APIServerPod, plan.ControllerManagerPod, plan.SchedulerPod}

// hasFiles stays true once a host has had any, since it must also be told that it has none.
func (s cluster) hasFiles(h plan.Host) bool {
	_, written := s.Plans[h.ID].Step(plan.WriteFiles)
	_, pruned := s.Plans[h.ID].Step(plan.PruneFiles)
	return written || pruned || len(s.Spec.FilesOf(h)) > 0
}

func (s cluster) addWriteFiles(b *builder, h plan.Host) {
	if s.hasFiles(h) {
		b.addWith(plan.WriteFiles, quietFiles(s.Spec, h))
	}
}

// addPruneFiles keeps the files of the role that a host has, or that a demotion is about to give it.
func (s cluster) addPruneFiles(b *builder, h plan.Host, role plan.Role) {
	if !s.hasFiles(h) {
		return
	}
	h.Role = role
	var listed []string
	for _, f := range s.Spec.FilesOf(h) {
		listed = append(listed, f.Path)
	}
	b.addWith(plan.PruneFiles, listed)
}

// addPoolChecks ends a plan, so a file or a runtime's binary that is amiss holds up no repair and no script.
func (s cluster) addPoolChecks(b *builder, h plan.Host) {
	s.addPruneFiles(b, h, h.Role)
	if len(s.Spec.PoolNamed(h.Pool).Containerd.Runtimes) > 0 {
		b.add(plan.CheckRuntimes)
	}
}

// quietFiles lists those of a host's files that no component names.
func quietFiles(s plan.Spec, h plan.Host) []plan.File {
	named := s.ComponentFiles(h, append([]string{plan.ContainerdReader, plan.KubeletReader}, staticPods...)...)
	return slices.DeleteFunc(s.FilesOf(h), func(f plan.File) bool {
		return slices.ContainsFunc(named, func(n plan.ComponentFile) bool { return n.Path == f.Path })
	})
}

// withFiles leaves the digest of a static pod that has no file as it is.
func withFiles(input plan.ControlPlaneInput, files []plan.ComponentFile) plan.ControlPlaneInput {
	input.Files = files
	for _, f := range files {
		input.Pods[f.Reader] = values.DigestOf(input.Pods[f.Reader], f)
	}
	return input
}

// filesWeight is about what a plan's files add to its size.
func filesWeight(p plan.Plan) (bytes int) {
	files, _ := plan.InputOf[[]plan.File](p, plan.WriteFiles)
	for _, f := range p.ComponentFiles() {
		bytes += len(f.Content)
	}
	return (bytes + sizeOf(files)) * 4 / 3
}

func sizeOf(files []plan.File) (bytes int) {
	for _, f := range files {
		bytes += len(f.Content)
	}
	return bytes
}
