package simulation

import (
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/sealer-seed/sealer/internal/disk"
	"github.com/sealer-seed/sealer/plan"
)

const (
	fullSchedules = 600
	seedVariable  = "SEALER_SIMULATION_SEED"
	firstVariable = "SEALER_SIMULATION_FIRST"
	countVariable = "SEALER_SIMULATION_SCHEDULES"
)

func TestMain(m *testing.M) {
	// A schedule keeps little and allocates much.
	debug.SetGCPercent(1000)
	// The hosts' files are in memory if there is room. In a container there often is not, and the schedules are then slower.
	if free, _ := disk.Free("/dev/shm"); free >= 1<<30 {
		check(os.Setenv("TMPDIR", "/dev/shm"))
	}
	m.Run()
}

// simulate runs a schedule up to its first violation.
func simulate(t *testing.T, r *releases, s schedule, run func(*world)) (w *world) {
	synctest.Test(t, func(t *testing.T) {
		w = newWorld(t, r, s)
		w.attempt(func() { run(w) })
	})
	return w
}

func stormAndSettle(w *world) {
	w.storm()
	w.settle()
}

func numberFromEnv(t *testing.T, variable string, otherwise uint64) uint64 {
	if os.Getenv(variable) == "" {
		return otherwise
	}
	n, err := strconv.ParseUint(os.Getenv(variable), 10, 64)
	if err != nil {
		t.Fatalf("%s: %v", variable, err)
	}
	return n
}

// runSeeds runs schedules on every core, and counts those that had each kind of event.
func runSeeds(t *testing.T, r *releases, from, schedules uint64) map[string]int {
	var next atomic.Uint64
	next.Store(from)
	var mu sync.Mutex
	seen := map[string]int{}
	work := func(t *testing.T) {
		for seed := next.Add(1) - 1; seed < from+schedules; seed = next.Add(1) - 1 {
			w := simulate(t, r, schedule{seed: seed}, stormAndSettle)
			if w.violation.broken != "" {
				t.Errorf("%s=%d broke %q: %s", seedVariable, seed, w.violation.broken, w.violation.detail)
			}
			mu.Lock()
			for kind := range w.seen {
				seen[kind]++
			}
			mu.Unlock()
		}
	}
	var workers sync.WaitGroup
	for i := range runtime.GOMAXPROCS(0) {
		workers.Go(func() { t.Run(fmt.Sprint("worker ", i), work) })
	}
	workers.Wait()
	return seen
}

func TestSchedules(t *testing.T) {
	r := newReleases(t)
	if os.Getenv(seedVariable) != "" {
		w := simulate(t, r, schedule{seed: numberFromEnv(t, seedVariable, 0)}, stormAndSettle)
		t.Log("\n" + strings.Join(w.trace, "\n"))
		if w.violation.broken != "" {
			t.Fatalf("broke %q: %s", w.violation.broken, w.violation.detail)
		}
		return
	}
	schedules := numberFromEnv(t, countVariable, defaultSchedules)
	seen := runSeeds(t, r, numberFromEnv(t, firstVariable, 0), schedules)
	t.Logf("of %d schedules, so many had each event: %v", schedules, seen)
	if schedules < fullSchedules {
		return
	}
	// Schedules that never got this far would prove nothing.
	wanted := []string{
		"killed mid-step",
		"killed mid-task",
		"etcd's answer lost",
		"outcome unknown",
		"plan refused",
		"restart ordered",
		"control plane changed",
		string(
			plan.RetireEtcd,
		),
		"change failed",
		"recover",
		"upgraded",
		"rolled back",
		"own network",
		"dropped",
		"new role",
		"restored",
		"rebooted",
		string(plan.DeleteStaleNodes),
		string(plan.DisarmEtcd),
		string(plan.DetachEtcdMember),
		string(plan.RemoveControlPlane),
		string(plan.HandOver),
		string(plan.RemoveRaftMember),
		string(plan.RemoveEtcdMember),
		string(plan.PromoteEtcdMember),
	}
	for _, e := range events {
		wanted = append(wanted, e.name)
	}
	for _, kind := range wanted {
		if seen[kind] < 10 {
			t.Errorf("only %d schedules had %q", seen[kind], kind)
		}
	}
}

// The second run passes over no step, so this also shows that passing over those that still hold changes nothing.
func TestASeedReplays(t *testing.T) {
	r := newReleases(t)
	for seed := range uint64(replayedSchedules) {
		once := simulate(t, r, schedule{seed: seed}, stormAndSettle)
		again := simulate(t, r, schedule{seed: seed, repeatsSteps: true}, stormAndSettle)
		if !slices.Equal(once.trace, again.trace) || once.random.Uint64() != again.random.Uint64() {
			t.Errorf("seed %d gave two schedules", seed)
		}
	}
}
