//go:build e2e && chaos

package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/sealer-seed/sealer/plan"
)

// TestChaosFaults inflicts every fault, in an order and on hosts that the seed decides.
func TestChaosFaults(t *testing.T) {
	seed := uint64(time.Now().Unix())
	if text := os.Getenv("SEALER_CHAOS_SEED"); text != "" {
		var err error
		seed, err = strconv.ParseUint(text, 10, 64)
		check(t, err)
	}
	t.Logf("replay with: make chaos SEED=%d", seed)
	random := rand.New(rand.NewPCG(seed, 0))

	v := newVictim(t, install(t, "chaos"))
	all := append(slices.Concat(faults, slowFaults), partitionOf(10*time.Minute))
	random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	for _, f := range all {
		v.master, v.worker = v.masters[random.IntN(3)], v.workers[random.IntN(3)]
		stage(t, f.name, func(t *testing.T) { v.suffer(t, f) })
	}
}

func TestChaosAgentsDown(t *testing.T) {
	v := newVictim(t, install(t, "down"))
	stage(t, "the leader's disk is full", func(t *testing.T) {
		// The lab's disk is shared, so the raft log moves to a small file system, which is then filled.
		for _, master := range v.masters {
			sh(t, master, `systemctl stop sealer-agent; cd /var/lib/sealer; cp -a raft /home/raft
mount -t tmpfs -o size=8m,mode=700 tmpfs raft; cp -a /home/raft/. raft; systemctl start sealer-agent`)
		}
		leader := v.leader(t)
		sh(t, leader, "cat /dev/zero >/var/lib/sealer/raft/filler || true")
		for round := 0; v.leader(t) == leader; round++ {
			if round == 100 {
				t.Fatal("the log never outgrew the full disk")
			}
			v.declare(t, fmt.Sprintf("hostOverrides: [{address: %s, labels: {round: r%d}}]", v.worker.IP, round))
			v.try(t, apply...) // the one that meets the full disk may fail
		}
		v.declare(t, fmt.Sprintf("hostOverrides: [{address: %s, labels: {round: last}}]", v.worker.IP))
		v.seed(t, apply...)
		wantOutput(t, leader, "kubectl get nodes -l round=last -o name", "node/"+v.worker.Name)
		v.awaitHostError(t, leader, "its raft log cannot be written")
		for _, master := range v.masters {
			sh(t, master, `systemctl stop sealer-agent; cd /var/lib/sealer; rm -rf raft/filler /home/raft; cp -a raft /home/raft
umount raft; cp -a /home/raft/. raft; systemctl start sealer-agent`)
		}
		v.awaitReady(t)
	})
	stage(t, "pods talk after a reboot with every agent disabled", func(t *testing.T) {
		for _, h := range v.hosts() {
			sh(t, h, "systemctl disable --now sealer-agent 2>&1")
		}
		powerCycle(t, v.hosts()...)
		v.awaitKubelets(t, v.hosts()...)
		wantPodsTalk(t, v.master, v.workers[0].Name, v.workers[1].Name)
		for _, h := range v.hosts() {
			wantOutput(t, h, "systemctl is-active sealer-agent || true", "inactive")
		}
		v.wantEveryWrite(t)
	})
}

func TestChaosLeaderKilledInEachPhase(t *testing.T) {
	s := newSite(t, "phases", 3, 3)
	s.declare(t)
	s.seed(t, "apply", "--detach", "--until", "fetch")
	killLeader := func() { sh(t, s.leader(t), "systemctl kill --signal KILL sealer-agent") }
	killLeader()
	s.seed(t, "apply", "--detach")
	order := []plan.Phase{
		plan.PhasePreflight,
		plan.PhaseFetch,
		plan.PhaseRuntime,
		plan.PhaseControlPlane,
		plan.PhaseJoin,
		plan.PhaseAddons,
		plan.PhaseReady,
	}
	for reached := 2; reached <= 5; reached++ {
		eventually(t, "a host reaches "+string(order[reached]), func() error {
			status := s.status(t)
			if !status.Quorum ||
				!slices.ContainsFunc(status.Hosts, func(h plan.HostStatus) bool { return slices.Index(order, h.Phase) >= reached }) {
				return fmt.Errorf("%+v", status)
			}
			return nil
		})
		t.Log("killing the leader in", order[reached])
		killLeader()
	}
	s.awaitReady(t)
	wantOneEtcd(t, s.masters)
	wantPodsTalk(t, s.masters[0], s.workers[0].Name, s.workers[1].Name)
}

func install(t *testing.T, name string) *site {
	s := newSite(t, name, 3, 3)
	s.declare(t)
	s.seed(t, apply...)
	return s
}
