//go:build e2e && chaos

package e2e

import (
	"fmt"
	"net/netip"
	"os/exec"
	"testing"

	"github.com/sealer-seed/sealer/packaging/hostimage"
	"github.com/sealer-seed/sealer/providers/container"
	"github.com/sealer-seed/sealer/providers/container/engine"
	"github.com/sealer-seed/sealer/test/lab"
	"github.com/sealer-seed/sealer/test/lab/materials"
)

// The ports on which the workstation's engines answer.
const (
	dockerPort = 2375 + iota
	rootlessPort
	podmanPort
)

// TestWorkstation runs the CONTAINER provider against the engines of a stock machine: one with cgroup v2,
// AppArmor, the usual inotify limit, and a kernel that has not loaded br_netfilter.
func TestWorkstation(t *testing.T) {
	s := newSite(t, "desk", 1, 0)
	master, workstation := s.masters[0], s.newMachine(t, lab.Workstation)
	engineAt := func(port uint16) string { return "tcp://" + netip.AddrPortFrom(workstation.IP, port).String() }

	wantRefused := func(t *testing.T, port uint16, name string) {
		awaitEngine(t, engineAt(port))
		laptop := newLaptop(t, "dev")
		laptop.env = append(laptop.env, "DOCKER_HOST="+engineAt(port))
		laptop.seed(t, "init", "--provider", "CONTAINER", "--name", "dev")
		laptop.expect(t, 1, apply, "is "+name+", which the CONTAINER provider does not support")
	}
	t.Run("Podman is refused by name", func(t *testing.T) {
		sh(t, workstation, `systemd-run --unit engine-podman podman system service --time 0 "tcp://0.0.0.0:$1"`, fmt.Sprint(podmanPort))
		wantRefused(t, podmanPort, "Podman")
		sh(t, workstation, "systemctl stop engine-podman")
	})
	t.Run("rootless Docker is refused by name", func(t *testing.T) {
		sh(t, workstation, `install -d -o "$1" /run/rootless
systemd-run --unit engine-rootless --uid "$1" --setenv XDG_RUNTIME_DIR=/run/rootless \
	rootlesskit --net=slirp4netns --copy-up=/etc --copy-up=/run --propagation=rslave dockerd
systemd-run --socket-property "ListenStream=$2" /usr/lib/systemd/systemd-socket-proxyd /run/rootless/docker.sock`, lab.User, fmt.Sprint(rootlessPort))
		wantRefused(t, rootlessPort, "rootless Docker")
		sh(t, workstation, "systemctl stop engine-rootless")
	})

	sh(
		t,
		workstation,
		`systemd-run --unit engine-docker --property Delegate=yes dockerd --tls=false --host "tcp://0.0.0.0:$1"`,
		fmt.Sprint(dockerPort),
	)
	awaitEngine(t, engineAt(dockerPort))
	recipe := hostimage.For("")
	local(t, "bash", "-o", "pipefail", "-c", `docker save "$1" | docker --host "$2" load`, "bash", recipe.Tag, engineAt(dockerPort))
	t.Setenv("DOCKER_HOST", engineAt(dockerPort))
	if got, want := docker(
		t,
		"info",
		"--format",
		"{{.ServerVersion}} {{.CgroupVersion}} {{.CgroupDriver}}",
	), materials.DockerVersion+" 2 systemd"; got != want {
		t.Fatalf("the engine is %q, want %q", got, want)
	}

	stage(t, "the quick start's hosts boot, and br_netfilter is loaded for them", func(t *testing.T) {
		const state = `cat /proc/sys/fs/inotify/max_user_instances; lsmod | grep -o ^br_netfilter || echo absent`
		wantOutput(t, workstation, state, "128\nabsent")
		file := parseSpec(t, "dev", "\n  provider: CONTAINER\n  masters: {count: 1}\n  nodes: {count: 1}")
		provider, err := container.New(t.TempDir(), func(note string) { t.Log(note) })
		check(t, err)
		wantEnsured(t, provider, file, "dev-master-1", "dev-node-1")
		wantOutput(t, workstation, state, "128\nbr_netfilter")
		check(t, provider.Destroy(t.Context(), file))
	})
	// One emulated core does not carry a control plane, so the master stays in the lab's engine.
	stage(t, "such a host runs pods under cgroup v2", func(t *testing.T) {
		worker := newHostOnLAN(t, workstation)
		s.workers = append(s.workers, worker)
		s.declare(t)
		s.seed(t, detach...)
		s.awaitReadyEmulated(t)
		startWeb(t, master, "near", master.Name)
		startGuestPod(t, master, worker)
		wantOutput(t, master, "kubectl exec guest -- cat /sys/fs/cgroup/memory.max", "134217728")
		wantTraffic(t, master, worker)
	})
}

func awaitEngine(t *testing.T, host string) {
	t.Helper()
	eventually(t, "an engine answers at "+host, func() error {
		return exec.CommandContext(t.Context(), "docker", "--host", host, "version").Run()
	})
}

// newHostOnLAN boots a container host in the engine at $DOCKER_HOST, with an address of its workstation's own network.
func newHostOnLAN(t *testing.T, workstation *lab.Host) *lab.Host {
	t.Helper()
	subnet := netip.PrefixFrom(workstation.IP, 24).Masked()
	docker(t, "network", "create", "--driver", "macvlan", "--opt", "parent=eth0", "--subnet", subnet.String(), "sealer-lab.lan")
	client, err := engine.Connect()
	check(t, err)
	host, err := lab.NewHostOn(t.Context(), client, "lan", "inner", workstation.IP.Next())
	check(t, err)
	return host
}
