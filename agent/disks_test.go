package agent

import (
	"io/fs"
	"testing"

	"github.com/sealer-seed/sealer/plan"
)

func TestAHostReportsTheDirectoryWhoseDiskIsFull(t *testing.T) {
	master := plan.Plan{DataRoot: "/data", Host: plan.Host{Role: plan.Master}}
	for _, want := range []string{"", plan.AgentDir, "/data/etcd", "/data/containerd"} {
		full, _ := diskSpace(master, func(dir string) (int64, error) {
			switch dir {
			case want:
				return fullBelow - 1, nil
			case "/data/kubelet":
				return 0, fs.ErrNotExist
			}
			return fullBelow, nil
		})
		if full != want {
			t.Errorf("got %q, want %q", full, want)
		}
	}
}
