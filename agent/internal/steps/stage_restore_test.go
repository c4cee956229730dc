package steps

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/agent/internal/host/hosttest"
	"github.com/sealer-seed/sealer/plan"
)

func TestASnapshotIsStagedOnlyIfItCanBeRestored(t *testing.T) {
	bubble(t, "m1", func(n *node) {
		const snapshot = "keys"
		sum := fmt.Sprintf("%x", sha256.Sum256([]byte(snapshot)))
		for name, c := range map[string]struct {
			sent             string
			size             int64
			failing, refusal string
		}{
			"all is well":     {snapshot, 4, "", ""},
			"no room":         {snapshot, 1 << 60, "", "free some space"},
			"it is cut short": {snapshot[:2], 4, "", "not arrived whole"},
			"etcdutl fails":   {snapshot, 4, "ctr run", "trial of the restore failed"},
		} {
			n.Failing = c.failing
			err := n.agent.LocalEtcd(n.plan).StageRestore(n.t.Context(), plan.RestoreDir, strings.NewReader(c.sent), sum, c.size)
			staged := n.Exists(plan.RestoreDir + "/" + sum)
			if staged != (c.refusal == "") || staged != (err == nil) || !strings.Contains(fmt.Sprint(err), c.refusal) {
				n.t.Errorf("%s: staged is %t: %v", name, staged, err)
			}
			if left := n.List("/var/lib/etcd"); len(left) != 1 || n.Text(etcdDatabase) != hosttest.BootstrappedData {
				n.t.Errorf("%s: etcd's directory holds %v", name, left)
			}
		}
	})
}
