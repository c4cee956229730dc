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

// sysctlPath takes a name with dots, or with slashes if a part of it has a dot.
func sysctlPath(name string) string {
	if !strings.Contains(name, "/") {
		name = strings.ReplaceAll(name, ".", "/")
	}
	return "/proc/sys/" + name
}

// Sysctl gives a sysctl's value, or nothing if there is none.
func (r Root) Sysctl(name string) string {
	value, _ := r.ReadFile(sysctlPath(name))
	return strings.TrimSpace(string(value))
}

// EnableSysctl sets a sysctl to 1, unless it is.
func (h *Host) EnableSysctl(name string) error { return h.SetSysctl(name, "1") }

// SetSysctl gives a sysctl a value, unless it has that.
func (h *Host) SetSysctl(name, value string) error {
	present, err := h.ReadFile(sysctlPath(name))
	if err == nil && strings.TrimSpace(string(present)) != value {
		if err := h.Permit("set "+name, "it has another value"); err != nil {
			return err
		}
		err = h.writeSysctl(sysctlPath(name), value)
	}
	if err != nil {
		return fmt.Errorf("set %s: %w", name, err)
	}
	return nil
}

func (h *Host) writeSysctl(path, value string) error {
	file, err := h.Files.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteString(value + "\n")
	return errors.Join(err, file.Close())
}
