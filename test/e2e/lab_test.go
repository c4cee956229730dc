//go:build e2e

package e2e

import (
	"context"
	"os"
	"os/exec"
	"testing"

	"github.com/sealer-seed/sealer/test/lab"
)

func TestLabHostIsFitForKubernetes(t *testing.T) {
	shared := func() (values string) {
		for _, name := range []string{"vm/overcommit_memory", "kernel/panic", "fs/nr_open", "fs/file-max"} {
			value, err := os.ReadFile("/proc/sys/" + name)
			check(t, err)
			values += string(value)
		}
		return values
	}
	before := shared()
	host := labHosts(t, "prov-host", 1)[0]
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
		check(t, err)
		return identity
	}
	first := boot()
	// A power cut must also end a container that runc has left frozen.
	sh(t, host, `group=/sys/fs/cgroup/freezer/pod; [ -d /sys/fs/cgroup/freezer ] || exit 0
mkdir $group; sleep 999 >/dev/null 2>&1 & echo $! >$group/cgroup.procs; echo FROZEN >$group/freezer.state`)
	check(t, host.PowerOff(t.Context()))
	if _, err := host.Exec(t.Context(), nil, "true"); err == nil {
		t.Error("the host runs commands while it is off")
	}
	check(t, host.PowerOn(t.Context()))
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

func labHosts(t *testing.T, name string, count int) []*lab.Host {
	t.Helper()
	t.Cleanup(func() { check(t, lab.RemoveHosts(context.Background(), name)) })
	hosts, err := lab.NewHosts(t.Context(), name, count)
	check(t, err)
	return hosts
}
