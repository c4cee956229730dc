package steps

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"slices"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/units"
	"github.com/sealer-seed/sealer/plan"
)

func init() {
	define(plan.InstallPrograms, job.installPrograms, long, "move aside what is in the way; if a layer is missing, "+getLayers)
}

var daemons = map[string]string{"containerd": units.Containerd.Name, "kubelet": units.Kubelet.Name}

func (j job) installPrograms(ctx context.Context) error {
	img, err := j.image()
	if err != nil {
		return err
	}
	runtime, err := j.runtime(ctx)
	if err != nil {
		return err
	}
	for _, program := range img.Files(j.plan.Host.Facts.Arch) {
		file := host.File{Path: filepath.Join(plan.BinDir, program.Name), Mode: 0o755, ReadBy: daemons[program.Name]}
		switch {
		case program.Component == image.Runtime && runtime.Foreign, program.Component == image.Rootfs, !j.needs(program):
			continue
		case program.Component == image.CNI:
			file.Path = filepath.Join(runtime.CNIBinDir, program.Name)
		case program.Component == image.Helm:
			file.Path = plan.HelmBinary
		case program.Component == image.Chart:
			file.Path, file.Mode = filepath.Join(plan.ChartsDir, program.Name), 0o600
		}
		if j.Host.Matches(file, program.Digest) || (program.Component == image.CNI && j.leavesPluginsAlone() && j.Host.Exists(file.Path)) {
			continue
		}
		err := j.Host.Claim(file.Path)
		// A kubectl or CNI plugin that is there is kept. Preflight and serve-pod-network refuse a plugin that cannot serve.
		if errors.Is(err, host.ErrNotOurs) && (program.Component == image.CNI || program.Name == "kubectl") {
			continue
		}
		if err == nil {
			err = j.awaitLayers(ctx, program.Blob)
		}
		if err == nil {
			err = j.Host.Place(file, program.Digest, func(w io.Writer) error { return j.Store.Extract(program, w) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// leavesPluginsAlone is true between upgrades with plugin none. A pod network such as Calico replaces CNI plugins with its own builds.
func (j job) leavesPluginsAlone() bool {
	_, ourNetwork := j.plan.Step(plan.StartPodNetwork)
	_, installed := j.plan.Step(plan.RefreshPods)
	return installed && !ourNetwork && j.Host.Journal.Read().AppliedCore == j.plan.Image.Core
}

// needs also gives kubectl to a worker with scripts, as sealer does.
func (j job) needs(program image.File) bool {
	_, scripted := j.plan.Step(plan.WriteRootfs)
	return slices.Contains(program.Roles(), j.plan.Host.Role) || (scripted && program.Name == "kubectl")
}

// runtime settles once whose containerd this is, before ours could be mistaken for another's.
func (j job) runtime(ctx context.Context) (journal.Runtime, error) {
	if settled := j.Host.Journal.Read().Runtime; settled != nil {
		return *settled, nil
	}
	runtime, err := j.Host.FindRuntime(ctx)
	if err != nil {
		return runtime, err
	}
	return runtime, j.Host.Journal.Write(func(e *journal.Entries) { e.Runtime = &runtime })
}
