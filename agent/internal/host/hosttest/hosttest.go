// Package hosttest is a fake machine on which the real steps run. Its files are real, in a temporary directory.
// Its systemd, containerd, kubelet, kubeadm and node services are models, which start no process and open no socket.
package hosttest

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/moby/sys/mountinfo"

	"github.com/sealer-seed/sealer/agent/internal/firewall"
	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/packaging/image"
)

// Machine is the fake. A test may read and set its fields while no step runs.
type Machine struct {
	host.Root
	NodeName string
	// Units is by name, and Pods by namespace/name.
	Units map[string]Unit
	Pods  map[string]Pod
	// Images gives the ID of each image that containerd has, and Registry of each that it can pull.
	Images, Registry map[string]string
	// Disks lists mount points, and Tables the tables of nftables.
	Disks, Tables []string
	// Owners has those of the files that are not root's, by path.
	Owners map[string]journal.Owner
	Faults
	Cluster Cluster
	// Changes lists all that was done to the machine, such as "restart kubelet.service".
	Changes []string

	// sources gives, for the content of each file that kubeadm has written, the configuration that it was last made from.
	sources map[string]string

	tb testing.TB
	mu sync.Mutex
	// killAt counts down the instants, one before and one after each change, until the agent is killed.
	killAt int
	killed bool
}

// Faults are the ways in which the machine can be out of order.
type Faults struct {
	// KeepsOldPods has the kubelet leave a static pod whose manifest has changed, as one does that is restarted just then.
	KeepsOldPods bool
	// Crashing names a unit or a static pod that exits at each start.
	Crashing string
	// SystemdVersion is that of Debian 12 if it is zero.
	SystemdVersion int
	// Failing starts the changes that fail, such as "kubeadm init phase certs".
	Failing string
	// Refusing is a URL that answers 401.
	Refusing string
	// NoQuorum means that this host's etcd member reaches no other.
	NoQuorum bool
	// OtherVoterDown means that etcd has its quorum, and cannot spare this host's member.
	OtherVoterDown bool
	Logind         Logind
	// PodTrafficError is what the probe of the pod network finds, and Block the rule that causes it.
	PodTrafficError error
	Block           *firewall.Block
}

// stock is the part of a fresh Debian host that steps touch. It has no iptables, and has loaded no module.
var stock = map[string]string{
	"/etc/hosts":                    "127.0.0.1 localhost\n",
	"/etc/resolv.conf":              "nameserver 192.0.2.53\n",
	"/proc/sys/net/ipv4/ip_forward": "0\n",
	"/usr/bin/mountpoint":           "a program",
	host.RunningBinary:              "the agent",

	"/etc/modules-load.d/": "", "/etc/sysctl.d/": "", "/etc/systemd/system/multi-user.target.wants/": "", "/opt/": "", "/run/": "",
	"/usr/libexec/": "", "/usr/local/bin/": "", "/usr/local/lib/": "", "/usr/local/sbin/": "", "/var/lib/": "", "/var/log/": "",
}

// New makes a machine on which nothing is installed.
func New(tb testing.TB, nodeName string) *Machine {
	m := &Machine{
		tb: tb, NodeName: nodeName, sources: map[string]string{}, Owners: map[string]journal.Owner{},
		Units: map[string]Unit{}, Pods: map[string]Pod{}, Images: map[string]string{}, Registry: map[string]string{},
	}
	m.Cluster = alone{m}
	m.makeRoot()
	for path, content := range stock {
		if strings.HasSuffix(path, "/") {
			m.check(os.MkdirAll(m.Path(path), 0o755))
		} else {
			m.Put(path, content)
		}
	}
	return m
}

// makeRoot uses memory, since steps wait for the disk after each write.
func (m *Machine) makeRoot() {
	root, err := os.MkdirTemp("/dev/shm", "hosttest-")
	m.check(err)
	m.Root = host.Root(root)
	m.tb.Cleanup(m.Discard)
}

// Discard frees the machine's files before the test ends.
func (m *Machine) Discard() { m.Delete("") }

// Clone makes a machine in the same state, alone and with no Changes.
func (m *Machine) Clone() *Machine {
	clone := &Machine{
		tb: m.tb, NodeName: m.NodeName, Faults: m.Faults, Disks: slices.Clone(m.Disks), Tables: slices.Clone(m.Tables),
		Units: maps.Clone(m.Units), Pods: maps.Clone(m.Pods), Images: maps.Clone(m.Images), Registry: maps.Clone(m.Registry),
		sources: maps.Clone(m.sources), Owners: maps.Clone(m.Owners),
	}
	clone.Cluster = alone{clone}
	clone.makeRoot()
	m.Walk(func(path string, mode fs.FileMode) {
		switch {
		case mode.IsDir():
			m.check(os.Mkdir(clone.Path(path), mode.Perm()))
		case mode&fs.ModeSymlink != 0:
			m.check(os.Symlink(clone.Path(m.LinkTarget(path)), clone.Path(path)))
		default:
			m.check(os.WriteFile(clone.Path(path), []byte(m.Text(path)), mode))
		}
	})
	return clone
}

// Machine is what the agent sees.
func (m *Machine) Machine() host.Machine {
	return host.Machine{
		Root: m.Root, Files: files{m}, Systemd: systemd{m}, Runtime: containerd{m}, Programs: programs{m}.all(), Network: network{m},
		IsDisk:           func(path string) bool { return slices.Contains(m.Disks, path) },
		MountsAround:     m.mountsAround,
		MayLowerOOMScore: true,
		RunningDigest:    func() (image.Digest, error) { return m.Digest(host.RunningBinary) },
	}
}

func (m *Machine) mountsAround(dir string) (mounts []*mountinfo.Info) {
	for i, disk := range m.Disks {
		point := m.Path(disk)
		if strings.HasPrefix(dir+"/", point+"/") {
			mounts = append(mounts, &mountinfo.Info{Mountpoint: point, Root: "/", Minor: i + 1})
		}
	}
	return mounts
}

// Put writes a file as another program would.
func (m *Machine) Put(path, content string) { m.put(path, content, 0o644) }

func (m *Machine) put(path, content string, mode fs.FileMode) {
	m.check(os.MkdirAll(filepath.Dir(m.Path(path)), 0o755))
	m.check(os.WriteFile(m.Path(path), []byte(content), mode))
}

// Delete removes a file or a tree as another program would.
func (m *Machine) Delete(path string) {
	m.disown(path)
	m.check(os.RemoveAll(m.Path(path)))
}

// Text is a file's content, or nothing if it cannot be read.
func (m *Machine) Text(path string) string {
	content, _ := m.ReadFile(path)
	return string(content)
}

// Walk visits every file, link and directory, in lexical order.
func (m *Machine) Walk(visit func(path string, mode fs.FileMode)) {
	m.check(filepath.Walk(string(m.Root), func(opened string, info fs.FileInfo, err error) error {
		path := strings.TrimPrefix(opened, string(m.Root))
		if err == nil && path != "" {
			visit(path, info.Mode())
		}
		return err
	}))
}

// Kill runs an agent, and ends it at its nth instant: 1 is before its first change, 2 after that, and so on.
// It reports whether the agent got that far.
func (m *Machine) Kill(nth int, agent func()) (killed bool) {
	m.killAt = nth
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		agent()
	}()
	<-ended
	killed, m.killAt, m.killed = m.killed, 0, false
	return killed
}

// change is the way of every change that the agent makes.
func (m *Machine) change(what string, do func() error) error {
	return m.Cluster.Change(what, func() error { return m.carryOut(what, do) })
}

func (m *Machine) carryOut(what string, do func() error) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.dieIfDue()
	m.Changes = append(m.Changes, what)
	if m.Failing != "" && strings.HasPrefix(what, m.Failing) {
		return fmt.Errorf("%s: input/output error", what)
	}
	err := do()
	m.runNodeServices()
	m.dieIfDue()
	return err
}

// dieIfDue ends the calling goroutine. Its deferred calls, and the agent's other goroutines, end at their next change.
func (m *Machine) dieIfDue() {
	m.killAt--
	if m.killAt == 0 || m.killed {
		m.killed = true
		runtime.Goexit()
	}
}

// observe lets the kubelet catch up, and keeps the machine as it is until done is called.
func (m *Machine) observe() (done func()) {
	m.Cluster.Look()
	m.mu.Lock()
	m.RunKubelet()
	return m.mu.Unlock
}

func (m *Machine) check(err error) {
	m.tb.Helper()
	if err != nil {
		m.tb.Fatalf("the fake machine: %v", err)
	}
}
