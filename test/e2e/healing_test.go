//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/test/lab"
)

// TestHealing breaks one cluster in one way after another. `make chaos` adds the slow ways.
// Each stage leaves the cluster whole, and can run alone.
func TestHealing(t *testing.T) {
	runAs(t, &largeCluster)
	s := newSite(t, "hurt", 3, 3)
	s.declare(t)
	stage(t, "two seeds race to one cluster, which a worker that is off does not hold up", func(t *testing.T) {
		s.seedsRace(t)
		s.workerReturns(t)
	})
	s.seed(t, apply...)
	v := newVictim(t, s)
	stage(t, "etcd has a snapshot before any member changes", func(t *testing.T) {
		for _, master := range s.masters {
			holds(t, master, "ls /var/lib/etcd/member/snap/*.snap")
		}
		wantOutput(t, s.masters[0], "ps -o args= -C etcd | grep -o 'snapshot-count=[0-9]*'", "snapshot-count=500")
	})
	for i, f := range faults {
		v.master, v.worker = s.masters[i%3], s.workers[i%2]
		stage(t, f.name, func(t *testing.T) { v.suffer(t, f) })
	}
	stage(t, "the operator wins", v.operatorWins)
	stage(t, "the cluster's own objects and labels come back", s.mendsOwnDrift)
	stage(t, "kubeconfigs are revoked", func(t *testing.T) { s.revokesKubeconfigs(t) })
	if thorough {
		stage(t, "re-imaged hosts are replaced", v.replacesHosts)
	}
	stage(t, "prune removes the leader and a worker", v.prunes)
	stage(t, "restore rolls the cluster back", v.restores)
	stage(t, "recover rebuilds from one master", v.recovers)
}

func (s *site) seedsRace(t *testing.T) {
	var results [2]result
	var seeds sync.WaitGroup
	for i := range results {
		seeds.Go(func() { results[i] = s.try(t, "apply", "--detach") })
	}
	seeds.Wait()
	t.Logf("exit %d: %s\nexit %d: %s", results[0].code, lastLines(results[0].stderr), results[1].code, lastLines(results[1].stderr))
	if results[0].code != 0 && results[1].code != 0 {
		t.Fatal("neither seed won")
	}
	clusters := map[string]bool{}
	for _, h := range s.hosts() {
		clusters[sh(t, h, `sealer-agent status | head -1`)] = true
	}
	if len(clusters) != 1 {
		t.Fatalf("the hosts are in %v", clusters)
	}
}

func lastLines(text string) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(0, len(lines)-3):], "\n")
}

// workerReturns takes an install that has just detached, and returns how long its late worker took to join.
func (s *site) workerReturns(t *testing.T) time.Duration {
	late := s.workers[2]
	check(t, late.PowerOff(t.Context()))
	s.expect(t, 1, apply, late.IP.String()+" ("+late.Name+"): its agent has not reported")
	wantReadyNodes(t, s.client(t, ""), 5)
	check(t, late.PowerOn(t.Context()))
	returned := time.Now()
	s.awaitReady(t)
	return time.Since(returned)
}

func (s *site) awaitHostError(t *testing.T, h *lab.Host, words string) (found plan.HostStatus) {
	t.Helper()
	eventually(t, h.Name+" reports "+words, func() error {
		hosts := s.status(t).Hosts
		found = hosts[slices.IndexFunc(hosts, func(s plan.HostStatus) bool { return s.Address == h.IP.String() })]
		if !strings.Contains(found.Error, words) {
			return fmt.Errorf("%+v", found)
		}
		return nil
	})
	return found
}

func (v *victim) operatorWins(t *testing.T) {
	h := v.workers[2]
	const drift, mended = "rm /etc/modules-load.d/sealer.conf", "test -e /etc/modules-load.d/sealer.conf"
	leftAlone := func(reason string) plan.HostStatus {
		t.Helper()
		status := v.awaitHostError(t, h, reason)
		sh(t, h, "! "+mended+" || exit 1")
		return status
	}

	sh(t, h, "sealer-agent pause; "+drift)
	powerCycle(t, h)
	holds(t, h, "sealer-agent status | grep 'did not write /etc/modules-load.d/sealer.conf'")
	if !leftAlone("this host is paused").Paused {
		t.Fatal("status does not show the pause")
	}
	v.seed(t, "resume", h.IP.String())
	holds(t, h, mended)

	v.seed(t, "pause")
	sh(t, h, drift)
	leftAlone("this host is paused")
	v.seed(t, "resume")
	holds(t, h, mended)

	v.declare(t, "management: {autoRepair: false}")
	v.seed(t, apply...)
	sh(t, h, drift)
	leftAlone("management.autoRepair is false")
	v.declare(t)
	v.seed(t, apply...)
	sh(t, h, mended)
}
