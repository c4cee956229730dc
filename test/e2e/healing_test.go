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
func TestHealing(t *testing.T) {
	s := newSite(t, "hurt", 3, 3)
	s.declare(t)
	stage(t, "two seeds race, and one cluster comes of it", s.seedsRace)
	stage(t, "a worker that is off holds up nobody, and joins when it returns", func(t *testing.T) { s.workerReturns(t) })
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
	if thorough {
		stage(t, "re-imaged hosts are replaced", v.replacesHosts)
		stage(t, "recover rebuilds from one master", v.recovers)
	}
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

func (v *victim) replacesHosts(t *testing.T) {
	master, worker, before := v.masters[1], v.workers[2], wantOneEtcd(t, v.masters)
	clusterID := v.status(t).ClusterID
	reimage(t, master, clusterID)
	reimage(t, worker, clusterID)
	v.expect(t, 2, apply, "--replace "+master.IP.String(), "--replace "+worker.IP.String())
	v.seed(t, append(apply, "--replace", master.IP.String(), "--replace", worker.IP.String())...)
	v.awaitNewEtcdMember(t, master, before)
	wantOneEtcd(t, v.masters)
	wantReadyNodes(t, v.client(t, ""), 6)
	v.wantEveryWrite(t)
}

// recovers loses one master whole and another's etcd data.
func (v *victim) recovers(t *testing.T) {
	v.expect(t, 1, []string{"recover", "--yes"}, "nothing to recover")
	// A surviving leader still has the lost master's last report, and may begin a replacement that it cannot finish.
	survivor := v.leader(t)
	gone, emptied := except(v.masters, survivor)[0], except(v.masters, survivor)[1]
	clusterID := v.status(t).ClusterID
	// A write that has not reached the survivor is lost with the others, so the writer rests.
	v.writing.Lock()
	sh(t, survivor, "kubectl get configmaps")
	sh(t, emptied, "systemctl stop sealer-agent; rm -r /var/lib/etcd/member; kill -9 $(pgrep -x etcd)")
	reimage(t, gone, clusterID)
	v.writing.Unlock()
	sh(t, emptied, "systemctl start sealer-agent")
	v.awaitHostError(t, emptied, "sealer-seed recover")

	v.expect(t, 2, []string{"recover"}, "--yes")
	v.expect(t, 0, []string{"recover", "--yes"}, "re-image "+gone.IP.String())
	wantOneEtcd(t, []*lab.Host{emptied, survivor})
	sh(t, survivor, "ls /var/lib/etcd/aside-*/snap/db /var/lib/sealer/raft-aside-*/raft.db")
	v.seed(t, apply...)
	if after := v.status(t); after.ClusterID != clusterID {
		t.Fatalf("the cluster is now %s", after.ClusterID)
	}
	wantOneEtcd(t, v.masters)
	wantPodsTalk(t, survivor, v.workers[0].Name, v.workers[1].Name)
	v.wantEveryWrite(t)
}
