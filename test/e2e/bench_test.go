//go:build e2e && bench

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/sealer-seed/sealer/test/lab"
)

func timed(work func()) time.Duration {
	began := time.Now()
	work()
	return time.Since(began)
}

// TestBench prints the figures of docs/performance.md. It fails only if the work does.
// Times are also given as ratios to the install of one master in the same run.
func TestBench(t *testing.T) {
	var baseline time.Duration
	stage(t, "one master", func(t *testing.T) {
		s := newSite(t, "base", 1, 0)
		s.declare(t)
		baseline = timed(func() { s.seed(t, apply...) })
	})
	table := []string{"| What | Seconds | Ratio | Goal |", "|---|---|---|---|"}
	note := func(what string, took, goal time.Duration) {
		verdict := ""
		if goal > 0 {
			verdict = fmt.Sprintf("%.0f s", goal.Seconds())
		}
		if goal > 0 && took > goal {
			verdict += ", missed"
		}
		table = append(table, fmt.Sprintf("| %s | %.1f | %.2f | %s |", what, took.Seconds(), took.Seconds()/baseline.Seconds(), verdict))
	}
	defer func() { fmt.Println(strings.Join(table, "\n")) }()
	note("install one master (the baseline)", baseline, 0)

	s := newSite(t, "bench", 3, 3)
	s.declare(t)
	sent := s.meterSSH(t)
	note("install three masters and three workers", timed(func() { s.seed(t, apply...) }), 0)
	t.Logf("the laptop sent %d MiB, agents included, for an image of %d MiB", sent()>>20, labImage.Size()>>20)
	note("an unchanged apply", timed(func() { s.seed(t, apply...) }), 5*time.Second)
	for _, h := range []*lab.Host{s.masters[0], s.workers[0]} {
		t.Logf("%s, MiB resident, private and not shared with files: %s", h.Name, sh(t, h, `
anon() { cat $(pgrep -f "$1" | sed 's|.*|/proc/&/status|') 2>/dev/null | awk '/RssAnon/ { sum += $2 } END { printf "%d", sum/1024 }'; }
echo "agent $(anon '^/usr/local/bin/sealer-agent run'), node services $(anon '^[^ ]+ (node-services|pod-network)'), kubelet $(anon '^/usr/local/bin/kubelet')"`))
	}
	note("delete", timed(func() { s.seed(t, "delete", "--yes") }), 0)

	s.seed(t, "apply", "--detach")
	note("a worker that was off during the install returns", s.workerReturns(t), time.Minute)
	partition := 10 * time.Minute
	if text := os.Getenv("SEALER_BENCH_PARTITION"); text != "" {
		var err error
		partition, err = time.ParseDuration(text)
		check(t, err)
	}
	v := newVictim(t, s)
	for i, f := range append(faults, partitionOf(partition)) {
		v.master, v.worker = s.masters[i%3], s.workers[i%2]
		stage(t, f.name, func(t *testing.T) { note(f.name, v.suffer(t, f), f.goal) })
	}
}
