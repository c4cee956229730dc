package steps

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/units"
	"github.com/sealer-seed/sealer/plan"
)

const registryHostsDir = "/etc/containerd/certs.d"

type table = map[string]any

func (j job) startContainerd(ctx context.Context) error {
	runtime, err := j.runtime(ctx)
	if err != nil || runtime.Foreign {
		return err
	}
	if err := j.Host.Claim(j.plan.DataRoot.Containerd()); err != nil {
		return err
	}
	for _, dir := range []string{"/run/containerd", "/opt/containerd"} {
		if err := j.Host.ClaimIfVacant(dir); err != nil {
			return err
		}
	}
	if err := j.Host.Share(runtime.CNIConfDir); err != nil {
		return err
	}
	containers, err := j.containers()
	if err != nil {
		return err
	}
	// The mirror comes first, and the registry itself serves what the cluster image lacks.
	hosts := fmt.Sprintf("[host.\"http://%s\"]\ncapabilities = [\"pull\", \"resolve\"]\n", plan.Mirror())
	if err := j.writeRegistryHosts(registryHostsDir, containers, hosts); err != nil {
		return err
	}
	config, err := toml.Marshal(containerdConfig(j.plan, runtime))
	if err != nil {
		return err
	}
	file := host.File{Path: "/etc/containerd/config.toml", Mode: 0o644, ReadBy: units.Containerd.Name}
	if err := j.Host.Write(file, string(config)); err != nil {
		return err
	}
	return j.Host.Run(ctx, units.Containerd)
}

// containerdConfig is in version 2, which every containerd from 1.3 on reads.
func containerdConfig(p plan.Plan, runtime journal.Runtime) table {
	return table{
		"version": 2,
		"root":    p.DataRoot.Containerd(),
		"plugins": table{"io.containerd.grpc.v1.cri": table{
			"sandbox_image":              pauseImage(p),
			"restrict_oom_score_adj":     !host.MayLowerOOMScore(),
			"disable_hugetlb_controller": p.Host.Facts.Container,
			"registry":                   table{"config_path": registryHostsDir},
			"cni":                        table{"bin_dir": runtime.CNIBinDir, "conf_dir": runtime.CNIConfDir},
			"containerd": table{"runtimes": table{"runc": table{
				"runtime_type": "io.containerd.runc.v2",
				"options":      table{"SystemdCgroup": true},
			}}},
		}},
	}
}

func pauseImage(p plan.Plan) string { return "registry.k8s.io/pause:" + p.Image.PauseTag }

func (j job) containers() ([]image.Container, error) {
	img, err := j.image()
	if err != nil {
		return nil, err
	}
	return img.Containers(j.plan.Host.Facts.Arch, j.plan.Host.Role), nil
}

func (j job) writeRegistryHosts(dir string, containers []image.Container, content string) error {
	for _, c := range containers {
		registry, _, _ := strings.Cut(c.Reference, "/")
		if !filepath.IsLocal(registry) {
			return fmt.Errorf("the container image %q names no registry", c.Reference)
		}
		if err := j.Host.Write(host.File{Path: filepath.Join(dir, registry, "hosts.toml"), Mode: 0o644}, content); err != nil {
			return err
		}
	}
	return nil
}
