package host

import (
	"fmt"
	"os"
	"strings"
)

// Module is a kernel module that Kubernetes needs.
type Module struct {
	Name string
	// sign exists once the module is in the kernel, even when it is built in.
	sign string
}

// Modules lists them.
var Modules = []Module{
	{"overlay", "/sys/module/overlay"},
	{"br_netfilter", "/proc/sys/net/bridge/bridge-nf-call-iptables"},
}

// IPVS is needed only by kube-proxy's ipvs mode. The kernel loads it, and its schedulers, when kube-proxy first asks.
var IPVS = Module{"ip_vs", "/proc/net/ip_vs"}

// Present reports whether the running kernel has the module.
func (m Module) Present() bool { return Exists(m.sign) }

// EnableSysctl sets a sysctl to 1, unless it is.
func (h *Host) EnableSysctl(name string) error {
	path := "/proc/sys/" + strings.ReplaceAll(name, ".", "/")
	value, err := os.ReadFile(path)
	if err == nil && strings.TrimSpace(string(value)) != "1" {
		if err := h.Permit("set " + name + ", as it has another value"); err != nil {
			return err
		}
		err = os.WriteFile(path, []byte("1\n"), 0o644)
	}
	if err != nil {
		return fmt.Errorf("set %s: %w", name, err)
	}
	return nil
}
