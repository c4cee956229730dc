package host

import (
	"errors"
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

// Loaded reports whether the running kernel has a module.
func (r Root) Loaded(m Module) bool { return r.Exists(m.sign) }

// EnableSysctl sets a sysctl to 1, unless it is.
func (h *Host) EnableSysctl(name string) error {
	path := "/proc/sys/" + strings.ReplaceAll(name, ".", "/")
	value, err := h.ReadFile(path)
	if err == nil && strings.TrimSpace(string(value)) != "1" {
		if err := h.Permit("set "+name, "it has another value"); err != nil {
			return err
		}
		err = h.writeSysctl(path)
	}
	if err != nil {
		return fmt.Errorf("set %s: %w", name, err)
	}
	return nil
}

func (h *Host) writeSysctl(path string) error {
	file, err := h.Files.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteString("1\n")
	return errors.Join(err, file.Close())
}
