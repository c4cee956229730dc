package steps

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"

	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/packaging/units"
	"github.com/sealer-seed/sealer/plan"
)

func init() {
	const remedy = "correct the file's path in the Clusterfile, or make that path writable on the host"
	defineWith(plan.WriteFiles, job.writeFiles, brief, remedy)
	defineWith(plan.PruneFiles, job.pruneFiles, brief, remedy)
}

// listedFile is a file of the plan, with the components that name it.
type listedFile struct {
	plan.File
	readers     []string
	byDirectory bool
}

// listedFiles is by path. A component's version of a file comes first, since it is the one that waits for a rollout slot.
func (j job) listedFiles() map[string]listedFile {
	files := map[string]listedFile{}
	quiet, _ := plan.InputOf[[]plan.File](j.plan, plan.WriteFiles)
	for _, f := range quiet {
		files[f.Path] = listedFile{File: f}
	}
	for _, f := range j.plan.ComponentFiles() {
		other := files[f.Path]
		files[f.Path] = listedFile{f.File, append(other.readers, f.Reader), other.byDirectory || f.ByDirectory}
	}
	return files
}

// writeFiles comes before the components start. It leaves the failure of a file that none of them names to pruneFiles.
func (j job) writeFiles(context.Context, []plan.File) error {
	files := j.listedFiles()
	// A file below one of these would later make it look like someone else's.
	if err := j.claimKubernetes(); err != nil {
		return err
	}
	for _, path := range j.unlisted(files) {
		if j.wouldBeRead(path) {
			if err := j.removeListed(path, j.Host.Journal.Read().Listed[path].Readers); err != nil {
				return err
			}
		}
	}
	for _, path := range slices.Sorted(maps.Keys(files)) {
		if err := j.writeListed(files[path]); err != nil && len(files[path].readers) > 0 {
			return err
		}
	}
	return nil
}

// pruneFiles comes once the components run without the files that it removes. listed includes those that wait for a rollout slot.
func (j job) pruneFiles(_ context.Context, listed []string) (err error) {
	files := j.listedFiles()
	for _, path := range j.unlisted(files) {
		if !slices.Contains(listed, path) && !j.runsContainers(path) {
			err = errors.Join(err, j.removeListed(path, nil))
		}
	}
	for _, path := range slices.Sorted(maps.Keys(files)) {
		if len(files[path].readers) == 0 {
			err = errors.Join(err, j.writeListed(files[path]))
		}
	}
	return err
}

// unlisted gives the paths of the files that were written, and that are not among these.
func (j job) unlisted(files map[string]listedFile) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(j.Host.Journal.Read().Listed)), func(path string) bool { return files[path].Path != "" })
}

// wouldBeRead reports whether a component that has given up a file might still read it as it starts: in a directory that it scans,
// or in place of the operator's own. A plan that stops short of the component says nothing of its files.
func (j job) wouldBeRead(path string) bool {
	entry := j.Host.Journal.Read().Listed[path]
	unplanned := func(reader string) bool {
		_, planned := j.plan.Step(startOf(reader).step)
		return !planned
	}
	stillNamed := entry.ByDirectory || j.Host.Exists(plan.OriginalOf(path))
	return stillNamed && len(entry.Readers) > 0 && !slices.ContainsFunc(entry.Readers, unplanned) && !j.runsContainers(path)
}

// start is the step that starts a reader, and the journal's name for the restart that it is due.
type start struct {
	step    plan.StepKind
	restart string
}

func startOf(reader string) start {
	switch reader {
	case plan.ContainerdReader:
		return start{plan.StartContainerd, units.Containerd.Name}
	case plan.KubeletReader:
		return start{plan.StartKubelet, units.Kubelet.Name}
	}
	return start{plan.WriteControlPlane, "the files of " + reader}
}

func (j job) needRestart(readers []string) error {
	return j.Host.Journal.Write(func(e *journal.Entries) {
		for _, reader := range readers {
			e.Restarts[startOf(reader).restart] = true
		}
	})
}

func (j job) writeListed(f listedFile) error {
	noteReaders := func() error {
		return j.Host.Journal.Write(func(e *journal.Entries) {
			e.Listed[f.Path] = journal.ListedFile{Replaced: true, Readers: f.readers, ByDirectory: f.byDirectory}
		})
	}
	if err := j.Host.WriteListed(f.File, func() error { return errors.Join(noteReaders(), j.needRestart(f.readers)) }); err != nil {
		return err
	}
	// The readers also change where the file does not.
	return noteReaders()
}

// removeListed is no repair, though a runtime's binary may go long after the change, so it does not depend on autoRepair.
func (j job) removeListed(path string, readers []string) error {
	if err := j.permits.Renewal("remove "+path, "it is no longer listed"); err != nil {
		return err
	}
	if err := j.needRestart(readers); err != nil {
		return err
	}
	return j.Host.RemoveListed(path)
}

// restartRepairedPods stops the static pods that run with the plan's settings, and whose files have been written since.
// A pod keeps the file that was there as it started. One with older settings is about to be replaced anyway.
func (j job) restartRepairedPods(ctx context.Context, input plan.ControlPlaneInput) error {
	for _, pod := range staticPods {
		due := startOf(pod).restart
		if !j.Host.Journal.Read().Restarts[due] {
			continue
		}
		if j.Host.Runtime.RunsWith(ctx, pod+"-"+j.plan.Host.NodeName, input.Pods[pod]) == nil {
			if err := j.Host.Permit("restart "+pod, "its files have changed"); err != nil {
				return err
			}
			if err := j.stopStaticPod(ctx, pod); err != nil {
				return err
			}
		}
		if err := j.Host.Restarted(due); err != nil {
			return err
		}
	}
	return nil
}

// podSpecPatch mounts the listed files that no volume of the operator's shows a static pod. kubeadm has no such field for etcd.
func podSpecPatch(pod string, container table, files []plan.ComponentFile) table {
	spec := table{"containers": []table{container}}
	var volumes, mounts []table
	for _, f := range files {
		if f.Reader == pod && f.Mount {
			name := "sealer-file-" + strconv.Itoa(len(volumes)+1)
			volumes = append(volumes, table{"name": name, "hostPath": table{"path": f.Path, "type": "File"}})
			mounts = append(mounts, table{"name": name, "mountPath": f.Path, "readOnly": true})
			spec["volumes"], container["volumeMounts"] = volumes, mounts
		}
	}
	return spec
}
