package steps

import (
	"strings"
	"testing"
)

// The lines are from etcd 3.7.0, started on data that was damaged in these ways. That of a log that went back is from its source.
func TestEtcdsLogTellsDamagedDataFromOtherFaults(t *testing.T) {
	const opening = "\ngo.etcd.io/etcd/server/v3/storage/backend.newBackend({{0x1065c41c9440, 0x12}"
	for name, test := range map[string]struct{ log, damage string }{
		"a zeroed database":    {"panic: failed to open database" + opening, "panic: failed to open database"},
		"an empty database":    {`{"level":"panic","msg":"failed to recover v3 backend from snapshot"}`, "failed to recover v3 backend from snapshot"},
		"a database cut short": {"fatal error: fault\ngo.etcd.io/bbolt.(*Tx).page(0x22e25d4380a0?)", "fatal error: fault"},
		"a zeroed log": {
			"panic: runtime error: invalid memory address or nil pointer dereference\ngo.etcd.io/etcd/server/v3/etcdserver.bootstrap({{0x1154fb1, 0x7}",
			"panic: runtime error: invalid memory address or nil pointer dereference",
		},
		"a changed log": {`{"level":"fatal","msg":"discovery failed","error":"walpb: crc mismatch: expected: 621e0fd2"}`, "walpb: crc mismatch"},
		"a log that went back in time": {
			"panic: tocommit(107) is out of range [lastIndex(84)]. Was the raft log corrupted, truncated, or lost?\ngo.etcd.io/raft/v3.(*raftLog).commitTo(0xc0001b6000, 0x6b)",
			"Was the raft log corrupted, truncated, or lost?",
		},
		"a full disk":       {`{"error":"write /var/lib/etcd/member/snap/db: no space left on device"}` + "\npanic: failed to open database" + opening, ""},
		"an unknown flag":   {"flag provided but not defined: -quota", ""},
		"a panic elsewhere": {"panic: close of closed channel\ngoogle.golang.org/grpc.(*Server).Serve", ""},
	} {
		const prefix = "2030-01-01T00:00:00.1Z stderr F "
		if got := damageIn(prefix + strings.ReplaceAll(test.log, "\n", "\n"+prefix)); got != test.damage {
			t.Errorf("%s: got %q, want %q", name, got, test.damage)
		}
	}
}
