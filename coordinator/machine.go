package coordinator

import (
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/hashicorp/raft"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/pki"
	"github.com/sealer-seed/sealer/transport/record"
)

// entry is one record of the raft log: a change, and the keys that come with it.
type entry struct {
	Change     plan.Change     `json:"change"`
	Charter    *charter        `json:"charter,omitempty"`
	Kubernetes *pki.Kubernetes `json:"kubernetes,omitempty"`
}

// contents is all that the log amounts to, and so also a snapshot. It is never changed in place.
type contents struct {
	State      plan.State      `json:"state"`
	Charter    *charter        `json:"charter,omitempty"`
	Kubernetes *pki.Kubernetes `json:"kubernetes,omitempty"`
}

// machine is the replicated state machine.
type machine struct {
	mu       sync.Mutex
	contents contents
	changed  chan struct{}
}

func newMachine() *machine { return &machine{changed: make(chan struct{})} }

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

func (m *machine) state() plan.State { return m.current().State }

func (m *machine) replace(c contents) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.contents = c
	close(m.changed)
	m.changed = make(chan struct{})
}

// Apply returns the error of a refused change, whose keys are dropped with it.
func (m *machine) Apply(log *raft.Log) any {
	e, err := record.Unmarshal[entry](log.Data)
	if err != nil {
		// Skipping an entry would let this member's state drift from the others'.
		panic(fmt.Sprintf("entry %d of the raft log: %v", log.Index, err))
	}
	next := m.current()
	if next.State, err = next.State.Apply(e.Change); err != nil {
		return err
	}
	if e.Charter != nil {
		next.Charter = e.Charter
	}
	if e.Kubernetes != nil {
		next.Kubernetes = e.Kubernetes
	}
	m.replace(next)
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
