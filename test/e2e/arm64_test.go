//go:build e2e && chaos

package e2e

import (
	"testing"

	"github.com/sealer-seed/sealer/test/lab"
	"github.com/sealer-seed/sealer/test/lab/materials"
	"github.com/sealer-seed/sealer/test/lab/mirror"
)

// TestARM64Worker installs a master on amd64 and a worker on arm64 from one image.
func TestARM64Worker(t *testing.T) {
	s := newSite(t, "mixed", 1, 0)
	s.buildForBothArchitectures(t)
	master, worker := s.masters[0], s.newMachine(t, lab.ARM64Server)
	s.workers = append(s.workers, worker)
	wantOutput(t, worker, "uname -m", "aarch64")
	pristine := s.inventory(t)

	s.declare(t)
	stage(t, "it joins", func(t *testing.T) {
		s.seed(t, detach...)
		s.awaitReadyEmulated(t)
		wantOutput(t, master, "kubectl get nodes -l kubernetes.io/arch=arm64 -o name", "node/"+worker.Name)
	})
	stage(t, "it carries traffic", func(t *testing.T) {
		startWeb(t, master, "near", master.Name)
		startGuestPod(t, master, worker)
		wantTraffic(t, master, worker)
	})
	stage(t, "delete leaves nothing", func(t *testing.T) {
		s.seed(t, "delete", "--yes")
		s.wantInventory(t, pristine)
	})
}

func (s *site) buildForBothArchitectures(t *testing.T) {
	t.Helper()
	arm64, err := materials.GatherFor(t.Context(), kubernetes, "arm64")
	check(t, err)
	upstream, err := mirror.Serve(t.Context(), gather(t, kubernetes), arm64)
	check(t, err)
	defer upstream.Close()
	s.ownStore(t)
	s.seed(t, append([]string{"build"}, upstream.BuildArgs()...)...)
}
