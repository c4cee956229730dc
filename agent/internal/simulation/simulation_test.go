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

	"github.com/sealer-seed/sealer/plan"
)

const (
	fullSchedules = 1000
	seedVariable  = "SEALER_SIMULATION_SEED"
	firstVariable = "SEALER_SIMULATION_FIRST"
	countVariable = "SEALER_SIMULATION_SCHEDULES"
)

// attempt returns the zero violation if there was none.
func attempt(run func()) (v violation) {
	defer func() {
		if r := recover(); r != nil {
			var ours bool
			v, ours = r.(violation)
			if !ours {
				stack := make([]byte, 4096)
				v = violation{"nothing panics", fmt.Sprintf("%v\n%s", r, stack[:runtime.Stack(stack, false)])}
			}
		}
	}()
	run()
	return v
}

func TestMain(m *testing.M) {
	// A schedule keeps little and allocates much.
	debug.SetGCPercent(1000)
	m.Run()
}

func simulate(seed uint64) (*world, violation) {
	w := newWorld(seed, sound)
	return w, attempt(func() { w.storm(); w.settle() })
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

func TestSchedules(t *testing.T) {
	if os.Getenv(seedVariable) != "" {
		w, v := simulate(numberFromEnv(t, seedVariable, 0))
		t.Log("\n" + strings.Join(w.trace, "\n"))
		if v.broken != "" {
			t.Fatalf("broke %q: %s", v.broken, v.detail)
		}
		return
	}
	schedules := numberFromEnv(t, countVariable, defaultSchedules)
	from := numberFromEnv(t, firstVariable, 0)
	var next atomic.Uint64
	next.Store(from)
	var workers sync.WaitGroup
	var mu sync.Mutex
	seen := map[string]int{}
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for seed := next.Add(1) - 1; seed < from+schedules; seed = next.Add(1) - 1 {
				w, v := simulate(seed)
				if v.broken != "" {
					t.Errorf("%s=%d broke %q: %s", seedVariable, seed, v.broken, v.detail)
				}
				mu.Lock()
				for kind := range w.seen {
					seen[kind]++
				}
				mu.Unlock()
			}
		})
	}
	workers.Wait()
	t.Logf("of %d schedules, so many had each event: %v", schedules, seen)
	if schedules < fullSchedules {
		return
	}
	// Schedules that never got this far would prove nothing.
	wanted := []string{
		"killed mid-step", "killed mid-task", "etcd's answer lost", "outcome unknown", "plan refused", "restart ordered", "control plane changed",
		"retired", "recover", "upgraded", "rolled back", "own network", "dropped", "new role", "restored",
		string(plan.DeleteStaleNodes), string(plan.DisarmEtcd), string(plan.DetachEtcdMember), string(plan.RemoveControlPlane),
		string(plan.HandOver), string(plan.RemoveRaftMember), string(plan.RemoveEtcdMember), string(plan.PromoteEtcdMember),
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

func TestASeedReplays(t *testing.T) {
	for seed := range uint64(5) {
		once, _ := simulate(seed)
		again, _ := simulate(seed)
		if !slices.Equal(once.trace, again.trace) || once.random.Uint64() != again.random.Uint64() {
			t.Errorf("seed %d gave two schedules", seed)
		}
	}
}
