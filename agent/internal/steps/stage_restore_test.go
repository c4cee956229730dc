package steps

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/plan"
)

func TestASnapshotIsStagedOnlyIfItCanBeRestored(t *testing.T) {
	const snapshot = "keys"
	sum := fmt.Sprintf("%x", sha256.Sum256([]byte(snapshot)))
	for name, c := range map[string]struct {
		sent string
		size int64
		// ctr stands in for containerd's client.
		ctr, refusal string
	}{
		"all is well":     {snapshot, 4, "true", ""},
		"no room":         {snapshot, 1 << 60, "true", "free some space"},
		"it is cut short": {snapshot[:2], 4, "true", "not arrived whole"},
		"etcdutl fails":   {snapshot, 4, "false", "trial of the restore failed"},
	} {
		j, dir := jobWithData(t), filepath.Join(t.TempDir(), "restore")
		j.plan.Steps = []plan.Step{{Kind: plan.WriteControlPlane, Kubeadm: &plan.KubeadmInput{EtcdImage: "etcd:3.6.5-0"}}}
		must(t, j.Host.Journal.Write(func(e *journal.Entries) { e.Runtime = &journal.Runtime{Ctr: c.ctr} }))
		err := LocalEtcd{j}.StageRestore(t.Context(), dir, strings.NewReader(c.sent), sum, c.size)
		if staged := host.Exists(filepath.Join(dir, sum)); staged != (c.refusal == "") || staged != (err == nil) || !strings.Contains(fmt.Sprint(err), c.refusal) {
			t.Errorf("%s: staged is %t: %v", name, staged, err)
		}
		if left, _ := os.ReadDir(j.plan.DataRoot.Etcd()); len(left) != 1 || !j.hasOwnEtcdData() {
			t.Errorf("%s: etcd's directory holds %v", name, left)
		}
	}
}
