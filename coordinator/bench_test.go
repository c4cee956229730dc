//go:build bench

package coordinator

import (
	"fmt"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/raft"
)

func cpuSeconds(t *testing.T) float64 {
	var usage syscall.Rusage
	must(t, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
}

func heapMB() float64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / 1e6
}

func (f *fleet) logMB(t *testing.T) (size float64) {
	for index := uint64(1); index <= f.raft.LastIndex(); index++ {
		var log raft.Log
		must(t, f.store.GetLog(index, &log))
		size += float64(len(log.Data)) / 1e6
	}
	return size
}

// TestBenchScale prints what a leader needs for 500 and for 5,000 simulated hosts. CPU and memory include theirs.
func TestBenchScale(t *testing.T) {
	const idleTime = 12 * time.Second
	rows := []string{"CPU for the install, s", "CPU while idle, % of a core", "Heap, MB", "Raft log, MB", "Plans and rosters sent, MB", "Log entries written while idle"}
	var figures [2][]float64
	for i, hosts := range []int{500, 5000} {
		t.Run(fmt.Sprint(hosts), func(t *testing.T) {
			empty := heapMB()
			f := newFleet(t, hosts, 500*time.Millisecond)
			before := cpuSeconds(t)
			f.install(t)
			installed, entries := cpuSeconds(t), f.raft.LastIndex()
			time.Sleep(idleTime)
			figures[i] = []float64{
				installed - before, 100 * (cpuSeconds(t) - installed) / idleTime.Seconds(), heapMB() - empty,
				f.logMB(t), float64(f.bytesSent.Load()) / 1e6, float64(f.raft.LastIndex() - entries),
			}
		})
	}
	if t.Failed() {
		return
	}
	fmt.Println("| The leader | 500 hosts | 5,000 hosts | Ratio |\n|---|---|---|---|")
	for i, row := range rows {
		small, large := figures[0][i], figures[1][i]
		fmt.Printf("| %s | %.1f | %.1f | %.1f |\n", row, small, large, large/max(small, 1e-9))
	}
}
