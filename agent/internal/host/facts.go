package host

import (
	"net/netip"
	"strings"

	"golang.org/x/sys/unix"
)

// InContainer reports whether this host shares its kernel. systemd leaves the file when it finds so.
func InContainer() bool { return Local.Exists("/run/systemd/container") }

func mayLowerOOMScore() bool {
	held, err := unix.PrctlRetInt(unix.PR_CAPBSET_READ, unix.CAP_SYS_RESOURCE, 0, 0, 0)
	return err == nil && held == 1
}

// Resolver is a resolv.conf.
type Resolver struct {
	Path        string
	Nameservers []netip.Addr
}

// PodResolver finds a resolv.conf that works from inside a pod, where a loopback
// address would be CoreDNS itself. With systemd-resolved, that is its list of upstreams.
func (r Root) PodResolver() (Resolver, bool) {
	for _, path := range []string{"/etc/resolv.conf", "/run/systemd/resolve/resolv.conf", "/run/NetworkManager/no-stub-resolv.conf"} {
		if all, remote := r.Nameservers(path); len(remote) > 0 && len(remote) == len(all) {
			return Resolver{Path: path, Nameservers: remote}, true
		}
	}
	_, remote := r.Nameservers("/etc/resolv.conf")
	return Resolver{Nameservers: remote}, false
}

// Nameservers lists those of a resolv.conf, and those among them that are not loopback.
func (r Root) Nameservers(path string) (all, remote []netip.Addr) {
	text, _ := r.ReadFile(path) // one that cannot be read names none
	for line := range strings.Lines(string(text)) {
		fields := strings.Fields(line)
		if len(fields) < 2 || fields[0] != "nameserver" {
			continue
		}
		if addr, err := netip.ParseAddr(fields[1]); err == nil {
			all = append(all, addr)
			if !addr.IsLoopback() && !addr.IsUnspecified() {
				remote = append(remote, addr)
			}
		}
	}
	return all, remote
}
