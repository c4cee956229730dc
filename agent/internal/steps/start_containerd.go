package steps

import (
	"context"
	"fmt"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/units"
	"github.com/sealer-seed/sealer/plan"
)

func init() {
	defineWith(plan.StartContainerd, job.startContainerd, brief, seeContainerdLog)
}

// containerdEnv is named in the unit.
const containerdEnv = plan.AgentDir + "/containerd.env"

type table = map[string]any

func (j job) startContainerd(ctx context.Context, input plan.ContainerdInput) error {
	runtime, err := j.runtime(ctx)
	if err != nil || runtime.Foreign {
		return err
	}
	if err := j.Host.Claim(j.plan.DataRoot.Containerd()); err != nil {
		return err
	}
	for _, dir := range []string{"/run/containerd", "/run/nri", "/opt/containerd"} {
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
	if err := j.ensureRegistryFiles(registryFiles(containers, input.Registries, j.plan.Image.Rootfs != "")); err != nil {
		return err
	}
	if err := j.Host.Write(host.File{Path: containerdEnv, Mode: 0o600, ReadBy: units.Containerd.Name}, proxyEnv(input.Proxy)); err != nil {
		return err
	}
	tables := j.containerdConfig(input, runtime)
	if err := input.Pool.MergeInto(tables); err != nil {
		return fmt.Errorf("the pool's containerd.config %w", err)
	}
	config, err := toml.Marshal(tables)
	if err != nil {
		return err
	}
	file := host.File{Path: "/etc/containerd/config.toml", Mode: 0o600, ReadBy: units.Containerd.Name}
	if err := j.Host.Write(file, string(config)); err != nil {
		return err
	}
	return j.Host.Run(ctx, units.Containerd)
}

// containerdConfig is in version 2, which every containerd from 1.3 on reads.
func (j job) containerdConfig(input plan.ContainerdInput, runtime journal.Runtime) table {
	registry, logins := table{"config_path": registryHostsDir}, table{}
	for _, r := range input.Registries {
		if r.Username != "" {
			logins[endpointOf(r).Host], registry["configs"] = table{"auth": table{"username": r.Username, "password": r.Password}}, logins
		}
	}
	return table{
		"version": 2,
		"root":    j.plan.DataRoot.Containerd(),
		"plugins": table{"io.containerd.grpc.v1.cri": table{
			"sandbox_image":              input.SandboxImage,
			"restrict_oom_score_adj":     !j.Host.MayLowerOOMScore,
			"disable_hugetlb_controller": j.plan.Host.Facts.Container,
			"registry":                   registry,
			"cni":                        table{"bin_dir": runtime.CNIBinDir, "conf_dir": runtime.CNIConfDir},
			"containerd": table{"runtimes": table{"runc": table{
				"runtime_type": "io.containerd.runc.v2",
				"options":      table{"SystemdCgroup": true},
			}}},
		}},
	}
}

// proxyEnv is in the form of systemd's EnvironmentFile.
func proxyEnv(p plan.Proxy) string {
	var env strings.Builder
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "`", "\\`", "$", `\$`)
	for _, variable := range [][2]string{{"HTTP_PROXY", p.HTTP}, {"HTTPS_PROXY", p.HTTPS}, {"NO_PROXY", strings.Join(p.NoProxy, ",")}} {
		if variable[1] != "" {
			fmt.Fprintf(&env, "%s=\"%s\"\n", variable[0], quote.Replace(variable[1]))
		}
	}
	return env.String()
}

func (j job) containers() ([]image.Container, error) {
	img, err := j.image()
	if err != nil {
		return nil, err
	}
	return img.Containers(j.plan.Host.Facts.Arch, j.plan.Host.Role), nil
}
