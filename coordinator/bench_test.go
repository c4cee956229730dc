//go:build bench

package coordinator

import (
	"fmt"
	"runtime"
	"syscall"
	"testing"
	"time"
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

// TestBenchScale prints what a leader needs for 500 and for 5,000 simulated hosts. CPU and memory include theirs.
func TestBenchScale(t *testing.T) {
	const idleTime = 12 * time.Second
	rows := []string{
		"CPU for the install, s",
		"CPU while idle, % of a core",
		"Heap, MB",
		"Raft log, MB",
		"Plans and member lists sent, MB",
		"Log entries written while idle",
	}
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
				float64(f.logBytes(t)) / 1e6, float64(f.bytesSent.Load()) / 1e6, float64(f.raft.LastIndex() - entries),
			}
		})
	}
	printBeside(t, "| The leader | 500 hosts | 5,000 hosts | Ratio |", rows, figures)
}

// TestBenchGrowth prints what one more worker costs among 5 and among 500 simulated hosts.
func TestBenchGrowth(t *testing.T) {
	rows := []string{
		"Until it has converged, s",
		"CPU beyond idling, ms",
		"Raft log, kB",
		"Workers that get a member list",
		"Plans and member lists sent, kB",
	}
	var figures [2][]float64
	for i, hosts := range []int{5, 500} {
		t.Run(fmt.Sprint(hosts), func(t *testing.T) {
			f := newFleet(t, hosts, 500*time.Millisecond)
			f.install(t)
			logged, sent := f.logBytes(t), f.bytesSent.Load()
			began, cpu := time.Now(), cpuSeconds(t)
			f.grow(t)
			took, grown := time.Since(began), cpuSeconds(t)
			time.Sleep(took)
			figures[i] = []float64{
				took.Seconds(), 1000 * (2*grown - cpu - cpuSeconds(t)), float64(f.logBytes(t)-logged) / 1e3,
				float64(f.memberListsSent.Load()), float64(f.bytesSent.Load()-sent) / 1e3,
			}
		})
	}
	printBeside(t, "| One more worker | 5 hosts | 500 hosts | Ratio |", rows, figures)
}

func printBeside(t *testing.T, heading string, rows []string, figures [2][]float64) {
	if t.Failed() {
		return
	}
	fmt.Println(heading + "\n|---|---|---|---|")
	for i, row := range rows {
		small, large := figures[0][i], figures[1][i]
		fmt.Printf("| %s | %.1f | %.1f | %.1f |\n", row, small, large, large/max(small, 1e-9))
	}
}
