package seeding

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/clusterfile"
	"github.com/sealer-seed/sealer/transport/api"
	"github.com/sealer-seed/sealer/transport/ssh"
)

// A provider finds only workers once the masters' machines are gone, which is when the last archive matters most.
func TestABackupWithNoMasterFailsAndKeepsTheLastOne(t *testing.T) {
	// It has no address, so the probe leaves what it said before.
	worker := &target{
		dialer: ssh.NewDialer(ssh.Options{}),
		info:   api.AgentInfo{ClusterID: "id", ClusterName: "demo", MemberList: pki.MemberList{ClusterID: "id"}},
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

// cutOff is the archive of a master whose etcd has no quorum.
const cutOff = "what a survivor has"

func (a *answeringAgent) Backup(request *api.BackupRequest, stream api.Host_BackupServer) error {
	response := &api.BackupResponse{Data: []byte(a.archive)}
	if a.archive == cutOff {
		if !request.GetWithoutQuorum() {
			return errors.New("not part of a quorum")
		}
		response.Gaps = []string{"the last writes"}
	}
	return stream.Send(response)
}

func TestASurvivorIsBackedUpOnlyWhereNoMasterHasQuorum(t *testing.T) {
	for want, archives := range map[string][]string{cutOff: {cutOff}, "all": {cutOff, "all"}} {
		var masters []answeringHost
		for i, archive := range archives {
			m := newAnsweringHost(t, plan.Master, fmt.Sprint("192.0.2.", i+1))
			m.daemon.archive = archive
			masters = append(masters, m)
		}
		s, notes, path := sessionOf(masters...), &noted{}, filepath.Join(t.TempDir(), "archive")
		s.Progress = notes
		_, err := s.saveBackup(t.Context(), path)
		held, _ := os.ReadFile(path)
		if err != nil || string(held) != want || strings.Contains(notes.text, "may lack the last writes") != (want == cutOff) {
			t.Errorf("of %q the file holds %q, with the notes %q: %v", archives, held, notes.text, err)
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
		master := newAnsweringHost(t, plan.Master, "192.0.2.1")
		master.daemon.archive = c.archive
		file, err := os.Create(filepath.Join(t.TempDir(), "archive"))
		if err = errors.Join(err, file.Chmod(c.mode)); err != nil {
			t.Fatal(err)
		}
		s, notes := sessionOf(master), &noted{}
		s.Progress = notes
		_, err = s.download(t.Context(), master.target, file, false)
		held, readErr := os.ReadFile(file.Name())
		if errors.Join(readErr, file.Close()) != nil || (err == nil) != c.written || (len(held) > 0) != c.written {
			t.Errorf("%+v: the file holds %q: %v", c, held, err)
		}
		if warned := strings.Contains(notes.text, "in the clear"); warned != (c.written && c.archive != encrypted) {
			t.Errorf("%+v: noted %q", c, notes.text)
		}
	}
}

// noted keeps the notes of work on one host.
type noted struct {
	Progress
	text string
}

func (n *noted) Note(line string) { n.text += line + "\n" }
