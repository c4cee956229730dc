package coordinator

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/hashicorp/raft"

	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/internal/record"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
)

// entry is one record of the raft log.
type entry struct {
	Change fsm.Stored `json:"change"`
	attachments
}

// attachments are the event and the keys that come with a change.
type attachments struct {
	Event            plan.Event        `json:"event,omitzero"`
	BootstrapSecrets *bootstrapSecrets `json:"charter,omitempty"`
	Kubernetes       *pki.Kubernetes   `json:"kubernetes,omitempty"`
	// KeepSpec has a spec that the change replaces kept as a past one. The first release's entries lack it, and so replay as they did.
	KeepSpec bool `json:"keepSpec,omitempty"`
}

// contents is all that the log amounts to, and so also a snapshot. It is never changed in place.
type contents struct {
	State            fsm.State         `json:"state"`
	History          plan.History      `json:"history,omitempty"`
	BootstrapSecrets *bootstrapSecrets `json:"charter,omitempty"`
	Kubernetes       *pki.Kubernetes   `json:"kubernetes,omitempty"`
	// PastSpecs serve `get --generation`.
	PastSpecs pastSpecs `json:"pastSpecs,omitempty"`
	// index is as in a checkpoint.
	index uint64
}

func (c contents) memberList() pki.MemberList {
	return pki.NewMemberList(c.State.Stamp, c.State.Spec.Hosts)
}

// machine is the replicated state machine.
type machine struct {
	mu       sync.Mutex
	contents contents
	changed  chan struct{}
	// members is the member list of contents.
	members *pki.Directory
	// changedFor is by agent ID, so that a change wakes only the hosts that it concerns.
	changedFor map[string]chan struct{}
}

func newMachine() *machine {
	return &machine{changed: make(chan struct{}), members: pki.NewDirectory(pki.MemberList{}), changedFor: map[string]chan struct{}{}}
}

// watch returns the contents, and a channel that closes when they are outdated.
func (m *machine) watch() (contents, <-chan struct{}) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.contents, m.changed
}

func (m *machine) current() contents {
	c, _ := m.watch()
	return c
}

func (m *machine) state() fsm.State { return m.current().State }

// watchFor is watch with the member list. Its channel closes when that, or one host's plan, is outdated.
func (m *machine) watchFor(id string) (contents, *pki.Directory, <-chan struct{}) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.changedFor[id] == nil {
		m.changedFor[id] = make(chan struct{})
	}
	return m.contents, m.members, m.changedFor[id]
}

func (m *machine) directory() (*bootstrapSecrets, *pki.Directory) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.contents.BootstrapSecrets, m.members
}

// replace installs contents that may differ in any way.
func (m *machine) replace(c contents) {
	m.install(c, pki.NewDirectory(c.memberList()), func(string) bool { return true })
}

// install wakes all who watch the contents, and those hosts for which they have news.
func (m *machine) install(c contents, members *pki.Directory, hasNews func(id string) bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.contents, m.members = c, members
	close(m.changed)
	m.changed = make(chan struct{})
	for id, changed := range m.changedFor {
		if hasNews(id) {
			close(changed)
			delete(m.changedFor, id)
		}
	}
}

// Apply returns the error of a refused change, whose keys are dropped with it.
func (m *machine) Apply(log *raft.Log) any {
	e, err := record.Unmarshal[entry](log.Data)
	if err != nil {
		// Skipping an entry would let this member's state drift from the others'.
		panic(fmt.Sprintf("entry %d of the raft log: %v", log.Index, err))
	}
	next := m.current()
	before := next.State
	if next.State, err = next.State.Apply(e.Change.Change); err != nil {
		return err
	}
	next.index = log.Index
	if e.KeepSpec && next.State.Stamp.Generation != before.Stamp.Generation {
		next.PastSpecs = next.PastSpecs.with(before, e.Event)
	}
	if e.Event.Text != "" {
		next.History = next.History.With(e.Event)
	}
	next.BootstrapSecrets = cmp.Or(e.BootstrapSecrets, next.BootstrapSecrets)
	next.Kubernetes = cmp.Or(e.Kubernetes, next.Kubernetes)
	_, members := m.directory()
	switch e.Change.Change.(type) {
	case fsm.Bootstrap:
		m.replace(next)
	case fsm.BeginRotation, fsm.AdvanceRotation, fsm.RetireKeys, fsm.CancelRotation:
		// Every agent gets a member list, and with it the keys.
		m.replace(next.followingTrust())
	case fsm.SetSpec, fsm.DropHost:
		nextMembers := members.Next(next.memberList())
		m.install(next, nextMembers, func(id string) bool { return nextMembers.HasNewsFor(id, members.Stamp()) })
	case fsm.SetPlans:
		m.install(next, members, func(id string) bool { return next.State.Plans[id].Stamp == next.State.Stamp })
	default:
		m.install(next, members, func(string) bool { return false })
	}
	return nil
}

func (m *machine) Snapshot() (raft.FSMSnapshot, error) { return m.current(), nil }

func (m *machine) Restore(snapshot io.ReadCloser) error {
	data, err := io.ReadAll(snapshot)
	if err != nil {
		return err
	}
	restored, err := record.Unmarshal[contents](data)
	if err != nil {
		return fmt.Errorf("read the raft snapshot: %w", err)
	}
	m.replace(restored)
	return nil
}

func (c contents) Persist(sink raft.SnapshotSink) error {
	data, err := record.Marshal(c)
	if err == nil {
		_, err = sink.Write(data)
	}
	if err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

func (contents) Release() {}
