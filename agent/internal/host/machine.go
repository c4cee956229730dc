// Package host measures and changes the machine that the agent runs on. Every
// change observes first, and records in the journal what it makes.
package host

import (
	"sync"

	"github.com/moby/sys/mountinfo"

	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/packaging/image"
)

// Machine is all that steps can reach. Local is the real one, and package hosttest has a fake.
type Machine struct {
	// Root reads files, and Files changes them.
	Root
	Files    Files
	Systemd  Systemd
	Runtime  Runtime
	Programs Programs
	Network  Network
	// IsDisk reports whether another file system is mounted at a path.
	IsDisk func(path string) bool
	// MountsAround lists the mounts in which a directory lies. Both are as the kernel names them.
	MountsAround func(dir string) []*mountinfo.Info
	// MayLowerOOMScore says whether processes may shield themselves from the OOM killer.
	MayLowerOOMScore bool
	// RunningDigest is that of RunningBinary.
	RunningDigest func() (image.Digest, error)
}

// Local is the machine that this process runs on.
var Local = Machine{
	Files: FilesBelow(""), Systemd: systemBus{}, Runtime: containerd{}, Programs: localPrograms, Network: network{},
	IsDisk: isDisk, MountsAround: mountsAround, MayLowerOOMScore: mayLowerOOMScore(),
	RunningDigest: sync.OnceValues(func() (image.Digest, error) { return Root("").Digest(RunningBinary) }),
}

// Host changes a machine, and keeps the journal of what it has made there. It is for one goroutine at a time.
type Host struct {
	Machine
	Journal *journal.Journal
	// Permit is asked before each change, named by a phrase such as "write /etc/x", and perhaps with a cause. Its error stops the change.
	Permit  func(act string, cause ...string) error
	digests map[string]knownDigest
}

// New returns a Host that records in j, and permits every change.
func New(m Machine, j *journal.Journal) *Host {
	return &Host{Machine: m, Journal: j, Permit: func(string, ...string) error { return nil }, digests: map[string]knownDigest{}}
}
