package agent

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/agent/nodeservices"
	"github.com/sealer-seed/sealer/internal/record"
	"github.com/sealer-seed/sealer/plan"
)

// The files are those of a real master. Never regenerate them: a new format gets new files.
const storedDir = "testdata/format1"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// stored wants a record to be written again exactly as it was read.
func stored[T any](t *testing.T, path string) T {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(storedDir, filepath.Base(path)))
	must(t, err)
	value, err := record.Unmarshal[T](data)
	must(t, err)
	again, err := record.Marshal(value)
	must(t, err)
	if !bytes.Equal(again, data) {
		t.Errorf("%s is written again as %s", path, again)
	}
	return value
}

func TestAStoredHostOpens(t *testing.T) {
	identity, member := stored[Identity](t, identityPath), stored[membership](t, membershipPath)
	// A plan's steps are converted as they are read.
	held, _, err := record.Load[plan.Plan](filepath.Join(storedDir, filepath.Base(planPath)))
	must(t, err)
	peers, err := member.mesh(identity)
	must(t, err)
	defer peers.Close()
	if self := peers.Self(); self.Role != plan.Master || self.NodeName != held.Host.NodeName {
		t.Errorf("the member list has it as %+v", self)
	}
	must(t, held.MayFollow(plan.Stamp{ClusterID: member.ClusterID}, identity.ID))

	if entries := stored[journal.Entries](t, journalPath); !entries.EtcdHadData || entries.Owned[plan.KubernetesDir] != journal.Whole {
		t.Errorf("the journal reads as %+v", entries)
	}
	services, err := nodeservices.Load(filepath.Join(storedDir, filepath.Base(plan.NodeServices)))
	must(t, err)
	if services.Mirror.Image != held.Image.Digest || len(services.APIProxy.Backends) != 3 {
		t.Errorf("the node services read as %+v", services)
	}
}

func TestVerifyStateReadsEveryFile(t *testing.T) {
	stored := func() string {
		dir := t.TempDir()
		must(t, os.CopyFS(dir, os.DirFS(storedDir)))
		must(t, os.Mkdir(dir+"/node", 0o700))
		must(t, os.Rename(dir+"/services.json", dir+"/node/services.json"))
		return dir
	}
	must(t, VerifyState(stored()))
	for _, name := range installation.State {
		// The coordinator reads these.
		if name == "raft" || name == "checkpoint.json" {
			continue
		}
		dir := stored()
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(`{"format":1,"data":{"later":true}}`), 0o600))
		if err := VerifyState(dir); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("with %s unreadable: %v", name, err)
		}
	}
}
