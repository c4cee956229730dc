//go:build e2e && bench

package e2e

import (
	"os"
	"slices"
	"testing"
	"time"
)

// TestBenchInstall sets an install of three masters and three workers beside one by scp and kubeadm.
// The two take turns, since a virtual machine's speed drifts, and their medians are compared.
func TestBenchInstall(t *testing.T) {
	table, payload := newFigures(t), newPayload(t)
	for _, link := range []struct {
		name, rate string
		rounds     int
		goal       float64
	}{{"3+3", "", 5, 0.5}, {"3+3, the laptop at 100 Mbit/s", "100mbit", 1, 0.25}} {
		t.Run(link.name, func(t *testing.T) {
			var took, sent [2][]float64
			for range link.rounds {
				for i, install := range []func(*site, *testing.T){func(s *site, t *testing.T) { s.installByHand(t, payload) }, (*site).installBySeed} {
					stage(t, []string{"by hand", "by the seed"}[i], func(t *testing.T) {
						s := newSite(t, "bench", 3, 3)
						s.declare(t)
						s.allowScp(t)
						if link.rate != "" {
							s.throttle(t, link.rate)
						}
						meter := s.meterSSH(t)
						local(t, "sync")
						took[i], sent[i] = append(took[i], seconds(func() { install(s, t) })), append(sent[i], float64(meter())/1e6)
					})
				}
			}
			t.Logf("seconds by hand %.0f, and by the seed %.0f", took[0], took[1])
			table.ratio(link.name, "s", median(took[1]), median(took[0]), link.goal)
			table.ratio(link.name+": sent by the laptop", "MB", median(sent[1]), median(sent[0]), 0)
		})
	}
}

func (s *site) installBySeed(t *testing.T) { t.Log(s.seed(t, apply...).stderr) }

// TestBenchRunning measures a cluster's healing. The baseline is that cluster's install.
func TestBenchRunning(t *testing.T) {
	table, s := newFigures(t), newSite(t, "bench", 3, 3)
	s.declare(t)
	baseline := seconds(func() { s.seed(t, apply...) })
	table.limit("an unchanged apply", "s", seconds(func() { s.seed(t, apply...) }), baseline, 5)
	table.limit("delete", "s", seconds(func() { s.seed(t, "delete", "--yes") }), baseline, 0)

	s.seed(t, "apply", "--detach")
	table.limit("a worker that was off during the install returns", "s", s.workerReturns(t).Seconds(), baseline, 60)
	partition := 10 * time.Minute
	if text := os.Getenv("SEALER_BENCH_PARTITION"); text != "" {
		var err error
		partition, err = time.ParseDuration(text)
		check(t, err)
	}
	v := newVictim(t, s)
	for i, f := range append(slices.Concat(faults, slowFaults), partitionOf(partition)) {
		v.master, v.worker = s.masters[i%3], s.workers[i%2]
		stage(t, f.name, func(t *testing.T) { table.limit(f.name, "s", v.suffer(t, f).Seconds(), baseline, f.goal.Seconds()) })
	}
}

// TestBenchIdle measures a worker that holds a volume and a Service's address, and enforces a policy. It counts the programs
// that the agent and the node services start, and shares of the binary's pages. The baseline is the kubelet.
func TestBenchIdle(t *testing.T) {
	table, worker := newFigures(t), installShop(t, "idle", 1).workers[0]
	const settle, period = 20 * time.Second, time.Minute
	sum := func(program, file, fields string) float64 {
		return number(
			t,
			sh(
				t,
				worker,
				`for pid in $(pgrep -f "^/usr/local/bin/$1"); do cat "/proc/$pid/$2"; done | awk "$3"' END { print sum }'`,
				program,
				file,
				fields,
			),
		)
	}
	ticks := func(program string) float64 { return sum(program, "stat", "{ sum += $14 + $15 + $16 + $17 }") }
	megabytes := func(program string) float64 {
		return sum(program, "smaps_rollup", "/^Pss:/ { sum += $2 }") * 1024 / 1e6
	}
	time.Sleep(settle)
	ours, kubelet := ticks("sealer-agent"), ticks("kubelet")
	time.Sleep(period)
	// A tick is a hundredth of a second.
	table.limit(
		"an idle worker's agent and node services: CPU",
		"%",
		(ticks("sealer-agent")-ours)/period.Seconds(),
		(ticks("kubelet")-kubelet)/period.Seconds(),
		1,
	)
	table.limit("their memory", "MB", megabytes("sealer-agent"), megabytes("kubelet"), 100)
	table.limit("the agent's binary", "MB", number(t, sh(t, worker, "stat -c%s /usr/local/bin/sealer-agent"))/1e6, 0, 60)
}
