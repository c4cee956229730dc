package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/packaging/units"
	"github.com/sealer-seed/sealer/plan"
)

// CNIConfigName sorts early, since containerd uses the first file of its directory.
const CNIConfigName = "10-sealer.conflist"

var ownRuntime = journal.Runtime{
	Ctr: plan.BinDir + "/ctr", CgroupDriver: "systemd",
	CNIBinDir: "/opt/cni/bin", CNIConfDir: "/etc/cni/net.d", Snapshotter: "overlayfs",
}

// Ctr runs containerd's client in Kubernetes' namespace.
func (m Machine) Ctr(ctx context.Context, runtime journal.Runtime, args ...string) (string, error) {
	return m.Programs.Run(ctx, runtime.Ctr, CtrArgs(args...)...)
}

// CtrArgs puts the socket and Kubernetes' namespace before ctr's arguments.
func CtrArgs(args ...string) []string {
	return append([]string{"--address", plan.CRISocket, "--namespace", "k8s.io"}, args...)
}

// RuntimeError is why a host's containerd cannot be used, where one command repairs that.
type RuntimeError struct{ Problem, Remedy string }

func (e RuntimeError) Error() string { return e.Problem + "; " + e.Remedy }

// FindRuntime tells which containerd a host that we have not touched would use:
// the one that is there, or else ours. Its error is why what is there cannot be used.
func (m Machine) FindRuntime(ctx context.Context) (journal.Runtime, error) {
	if _, err := m.Programs.LookPath("crio"); err == nil {
		return journal.Runtime{}, errors.New("CRI-O is installed, and only containerd is supported")
	}
	unit, err := m.Systemd.State(ctx, units.Containerd.Name)
	if err != nil {
		return journal.Runtime{}, err
	}
	_, missing := m.Programs.LookPath("containerd")
	if missing != nil && !unit.Known && !m.Exists(plan.CRISocket) {
		return ownRuntime, nil
	}
	if err := judgeUnit(unit, missing == nil); err != nil {
		return journal.Runtime{}, err
	}
	return m.inspectForeign(ctx)
}

// judgeUnit tells a containerd that is stopped from what the removal of one has left.
func judgeUnit(unit UnitState, installed bool) error {
	switch {
	case unit.Active && unit.Enabled:
		return nil
	case unit.Masked:
		return RuntimeError{"containerd.service is masked, as the removal of its package leaves it", "run `systemctl unmask containerd`"}
	case !installed && !unit.Known:
		return RuntimeError{plan.CRISocket + " is there, and containerd is not installed", "stop whatever serves that socket, and remove it"}
	case !installed && !unit.Active:
		return RuntimeError{
			"containerd.service is left, and containerd is not installed",
			"remove the file that `systemctl cat containerd` names, and run `systemctl daemon-reload`",
		}
	case !unit.Known:
		return RuntimeError{
			"containerd is installed without containerd.service",
			"install that unit, or remove containerd to get the cluster image's own",
		}
	}
	return RuntimeError{
		"containerd is installed, but containerd.service is not both running and enabled",
		"run `systemctl enable --now containerd`, or remove containerd to get the cluster image's own",
	}
}

var (
	serverVersion = regexp.MustCompile(`Server:\s+Version:\s+(\S+)`)
	criServing    = regexp.MustCompile(`(?m)^io\.containerd\.grpc\.v1\s+cri\s.*\bok\b`)
)

// ContainerdVersion is that of the running daemon, or empty if it does not say.
func (m Machine) ContainerdVersion(ctx context.Context, runtime journal.Runtime) string {
	output, _ := m.Ctr(ctx, runtime, "version")
	if match := serverVersion.FindStringSubmatch(output); match != nil {
		return match[1]
	}
	return ""
}

func (m Machine) inspectForeign(ctx context.Context) (journal.Runtime, error) {
	runtime := journal.Runtime{Foreign: true}
	var err error
	if runtime.Ctr, err = m.Programs.LookPath("ctr"); err != nil {
		return runtime, errors.New("containerd is installed without its client, ctr")
	}
	plugins, pluginsErr := m.Ctr(ctx, runtime, "plugins", "list")
	containers, containersErr := m.Ctr(ctx, runtime, "containers", "list", "--quiet")
	switch err := cmp.Or(pluginsErr, containersErr); {
	case err != nil:
		return runtime, fmt.Errorf("the containerd that is installed does not answer: %w", err)
	case !criServing.MatchString(plugins):
		return runtime, RuntimeError{
			"containerd is installed with its CRI plugin off, as Docker's packages leave it",
			"take cri out of disabled_plugins in /etc/containerd/config.toml, and run `systemctl restart containerd`; Docker can stay",
		}
	case strings.TrimSpace(containers) != "":
		return runtime, errors.New("the containerd that is installed holds containers of another Kubernetes")
	}
	dump, err := m.dumpConfig(ctx)
	if err != nil {
		return runtime, fmt.Errorf("read the configuration of the containerd that is installed: %w", err)
	}
	return withConfig(runtime, dump, m.MayLowerOOMScore)
}

// dumpConfig asks the running daemon's own binary, about the file that it was started with.
func (m Machine) dumpConfig(ctx context.Context) (string, error) {
	daemon, err := m.Systemd.Process(ctx, units.Containerd.Name)
	if err != nil {
		return "", err
	}
	cmdline, err := m.ReadFile(fmt.Sprintf("/proc/%d/cmdline", daemon.PID))
	if err != nil {
		return "", err
	}
	args := strings.Split(strings.TrimRight(string(cmdline), "\x00"), "\x00")
	return m.Programs.Run(ctx, fmt.Sprintf("/proc/%d/exe", daemon.PID), slices.Concat(args[1:], []string{"config", "dump"})...)
}

type criSettings struct {
	SandboxImage string                   `toml:"sandbox_image"`
	PinnedImages struct{ Sandbox string } `toml:"pinned_images"`
	Snapshotter  string
	RestrictOOM  bool `toml:"restrict_oom_score_adj"`
	CNI          struct {
		BinDir  string   `toml:"bin_dir"`
		BinDirs []string `toml:"bin_dirs"`
		ConfDir string   `toml:"conf_dir"`
	}
	Containerd struct {
		Snapshotter    string
		DefaultRuntime string `toml:"default_runtime_name"`
		Runtimes       map[string]struct{ Options struct{ SystemdCgroup bool } }
	}
}

// withConfig reads version 2 of containerd's configuration, and the later ones, which split the CRI plugin in two.
func withConfig(runtime journal.Runtime, dump string, mayLowerOOMScore bool) (journal.Runtime, error) {
	var config struct {
		Plugins struct {
			Whole   criSettings `toml:"io.containerd.grpc.v1.cri"`
			Images  criSettings `toml:"io.containerd.cri.v1.images"`
			Runtime criSettings `toml:"io.containerd.cri.v1.runtime"`
		}
	}
	if err := toml.Unmarshal([]byte(dump), &config); err != nil {
		return runtime, fmt.Errorf("read the configuration of the containerd that is installed: %w", err)
	}
	cri, images := config.Plugins.Runtime, config.Plugins.Images
	if cri.Containerd.DefaultRuntime == "" {
		cri = config.Plugins.Whole
	}
	if !cri.RestrictOOM && !mayLowerOOMScore {
		return runtime, errors.New("this host lacks CAP_SYS_RESOURCE, and the containerd that is installed does not set restrict_oom_score_adj")
	}
	runtime.CgroupDriver = "cgroupfs"
	if cri.Containerd.Runtimes[cri.Containerd.DefaultRuntime].Options.SystemdCgroup {
		runtime.CgroupDriver = "systemd"
	}
	runtime.SandboxImage = cmp.Or(images.PinnedImages.Sandbox, cri.SandboxImage)
	runtime.Snapshotter = cmp.Or(images.Snapshotter, cri.Containerd.Snapshotter, ownRuntime.Snapshotter)
	runtime.CNIBinDir = cmp.Or(cri.CNI.BinDir, cmp.Or(cri.CNI.BinDirs...), ownRuntime.CNIBinDir)
	runtime.CNIConfDir = cmp.Or(cri.CNI.ConfDir, ownRuntime.CNIConfDir)
	return runtime, nil
}
