package seeding

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/clusterfile"
	"github.com/sealer-seed/sealer/transport/api"
	"github.com/sealer-seed/sealer/transport/pki"
	"github.com/sealer-seed/sealer/transport/ssh"
)

// A provider finds only workers once the masters' machines are gone, which is when the last archive matters most.
func TestABackupWithNoMasterFailsAndKeepsTheLastOne(t *testing.T) {
	// It has no address, so the probe leaves what it said before.
	worker := &target{
		dialer:   ssh.NewDialer(ssh.Options{}),
		presence: api.Presence{ClusterID: "id", ClusterName: "demo", Roster: pki.Roster{ClusterID: "id"}},
	}
	worker.Role = plan.Worker
	s := &Session{Config: Config{File: &clusterfile.File{Name: "demo"}}, targets: []*target{worker}, lenient: true}

	path := filepath.Join(t.TempDir(), "backup.tar")
	if err := os.WriteFile(path, []byte("the last one"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := s.saveBackup(t.Context(), path); !errors.Is(err, errNoMaster) {
		t.Errorf("got %v, want %v", err, errNoMaster)
	}
	if kept, err := os.ReadFile(path); string(kept) != "the last one" {
		t.Errorf("the file holds %q: %v", kept, err)
	}
}
