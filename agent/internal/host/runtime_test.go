package host

import (
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/agent/internal/journal"
)

const containerd1 = `version = 2
[plugins]
  [plugins."io.containerd.grpc.v1.cri"]
    restrict_oom_score_adj = true
    sandbox_image = "registry.k8s.io/pause:3.6"
    [plugins."io.containerd.grpc.v1.cri".cni]
      bin_dir = "/usr/lib/cni"
      conf_dir = "/etc/cni/one.d"
    [plugins."io.containerd.grpc.v1.cri".containerd]
      default_runtime_name = "runc"
      snapshotter = "native"
      [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc.options]
        BinaryName = ""
        SystemdCgroup = false
      [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.crun.options]
        SystemdCgroup = true
`

// The old plugin's table is still there, with only the streaming settings.
const containerd2 = `version = 3
[plugins]
  [plugins.'io.containerd.cri.v1.images']
    snapshotter = 'btrfs'
    [plugins.'io.containerd.cri.v1.images'.pinned_images]
      sandbox = 'registry.k8s.io/pause:3.10'
  [plugins.'io.containerd.cri.v1.runtime']
    restrict_oom_score_adj = true
    [plugins.'io.containerd.cri.v1.runtime'.containerd]
      default_runtime_name = 'runc'
      [plugins.'io.containerd.cri.v1.runtime'.containerd.runtimes.runc]
        snapshotter = ''
        [plugins.'io.containerd.cri.v1.runtime'.containerd.runtimes.runc.options]
          SystemdCgroup = true
    [plugins.'io.containerd.cri.v1.runtime'.cni]
      bin_dir = ''
      bin_dirs = ['/srv/cni', '/opt/cni/bin']
      conf_dir = '/etc/cni/two.d'
  [plugins.'io.containerd.grpc.v1.cri']
    stream_server_address = '127.0.0.1'
`

func TestContainerdsSettingsAreReadFromItsDump(t *testing.T) {
	found := journal.Runtime{Foreign: true, Ctr: "/usr/bin/ctr"}
	runtime := func(driver, snapshotter, binDir, confDir, sandbox string) journal.Runtime {
		r := found
		r.CgroupDriver, r.Snapshotter, r.CNIBinDir, r.CNIConfDir, r.SandboxImage = driver, snapshotter, binDir, confDir, sandbox
		return r
	}
	const pause1, pause2 = "registry.k8s.io/pause:3.6", "registry.k8s.io/pause:3.10"
	for name, c := range map[string]struct {
		dump string
		want journal.Runtime
	}{
		"1.x":                   {containerd1, runtime("cgroupfs", "native", "/usr/lib/cni", "/etc/cni/one.d", pause1)},
		"1.x, crun the default": {strings.Replace(containerd1, `name = "runc"`, `name = "crun"`, 1), runtime("systemd", "native", "/usr/lib/cni", "/etc/cni/one.d", pause1)},
		"2.0, with one bin_dir": {strings.Replace(containerd2, "bin_dir = ''", "bin_dir = '/old'", 1), runtime("systemd", "btrfs", "/old", "/etc/cni/two.d", pause2)},
		"2.1":                   {containerd2, runtime("systemd", "btrfs", "/srv/cni", "/etc/cni/two.d", pause2)},
		"defaults":              {"[plugins.'io.containerd.grpc.v1.cri']\nrestrict_oom_score_adj = true", runtime("cgroupfs", "overlayfs", "/opt/cni/bin", "/etc/cni/net.d", "")},
	} {
		if got, err := withConfig(found, c.dump, false); err != nil || got != c.want {
			t.Errorf("%s: got %+v, %v; want %+v", name, got, err, c.want)
		}
	}
	if _, err := withConfig(found, "[plugins", true); err == nil {
		t.Error("took a dump that is not TOML")
	}
}

func TestAnUnrestrictedContainerdNeedsTheCapability(t *testing.T) {
	for _, dump := range []string{containerd1, containerd2} {
		unrestricted := strings.Replace(dump, "score_adj = true", "score_adj = false", 1)
		if _, err := withConfig(journal.Runtime{}, unrestricted, true); err != nil {
			t.Errorf("with the capability: got %v", err)
		}
		if _, err := withConfig(journal.Runtime{}, unrestricted, false); err == nil || !strings.Contains(err.Error(), "restrict_oom_score_adj") {
			t.Errorf("without the capability: got %v", err)
		}
	}
}

func TestWhatARemovedContainerdLeavesIsNamed(t *testing.T) {
	for want, err := range map[string]error{
		"systemctl unmask containerd":       judgeUnit(UnitState{Known: true, Masked: true}, false),
		"systemctl cat containerd":          judgeUnit(UnitState{Known: true}, false),
		"that socket":                       judgeUnit(UnitState{}, false),
		"systemctl enable --now containerd": judgeUnit(UnitState{Known: true, Active: true}, true),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
