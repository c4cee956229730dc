//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/netip"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/plan/clusterfile"
	"github.com/sealer-seed/sealer/providers"
	"github.com/sealer-seed/sealer/providers/container"
	"github.com/sealer-seed/sealer/test/lab"
)

func TestProviderContainerFollowsTheFile(t *testing.T) {
	file := parseSpec(t, "prov-size", `
  provider: CONTAINER
  network: {podCIDR: 172.16.0.0/12, svcCIDR: 10.96.0.0/22}
  dataRoot: /data
  masters: {count: 1, cpu: 1, memory: 2}
  nodes: {count: 1, cpu: 0.5, memory: 1}
  hostOverrides: [{address: prov-size-node-1, nodeName: db, labels: {disk: ssd}}]`)
	provider, home, said := containerProvider(t, file)
	machines := wantEnsured(t, provider, file, "prov-size-master-1", "prov-size-node-1")
	master, node := machines[0], machines[1]
	wantLimits(t, master, 1, 2)
	wantLimits(t, node, 0.5, 1)
	if node.NodeName != "db" || node.Labels["disk"] != "ssd" || master.NodeName != "" {
		t.Errorf("the override did not reach the node alone: %+v", machines)
	}
	for _, m := range machines {
		if file.Network.PodCIDR.Contains(m.InternalAddress) {
			t.Errorf("%s is at %s, inside podCIDR", m.Name, m.InternalAddress)
		}
		wantOverSSH(t, m, "hostname; hostname -i; mountpoint /data", fmt.Sprintf("%s\n%s\n/data is a mountpoint", m.Name, m.InternalAddress))
	}

	t.Log("the API endpoint leads to port 6443 of the master")
	runOverSSH(t, master, "systemd-run --socket-property ListenStream=6443 --unit probe sleep infinity")
	conn, err := net.Dial("tcp", master.APIEndpoint)
	check(t, err)
	runOverSSH(t, master, "timeout 60 sh -c 'until ss -Htn state established sport = :6443 | grep -q .; do sleep 0.1; done'")
	conn.Close()

	t.Log("a changed file resizes in place and adds hosts")
	runOverSSH(t, master, "touch /run/same-boot")
	file.Masters.CPU, file.Masters.MemoryGiB, file.Nodes.Count = 4096, 3, 2
	all := []string{master.Name, node.Name, "prov-size-node-2"}
	machines = wantEnsured(t, provider, file, all...)
	cpus, err := strconv.ParseFloat(docker(t, "info", "--format", "{{.NCPU}}"), 64)
	check(t, err)
	wantLimits(t, master, cpus, 3)
	runOverSSH(t, master, "test -e /run/same-boot")
	if !strings.Contains(said.String(), "masters.cpu is 4096") {
		t.Errorf("the cap on cpu was not stated:\n%s", said)
	}

	t.Log("a smaller count removes nothing; stopped hosts are found, and come back the same in any order")
	file.Nodes.Count, machines[2].Surplus = 1, true
	docker(t, append([]string{"kill"}, all...)...)
	docker(t, append([]string{"wait"}, all...)...)
	for i := range machines {
		machines[i].Stopped = true
	}
	found, err := provider.Find(t.Context(), file)
	check(t, err)
	if running := docker(t, "ps", "--quiet", "--filter", "name=prov-size-"); running != "" || !reflect.DeepEqual(found, machines) {
		t.Errorf("Find started %q, or its answer %+v is not %+v", running, found, machines)
	}
	docker(t, "start", all[2])
	wantEnsured(t, provider, file, all...)
	for _, m := range machines {
		wantOverSSH(t, m, "ip -4 -o address show eth0 | grep -o '[0-9.]*/'", m.InternalAddress.String()+"/")
	}

	t.Log("Destroy leaves nothing")
	volumes := strings.Fields(docker(t, append([]string{"inspect", "--format", "{{range .Mounts}}{{.Name}} {{end}}"}, all...)...))
	check(t, provider.Destroy(t.Context(), file))
	left := docker(t, "ps", "--all") + docker(t, "network", "ls") + docker(t, "volume", "ls")
	for _, name := range append(volumes, file.Name) {
		if strings.Contains(left, name) {
			t.Errorf("%s is left:\n%s", name, left)
		}
	}
	if files, _ := filepath.Glob(filepath.Join(home, "*", "*")); len(files) > 0 || len(volumes) != 6 {
		t.Errorf("local files %q are left, or there were not six volumes: %q", files, volumes)
	}
}

func TestProviderContainerTakesTheFilesLogin(t *testing.T) {
	t.Setenv("PROV_PASSWORD", lab.Password)
	file := parseSpec(t, "prov-login", `
  provider: CONTAINER
  ssh: {user: root, passwd: {fromEnv: PROV_PASSWORD}}
  network: {nodeCIDR: 192.168.77.0/28}
  masters: {count: 1}`)
	provider, _, _ := containerProvider(t, file)
	m := wantEnsured(t, provider, file, "prov-login-master-1")[0]
	if m.SSH.PK != "" || m.InternalAddress != netip.MustParseAddr("192.168.77.2") {
		t.Errorf("want a password login to the first host of nodeCIDR, got %+v", m)
	}
	wantOverSSH(t, m, "id -un", "root")
	if seen := docker(t, "inspect", m.Name) + docker(t, "logs", m.Name); strings.Contains(seen, passwordPart) {
		t.Errorf("the engine shows the password:\n%s", seen)
	}

	key, _ := newKey(t, "")
	file.SSH = clusterfile.SSH{User: "dev.ops", PK: key}
	m = wantEnsured(t, provider, file, m.Name)[0]
	t.Setenv("HOME", t.TempDir())
	wantRoot(t, targetOf(m), "dev.ops")

	file.Network.NodeCIDR = netip.MustParsePrefix("192.168.78.0/28")
	if _, err := provider.Ensure(t.Context(), file); err == nil || !strings.Contains(err.Error(), "cannot move") {
		t.Errorf("a changed nodeCIDR gave %v", err)
	}
}

func TestProviderContainerNamesAMissingBaseImage(t *testing.T) {
	file := parseSpec(t, "prov-base", `
  provider: CONTAINER
  masters: {count: 1, osImage: "127.0.0.1:1/absent:1"}`)
	provider, _, _ := containerProvider(t, file)
	if _, err := provider.Ensure(t.Context(), file); err == nil || !strings.Contains(err.Error(), "127.0.0.1:1/absent:1") {
		t.Errorf("Ensure gave %v", err)
	}
	if left := docker(t, "ps", "--all") + docker(t, "network", "ls"); strings.Contains(left, file.Name) {
		t.Errorf("the failed Ensure left something:\n%s", left)
	}
}

// containerProvider returns a provider, its home and its progress lines, with the file's cluster gone before and after the test.
func containerProvider(t *testing.T, file *clusterfile.File) (*container.Provider, string, *strings.Builder) {
	t.Helper()
	home, said := t.TempDir(), &strings.Builder{}
	provider, err := container.New(home, func(line string) { _, _ = io.WriteString(said, line+"\n") })
	check(t, err)
	check(t, provider.Destroy(t.Context(), file))
	t.Cleanup(func() { check(t, provider.Destroy(context.Background(), file)) })
	return provider, home, said
}

func wantEnsured(t *testing.T, provider providers.Provider, file *clusterfile.File, want ...string) []providers.Machine {
	t.Helper()
	machines, err := provider.Ensure(t.Context(), file)
	check(t, err)
	var names []string
	for _, m := range machines {
		names = append(names, m.Name)
	}
	if !reflect.DeepEqual(names, want) {
		t.Fatalf("Ensure gave %q, want %q", names, want)
	}
	return machines
}

func wantOverSSH(t *testing.T, m providers.Machine, script, want string) {
	t.Helper()
	if got := runOverSSH(t, m, script); got != want {
		t.Errorf("%s: %s printed %q, want %q", m.Name, script, got, want)
	}
}

// wantLimits reads the limits from the kernel, under either cgroup version.
func wantLimits(t *testing.T, m providers.Machine, cpus float64, memoryGiB int64) {
	t.Helper()
	wantOverSSH(
		t,
		m,
		"cd /sys/fs/cgroup; if [ -e cpu.max ]; then cut -d' ' -f1 cpu.max memory.max; else cat cpu/cpu.cfs_quota_us memory/memory.limit_in_bytes; fi",
		fmt.Sprintf("%.0f\n%d", cpus*100000, memoryGiB<<30),
	)
}
