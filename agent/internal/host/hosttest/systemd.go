package hosttest

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/packaging/units"
)

const (
	unitDir  = "/etc/systemd/system/"
	wantsDir = unitDir + "multi-user.target.wants/"
)

// Unit is a service that runs.
type Unit struct {
	Started time.Time
	// read holds the files that it read as it started, by path.
	read map[string]string
}

// readAtStart lists the files, beyond its unit and its program, that a service reads only once.
var readAtStart = map[string][]string{
	units.Containerd.Name: {"/etc/containerd/config.toml", "/var/lib/sealer/containerd.env"},
	units.Kubelet.Name: {
		"/etc/kubernetes/kubelet.conf", "/var/lib/kubelet/config.yaml", "/var/lib/kubelet/kubeadm-flags.env",
		"/var/lib/kubelet/pki/kubelet-client-current.pem",
	},
}

var (
	execStart  = regexp.MustCompile(`(?m)^ExecStart=(\S+)`)
	mountGuard = regexp.MustCompile(`(?m)^ExecStartPre=\S+/mountpoint "(.+)"$`)
)

// Outdated lists the files that have changed since the service that reads them started.
func (m *Machine) Outdated() (paths []string) {
	for _, unit := range m.Units {
		for path, content := range unit.read {
			if m.Text(path) != content {
				paths = append(paths, path)
			}
		}
	}
	slices.Sort(paths)
	return paths
}

func (m *Machine) runs(unit units.Unit) bool {
	_, started := m.Units[unit.Name]
	return started && m.Crashing != unit.Name
}

func (m *Machine) start(unit string) error {
	program := execStart.FindStringSubmatch(m.Text(unitDir + unit))
	if program == nil {
		return fmt.Errorf("unit %s not found", unit)
	}
	for _, dropIn := range m.List(unitDir + unit + ".d") {
		for _, guard := range mountGuard.FindAllStringSubmatch(m.Text(dropIn), -1) {
			if !slices.Contains(m.Disks, guard[1]) {
				return fmt.Errorf("%s does not start without a disk at %s", unit, guard[1])
			}
		}
	}
	read := map[string]string{}
	for _, path := range append([]string{unitDir + unit, program[1]}, readAtStart[unit]...) {
		if !m.Exists(path) {
			return fmt.Errorf("%s does not start without %s", unit, path)
		}
		read[path] = m.Text(path)
	}
	m.Units[unit] = Unit{Started: time.Now(), read: read}
	m.Cluster.Started(unit)
	return nil
}

// PowerOff ends every service and pod.
func (m *Machine) PowerOff() {
	clear(m.Units)
	clear(m.Pods)
	m.endBoot()
}

// StartEnabled starts the enabled units that can start, as systemd does at boot, and later for those that have failed.
func (m *Machine) StartEnabled() {
	for _, link := range m.List(wantsDir) {
		unit := filepath.Base(link)
		if m.Units[unit].Started.IsZero() {
			_ = m.start(unit) // it stays down
		}
	}
	m.runNodeServices()
}

type systemd struct{ m *Machine }

func (s systemd) State(_ context.Context, unit string) (host.UnitState, error) {
	defer s.m.observe()()
	_, active := s.m.Units[unit]
	return host.UnitState{Known: active || s.m.Exists(unitDir+unit), Active: active, Enabled: s.m.Exists(wantsDir + unit)}, nil
}

func (s systemd) Process(_ context.Context, service string) (host.Process, error) {
	defer s.m.observe()()
	unit, started := s.m.Units[service]
	crashes := s.m.Crashing == service
	return host.Process{
		Runs:          started && !crashes,
		AwaitsRestart: started && crashes,
		Started:       unit.Started,
		Age:           time.Since(unit.Started),
	}, nil
}

func (s systemd) Start(ctx context.Context, unit string) error {
	state, _ := s.State(ctx, unit)
	if state.Active {
		return nil
	}
	return s.Restart(ctx, unit)
}

func (s systemd) Restart(_ context.Context, unit string) error {
	return s.m.change("restart "+unit, func() error { return s.m.start(unit) })
}

func (s systemd) Stop(_ context.Context, unit string) error {
	return s.m.change("stop "+unit, func() error {
		delete(s.m.Units, unit)
		return nil
	})
}

func (s systemd) Enable(_ context.Context, unit string) error {
	return s.m.change("enable "+unit, func() error { return host.FilesBelow(s.m.Root).Symlink(unitDir+unit, wantsDir+unit) })
}

func (s systemd) Reload(context.Context) error {
	return s.m.change("reload systemd", func() error { return nil })
}

func (s systemd) Version(context.Context) (int, error) { return cmp.Or(s.m.SystemdVersion, 252), nil }
