package coordinator

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/transport/api"
)

func TestSnapshotIsRestoredAndShipped(t *testing.T) {
	t.Parallel()
	head, later := bootstrap(t, 1)[0], newHost(t, plan.Master)
	commitSpec(t, installSpec(head), head)
	before := head.machine.current()

	settings := head.raft.ReloadableConfig()
	settings.TrailingLogs = 0
	must(t, head.raft.ReloadConfig(settings))
	must(t, head.raft.Snapshot().Error())
	if first, err := head.store.FirstIndex(); err != nil || first != 0 {
		t.Fatalf("the log still starts at %d (%v), so the snapshot is not needed", first, err)
	}
	head.stop()
	head.start(t)
	if !bytes.Equal(api.Encode(head.machine.current()), api.Encode(before)) {
		t.Fatal("the restored contents differ")
	}

	head.leadAlone(t)
	commitSpec(t, installSpec(head, later), head)
	later.enrolThrough(t, head)
	later.report(t, head, plan.Report{})
	eventually(t, "the later master catches up", func() bool { return later.Generation() == 2 })
	if shipped := later.machine.current(); !bytes.Equal(api.Encode(shipped.Kubernetes), api.Encode(before.Kubernetes)) ||
		shipped.BootstrapSecrets.CA != before.BootstrapSecrets.CA {
		t.Error("the later master has other keys")
	}
	if votes, member := head.raftMembers()[later.entry.ID]; votes || !member {
		t.Errorf("before it says that it has caught up: member %t, votes %t", member, votes)
	}
	later.report(t, head, plan.Report{LogGeneration: later.Generation()})
	eventually(t, "the later master votes", func() bool { return later.raftMembers()[later.entry.ID] })
}

func TestNewerFormatIsRefused(t *testing.T) {
	for _, c := range []struct{ name, record, want string }{
		{"a newer version", `{"format":2,"data":{}}`, "format 2"},
		{"an unknown field", `{"format":1,"data":{"novelty":true}}`, "novelty"},
	} {
		t.Run(c.name, func(t *testing.T) {
			m := newMachine()
			m.replace(contents{State: fsm.State{Stamp: plan.Stamp{ClusterID: "kept"}}})
			if err := m.Restore(io.NopCloser(strings.NewReader(c.record))); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("as a snapshot it gave %v", err)
			}
			if m.state().Stamp.ClusterID != "kept" {
				t.Error("a refused snapshot replaced the state")
			}
			defer func() {
				if reason := fmt.Sprint(recover()); !strings.Contains(reason, "entry 9") || !strings.Contains(reason, c.want) {
					t.Errorf("as an entry it must stop the member, and gave %s", reason)
				}
			}()
			m.Apply(&raft.Log{Index: 9, Data: []byte(c.record)})
		})
	}
}
