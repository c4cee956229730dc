package actions

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet/fleettest"
	"github.com/sealer-seed/sealer/plan"
)

// A provider finds only workers once the masters' machines are gone, which is when the last archive matters most.
func TestABackupWithNoMasterFailsAndKeepsTheLastOne(t *testing.T) {
	f, _ := fleettest.New(t)
	worker := fleettest.NewHost(t, plan.Worker, "192.0.2.2")
	worker.Info.MemberList = fleettest.MemberListAt(1, worker.Entry)
	hosts := fleettest.Hosts(worker.Replies(fleettest.Probed(worker.Info), ""))
	path := filepath.Join(t.TempDir(), "backup.tar")
	if err := os.WriteFile(path, []byte("the last one"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := saveBackup(t.Context(), f, hosts, path); !errors.Is(err, fleet.ErrNoMaster) {
		t.Errorf("got %v, want %v", err, fleet.ErrNoMaster)
	}
	if kept, err := os.ReadFile(path); string(kept) != "the last one" {
		t.Errorf("the file holds %q: %v", kept, err)
	}
}

func TestASurvivorIsBackedUpOnlyWhereNoMasterHasQuorum(t *testing.T) {
	const cutOff = fleettest.CutOff
	for want, archives := range map[string][]string{cutOff: {cutOff}, "all": {cutOff, "all"}} {
		var masters []fleettest.Host
		for i, archive := range archives {
			m := fleettest.NewHost(t, plan.Master, fmt.Sprint("192.0.2.", i+1))
			m.Daemon.Archive = archive
			masters = append(masters, m)
		}
		f, notes := fleettest.New(t)
		path := filepath.Join(t.TempDir(), "archive")
		_, err := saveBackup(t.Context(), f, fleettest.Hosts(masters...), path)
		held, _ := os.ReadFile(path)
		if err != nil || string(held) != want || strings.Contains(notes.String(), "may lack the last writes") != (want == cutOff) {
			t.Errorf("of %q the file holds %q, with the notes %q: %v", archives, held, notes.String(), err)
		}
	}
}

func TestOnlyAnEncryptedArchiveGoesWhereOthersCanReadIt(t *testing.T) {
	const encrypted = "age-encryption.org/v1"
	for _, c := range []struct {
		archive string
		mode    os.FileMode
		written bool
	}{{"keys", 0o600, true}, {"keys", 0o755, false}, {encrypted, 0o755, true}} {
		master := fleettest.NewHost(t, plan.Master, "192.0.2.1")
		master.Daemon.Archive = c.archive
		file, err := os.Create(filepath.Join(t.TempDir(), "archive"))
		if err = errors.Join(err, file.Chmod(c.mode)); err != nil {
			t.Fatal(err)
		}
		f, notes := fleettest.New(t)
		_, err = download(t.Context(), f, master.Host, file, false)
		held, readErr := os.ReadFile(file.Name())
		if errors.Join(readErr, file.Close()) != nil || (err == nil) != c.written || (len(held) > 0) != c.written {
			t.Errorf("%+v: the file holds %q: %v", c, held, err)
		}
		if warned := strings.Contains(notes.String(), "in the clear"); warned != (c.written && c.archive != encrypted) {
			t.Errorf("%+v: noted %q", c, notes.String())
		}
	}
}
