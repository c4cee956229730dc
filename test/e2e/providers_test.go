//go:build e2e

package e2e

import (
	"context"
	"crypto/ed25519"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"

	gossh "golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/sealer-seed/sealer/plan/clusterfile"
	"github.com/sealer-seed/sealer/providers"
	"github.com/sealer-seed/sealer/providers/baremetal"
	"github.com/sealer-seed/sealer/providers/container"
	"github.com/sealer-seed/sealer/providers/providertest"
	"github.com/sealer-seed/sealer/test/lab"
	"github.com/sealer-seed/sealer/transport/ssh"
)

func TestProviderBareMetalConforms(t *testing.T) {
	hosts := provLabHosts(t, "prov-metal", 2)
	t.Setenv("PROV_PASSWORD", lab.Password)
	providertest.Run(t, providertest.Subject{
		New: func(*testing.T) providers.Provider { return baremetal.New() },
		File: provFile(t, "prov-metal", fmt.Sprintf(`
  provider: BAREMETAL
  ssh: {user: %s, passwd: {fromEnv: PROV_PASSWORD}}
  nodes: {ipList: [%s]}
  masters: {ipList: [%s]}`, lab.User, hosts[0].IP, hosts[1].IP)),
		Login: provMachineID,
	})
}

func TestProviderContainerConforms(t *testing.T) {
	file := provFile(t, "prov-suite", `
  provider: CONTAINER
  masters: {count: 1}
  nodes: {count: 2}`)
	provContainers(t, file)
	providertest.Run(t, providertest.Subject{
		New: func(t *testing.T) providers.Provider {
			provider, err := container.New(t.TempDir(), nil)
			provCheck(t, err)
			return provider
		},
		File: file, MakesHosts: true, Login: provMachineID,
	})
}

func TestProviderContainerFollowsTheFile(t *testing.T) {
	file := provFile(t, "prov-size", `
  provider: CONTAINER
  network: {podCIDR: 172.16.0.0/12, svcCIDR: 10.96.0.0/22}
  dataRoot: /data
  masters: {count: 1, cpu: 1, memory: 2}
  nodes: {count: 1, cpu: 0.5, memory: 1}
  hostOverrides: [{address: prov-size-node-1, nodeName: db, labels: {disk: ssd}}]`)
	provider, home, said := provContainers(t, file)
	machines := provEnsure(t, provider, file, "prov-size-master-1", "prov-size-node-1")
	master, node := machines[0], machines[1]
	provWantLimits(t, master, 1, 2)
	provWantLimits(t, node, 0.5, 1)
	if node.NodeName != "db" || node.Labels["disk"] != "ssd" || master.NodeName != "" {
		t.Errorf("the override did not reach the node alone: %+v", machines)
	}
	for _, m := range machines {
		if file.Network.PodCIDR.Contains(m.InternalAddress) {
			t.Errorf("%s is at %s, inside podCIDR", m.Name, m.InternalAddress)
		}
		provWant(t, m, "hostname; hostname -i; mountpoint /data", fmt.Sprintf("%s\n%s\n/data is a mountpoint", m.Name, m.InternalAddress))
	}

	t.Log("the API endpoint leads to port 6443 of the master")
	provRun(t, master, "systemd-run --socket-property ListenStream=6443 --unit probe sleep infinity")
	conn, err := net.Dial("tcp", master.APIEndpoint)
	provCheck(t, err)
	provRun(t, master, "timeout 60 sh -c 'until ss -Htn state established sport = :6443 | grep -q .; do sleep 0.1; done'")
	conn.Close()

	t.Log("a changed file resizes in place and adds hosts")
	provRun(t, master, "touch /run/same-boot")
	file.Masters.CPU, file.Masters.MemoryGiB, file.Nodes.Count = 4096, 3, 2
	all := []string{master.Name, node.Name, "prov-size-node-2"}
	machines = provEnsure(t, provider, file, all...)
	cpus, err := strconv.ParseFloat(provDocker(t, "info", "--format", "{{.NCPU}}"), 64)
	provCheck(t, err)
	provWantLimits(t, master, cpus, 3)
	provRun(t, master, "test -e /run/same-boot")
	if !strings.Contains(said.String(), "masters.cpu is 4096") {
		t.Errorf("the cap on cpu was not stated:\n%s", said)
	}

	t.Log("a smaller count removes nothing; stopped hosts are found, and come back the same in any order")
	file.Nodes.Count, machines[2].Surplus = 1, true
	provDocker(t, append([]string{"kill"}, all...)...)
	provDocker(t, append([]string{"wait"}, all...)...)
	found, err := provider.Find(t.Context(), file)
	provCheck(t, err)
	if running := provDocker(t, "ps", "--quiet", "--filter", "name=prov-size-"); running != "" || !reflect.DeepEqual(found, machines) {
		t.Errorf("Find started %q, or its answer %+v is not %+v", running, found, machines)
	}
	provDocker(t, "start", all[2])
	provEnsure(t, provider, file, all...)
	for _, m := range machines {
		provWant(t, m, "ip -4 -o address show eth0 | grep -o '[0-9.]*/'", m.InternalAddress.String()+"/")
	}

	t.Log("Destroy leaves nothing")
	volumes := strings.Fields(provDocker(t, append([]string{"inspect", "--format", "{{range .Mounts}}{{.Name}} {{end}}"}, all...)...))
	provCheck(t, provider.Destroy(t.Context(), file))
	left := provDocker(t, "ps", "--all") + provDocker(t, "network", "ls") + provDocker(t, "volume", "ls")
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
	file := provFile(t, "prov-login", `
  provider: CONTAINER
  ssh: {user: root, passwd: {fromEnv: PROV_PASSWORD}}
  network: {nodeCIDR: 192.168.77.0/28}
  masters: {count: 1}`)
	provider, _, _ := provContainers(t, file)
	m := provEnsure(t, provider, file, "prov-login-master-1")[0]
	if m.SSH.PK != "" || m.InternalAddress != netip.MustParseAddr("192.168.77.2") {
		t.Errorf("want a password login to the first host of nodeCIDR, got %+v", m)
	}
	provWant(t, m, "id -un", "root")
	if seen := provDocker(t, "inspect", m.Name) + provDocker(t, "logs", m.Name); strings.Contains(seen, "$HOME") {
		t.Errorf("the engine shows the password:\n%s", seen)
	}

	key, _ := provNewKey(t, "")
	file.SSH = clusterfile.SSH{User: "dev.ops", PK: key}
	m = provEnsure(t, provider, file, m.Name)[0]
	t.Setenv("HOME", t.TempDir())
	sshWantRoot(t, provLogin(m), "dev.ops")

	file.Network.NodeCIDR = netip.MustParsePrefix("192.168.78.0/28")
	if _, err := provider.Ensure(t.Context(), file); err == nil || !strings.Contains(err.Error(), "cannot move") {
		t.Errorf("a changed nodeCIDR gave %v", err)
	}
}

func TestProviderContainerNamesAMissingBaseImage(t *testing.T) {
	file := provFile(t, "prov-base", `
  provider: CONTAINER
  masters: {count: 1, osImage: "127.0.0.1:1/absent:1"}`)
	provider, _, _ := provContainers(t, file)
	if _, err := provider.Ensure(t.Context(), file); err == nil || !strings.Contains(err.Error(), "127.0.0.1:1/absent:1") {
		t.Errorf("Ensure gave %v", err)
	}
	if left := provDocker(t, "ps", "--all") + provDocker(t, "network", "ls"); strings.Contains(left, file.Name) {
		t.Errorf("the failed Ensure left something:\n%s", left)
	}
}

func TestLabHostIsFitForKubernetes(t *testing.T) {
	shared := func() (values string) {
		for _, name := range []string{"vm/overcommit_memory", "kernel/panic", "fs/nr_open", "fs/file-max"} {
			value, err := os.ReadFile("/proc/sys/" + name)
			provCheck(t, err)
			values += string(value)
		}
		return values
	}
	before := shared()
	host := provLabHosts(t, "prov-host", 1)[0]
	checks := map[string]string{
		"systemd runs":          `systemctl is-system-running --wait || { systemctl --failed; false; }`,
		"no timer writes files": `! systemctl list-units --type timer --state active --plain --no-legend | grep -v ^systemd-tmpfiles-clean`,
		"/var is a volume":      `mountpoint /var && test "$(findmnt -no FSTYPE /var)" != overlay`,
		"/ is shared":           `! findmnt -rno PROPAGATION | grep -v shared`,
		"cgroups are writable":  `for m in $(findmnt -rno TARGET -t cgroup,cgroup2); do mkdir $m/probe; rmdir $m/probe; done`,
		"/dev/kmsg opens":       `: </dev/kmsg`,
		"net sysctls are ours":  `sysctl -w net.ipv4.ip_forward=1`,
		"global ones are files": `for f in vm/overcommit_memory kernel/panic; do mountpoint /proc/sys/$f; done; grep -x 10 /proc/sys/kernel/panic`,
		"/tmp is noexec":        `findmnt -no OPTIONS /tmp | grep noexec`,
		"it has a gateway":      `ip route | grep '^default via'`,
		"it has its address":    `ip -4 address | grep -F ` + host.IP.String() + `/`,
		"it has no runtime":     `! command -v containerd && ! command -v runc`,
		"sshd is strict":        `sshd -T | grep -x 'permitrootlogin no'; sshd -T | grep -x 'allowtcpforwarding no'`,
		"sudo asks":             `runuser -u ` + lab.User + ` -- sudo -n true 2>&1 | grep 'password is required'`,
	}
	boot := func() string {
		for what, script := range checks {
			if _, err := host.Exec(t.Context(), nil, "sh", "-ec", script); err != nil {
				t.Errorf("%s: %v", what, err)
			}
		}
		identity, err := host.Exec(t.Context(), nil, "cat", "/etc/machine-id", "/etc/ssh/ssh_host_ed25519_key.pub")
		provCheck(t, err)
		return identity
	}
	first := boot()
	provCheck(t, host.PowerOff(t.Context()))
	if _, err := host.Exec(t.Context(), nil, "true"); err == nil {
		t.Error("the host runs commands while it is off")
	}
	provCheck(t, host.PowerOn(t.Context()))
	if second := boot(); second != first {
		t.Errorf("a power cut changed the host's identity from %q to %q", first, second)
	}
	if after := shared(); after != before {
		t.Errorf("booting changed the shared kernel from %q to %q", before, after)
	}
	routes, err := exec.Command("ip", "route", "show", "default").CombinedOutput()
	if err != nil || len(routes) > 0 {
		t.Errorf("the lab has a route out: %s %v", routes, err)
	}
}

func provCheck(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func provFile(t *testing.T, name, spec string) *clusterfile.File {
	t.Helper()
	file, err := clusterfile.Parse(name, []byte("apiVersion: sealer.aliyun.com/v1alpha1\nkind: Cluster\nmetadata: {name: "+name+"}\nspec:\n  image: kubernetes:v1.34.3"+spec))
	provCheck(t, err)
	return file
}

func provLabHosts(t *testing.T, name string, count int) []*lab.Host {
	t.Helper()
	provCheck(t, lab.Require())
	t.Cleanup(func() { provCheck(t, lab.RemoveHosts(context.Background(), name)) })
	hosts, err := lab.NewHosts(t.Context(), name, count)
	provCheck(t, err)
	return hosts
}

// provContainers returns a provider, its home and its progress lines, with the file's cluster gone before and after the test.
func provContainers(t *testing.T, file *clusterfile.File) (*container.Provider, string, *strings.Builder) {
	t.Helper()
	provCheck(t, lab.Require())
	home, said := t.TempDir(), &strings.Builder{}
	provider, err := container.New(home, func(line string) { _, _ = io.WriteString(said, line+"\n") })
	provCheck(t, err)
	provCheck(t, provider.Destroy(t.Context(), file))
	t.Cleanup(func() { provCheck(t, provider.Destroy(context.Background(), file)) })
	return provider, home, said
}

func provEnsure(t *testing.T, provider providers.Provider, file *clusterfile.File, want ...string) []providers.Machine {
	t.Helper()
	machines, err := provider.Ensure(t.Context(), file)
	provCheck(t, err)
	var names []string
	for _, m := range machines {
		names = append(names, m.Name)
	}
	if !reflect.DeepEqual(names, want) {
		t.Fatalf("Ensure gave %q, want %q", names, want)
	}
	return machines
}

func provDocker(t *testing.T, args ...string) string {
	t.Helper()
	out, err := exec.Command("docker", args...).CombinedOutput()
	if err != nil {
		t.Fatalf("docker %q: %v\n%s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

// provNewKey writes a private key, encrypted if passphrase is not empty.
func provNewKey(t *testing.T, passphrase string) (path string, public gossh.PublicKey) {
	t.Helper()
	pub, key, err := ed25519.GenerateKey(nil)
	provCheck(t, err)
	block, err := gossh.MarshalPrivateKey(key, "")
	if passphrase != "" {
		block, err = gossh.MarshalPrivateKeyWithPassphrase(key, "", []byte(passphrase))
	}
	provCheck(t, err)
	path = filepath.Join(t.TempDir(), "key")
	provCheck(t, os.WriteFile(path, pem.EncodeToMemory(block), 0o600))
	public, err = gossh.NewPublicKey(pub)
	provCheck(t, err)
	return path, public
}

// provRun logs in with nothing but what the machine says, and runs a script as that user.
func provRun(t *testing.T, m providers.Machine, script string) string {
	t.Helper()
	config := &gossh.ClientConfig{User: m.SSH.User, HostKeyCallback: gossh.InsecureIgnoreHostKey()}
	if m.KnownHosts != "" {
		check, err := knownhosts.New(m.KnownHosts)
		provCheck(t, err)
		config.HostKeyCallback = check
	}
	config.Auth = []gossh.AuthMethod{gossh.Password(m.SSH.Passwd.Text + os.Getenv(m.SSH.Passwd.FromEnv))}
	if m.SSH.PK != "" {
		key, err := os.ReadFile(m.SSH.PK)
		provCheck(t, err)
		signer, err := gossh.ParsePrivateKey(key)
		provCheck(t, err)
		config.Auth = []gossh.AuthMethod{gossh.PublicKeys(signer)}
	}
	client, err := gossh.Dial("tcp", net.JoinHostPort(m.Address, strconv.Itoa(max(m.SSH.Port, 22))), config)
	provCheck(t, err)
	defer client.Close()
	session, err := client.NewSession()
	provCheck(t, err)
	out, err := session.CombinedOutput("set -e; " + script)
	if err != nil {
		t.Fatalf("%s: %s: %v\n%s", m.Name, script, err, out)
	}
	return strings.TrimSpace(string(out))
}

func provMachineID(t *testing.T, m providers.Machine) string {
	t.Helper()
	return provRun(t, m, "cat /etc/machine-id")
}

func provWant(t *testing.T, m providers.Machine, script, want string) {
	t.Helper()
	if got := provRun(t, m, script); got != want {
		t.Errorf("%s: %s printed %q, want %q", m.Name, script, got, want)
	}
}

// provWantLimits reads the limits from the kernel, under either cgroup version.
func provWantLimits(t *testing.T, m providers.Machine, cpus float64, memoryGiB int64) {
	t.Helper()
	provWant(t, m, "cd /sys/fs/cgroup; if [ -e cpu.max ]; then cut -d' ' -f1 cpu.max memory.max; else cat cpu/cpu.cfs_quota_us memory/memory.limit_in_bytes; fi",
		fmt.Sprintf("%.0f\n%d", cpus*100000, memoryGiB<<30))
}

func provLogin(m providers.Machine) ssh.Target {
	target := ssh.Target{Address: m.Address, SSH: m.SSH, KnownHosts: m.KnownHosts}
	if m.Via != nil {
		target.Via = new(provLogin(*m.Via))
	}
	return target
}
