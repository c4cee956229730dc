package hosttest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/packaging/units"
)

type programs struct{ m *Machine }

func (p programs) all() host.Programs {
	return host.Programs{LookPath: p.LookPath, Run: p.Run, Kubeadm: p.Kubeadm, Script: p.Script, Start: p.Start}
}

func (p programs) LookPath(program string) (string, error) {
	for _, dir := range []string{"/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin"} {
		path := filepath.Join(dir, program)
		if p.m.Exists(path) {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s: %w", program, fs.ErrNotExist)
}

func (p programs) Run(_ context.Context, program string, args ...string) (string, error) {
	m, name := p.m, filepath.Base(program)
	switch name {
	case "journalctl":
		return "the log of " + args[1], nil
	case "tail":
		return m.Text(args[0]), nil
	case "getent":
		return m.getent(args[0], args[1])
	case "sync":
		return "", nil
	case "busctl", "systemd-inhibit":
		return m.askLogind(name)
	case "ctr":
		return "", m.ctr(withoutCtrFlags(args))
	}
	return "", m.change(name+" "+strings.Join(args, " "), func() error {
		switch name {
		case "modprobe":
			m.modprobe(args[0])
			return nil
		case "useradd", "groupadd", "userdel", "groupdel":
			return m.changeAccount(name, args)
		case "systemctl":
			m.systemctl(args[0])
			return nil
		case "cp":
			return os.CopyFS(m.Path(args[len(args)-1]), os.DirFS(m.Path(args[len(args)-2])))
		case "systemd-run":
			m.Units[args[slices.Index(args, "--unit")+1]] = Unit{}
			return nil
		}
		return fmt.Errorf("the fake machine has no %s", program)
	})
}

func (m *Machine) modprobe(module string) {
	m.check(os.MkdirAll(m.Path("/sys/module/"+module), 0o755))
	if module == "br_netfilter" {
		m.Put("/proc/sys/net/bridge/bridge-nf-call-iptables", "1\n")
	}
}

func (p programs) Script(_ context.Context, name, _, _ string, _ map[string]string) error {
	return p.m.change("run "+name, func() error { return nil })
}

// Start runs only etcd.
func (p programs) Start(_ context.Context, _ string, args ...string) (io.Reader, func() error, error) {
	var log string
	err := p.m.change("run etcd once", func() (err error) {
		log, err = p.m.runEtcd(withoutCtrFlags(args))
		return err
	})
	return strings.NewReader(log), func() error { return errors.New("exit status 137") }, err
}

// withoutCtrFlags drops --address and --namespace.
func withoutCtrFlags(args []string) []string { return args[4:] }

func (m *Machine) ctr(args []string) error {
	m.Cluster.Look()
	if !m.runs(units.Containerd) {
		return errNoContainerd
	}
	verb, last := strings.Join(args[:2], " "), args[len(args)-1]
	// No container outlives its run here, and an empty mount point holds no image.
	if verb == "tasks delete" || verb == "containers delete" || (verb == "images unmount" && m.Vacant(last)) {
		return errors.New("not found")
	}
	return m.change("ctr "+verb, func() error {
		switch verb {
		case "images pull":
			return m.pull(last)
		case "images tag":
			m.Images[last] = m.Images[args[len(args)-2]]
			return nil
		case "images mount":
			m.Put(last+"/usr/sbin/xtables-nft-multi", "a program")
			return m.requireImage(args[len(args)-2])
		case "images unmount":
			m.Delete(last + "/usr")
			return nil
		case "run --rm":
			return m.restoreSnapshot(args)
		}
		return fmt.Errorf("the fake ctr has no %q", verb)
	})
}

func (m *Machine) requireImage(reference string) error {
	if m.Images[reference] == "" {
		return fmt.Errorf("image %q: not found", reference)
	}
	return nil
}

// mountedAt gives the host's path that `ctr run` mounts at a path of the container.
func mountedAt(args []string, inside string) string {
	for _, arg := range args {
		mount, _, found := strings.Cut(arg, ",dst="+inside+",")
		if found {
			return strings.TrimPrefix(mount, "type=bind,src=")
		}
	}
	return "/not-mounted"
}
