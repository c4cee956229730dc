// Package simulation runs the real planner, state machine, tasks, step runner and steps in virtual time. The network,
// raft, etcd, the Kubernetes API and the hosts' services are models. A schedule depends on its seed alone.
package simulation

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
)

const (
	clusterID = "simulated"
	tick      = 2 * time.Second
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// schedule is all that a world depends on.
type schedule struct {
	seed uint64
	flaw flaw
	// repeatsSteps has agents run even the steps that are known to find nothing to do.
	repeatsSteps bool
}

// world is one run of a schedule, in a synctest bubble of its own.
type world struct {
	schedule
	t        *testing.T
	releases *releases
	random   *rand.Rand
	now      time.Time
	// stormy is true until the faults stop.
	stormy   bool
	machines []*machine
	agents   int
	inFlight []message

	// log has the state after each committed entry.
	log []fsm.State
	// group says, for each member of raft, whether it votes.
	group  map[string]bool
	leader *leaderTerm
	// keys has those that any leader has made, by the certificate of their CA.
	keys map[string]pki.Kubernetes
	// sealedWith names the keys under which etcd holds Secrets.
	sealedWith map[string]bool

	etcd  *etcdCluster
	nodes map[string]node
	// installed has the names of the addons' workloads.
	installed map[string]bool
	// changing has the control planes that were sent a change, which their hosts have not made yet.
	changing map[string]string
	archives []*archive
	// requests has every reboot and restart that the operator has asked for, by its ID.
	requests map[string]plan.Chore

	// violation is the first, from whichever goroutine.
	violation violation
	trace     []string
	seen      map[string]bool
}

type message struct {
	due     time.Time
	deliver func()
}

func newWorld(t *testing.T, r *releases, s schedule) *world {
	w := &world{
		schedule: s, t: t, releases: r, random: rand.New(rand.NewPCG(s.seed, 0)), now: epoch, stormy: true,
		group: map[string]bool{}, nodes: map[string]node{}, installed: map[string]bool{},
		changing: map[string]string{}, seen: map[string]bool{}, keys: map[string]pki.Kubernetes{}, requests: map[string]plan.Chore{},
		sealedWith: map[string]bool{},
	}
	w.awaitNow()
	spec := plan.Spec{
		Name:     "sim",
		Image:    r.images[0],
		Settings: plan.Settings{Upgrade: plan.DefaultUpgrade},
		Network: plan.Network{
			PodCIDR: netip.MustParsePrefix("100.64.0.0/10"),
			SvcCIDR: netip.MustParsePrefix("10.96.0.0/22"),
			Plugin:  plan.PluginFlannel,
		},
	}
	spec.DataRoot = dataRoot
	if w.chance(20) {
		spec.Network.Plugin = plan.PluginNone
	}
	for range pick(w, []int{1, 2, 3, 3, 3, 3, 3, 5}) {
		m := w.addMachine(w.newHost(plan.Master))
		spec.Hosts, w.group[m.ID] = append(spec.Hosts, m.Host), true
	}
	for range w.random.IntN(4) {
		spec.Hosts = append(spec.Hosts, w.addMachine(w.newHost(plan.Worker)).Host)
	}
	w.note("bootstrap", "%d masters of %d hosts", len(w.group), len(spec.Hosts))
	state := must(fsm.State{}.Apply(fsm.Bootstrap(clusterID)))
	w.log = []fsm.State{must(state.Apply(fsm.SetSpec{Spec: spec}))}
	return w
}

// followSpec drops the hosts that have left, and gives the others their roles.
func (w *world) followSpec() {
	spec := w.state().Spec
	w.machines = slices.DeleteFunc(w.machines, func(m *machine) bool {
		h, stays := spec.Host(m.ID)
		if stays && h.Role != m.Role {
			w.note("new role", "%s", m.NodeName)
			m.Role, m.logged, m.applied = h.Role, 0, 0
		}
		return !stays && m.Removal != ""
	})
	for _, m := range w.machines {
		h, _ := spec.Host(m.ID)
		m.Removal = h.Removal
	}
}

func (w *world) newID() string {
	w.agents++
	return fmt.Sprintf("a%02d", w.agents)
}

func (w *world) newHost(role plan.Role) plan.Host {
	id := w.newID()
	ip := netip.AddrFrom4([4]byte{192, 0, 2, byte(w.agents)})
	facts := plan.Facts{Arch: arch, CgroupDriver: "systemd"}
	return plan.Host{ID: id, Role: role, IP: ip, Address: ip.String(), NodeName: fmt.Sprint(role, w.agents), Facts: facts}
}

func (w *world) machine(id string) *machine {
	return first(w.machines, func(m *machine) bool { return m.ID == id })
}

func (w *world) state() fsm.State { return w.log[len(w.log)-1] }

// step lets every party act once, in a random order, and checks the cluster after each.
func (w *world) step() {
	w.now = w.now.Add(tick)
	w.awaitNow()
	parties := []func(){w.deliver, w.runRaft, w.lead, w.runEtcd, w.runNodeController}
	for _, m := range w.machines {
		parties = append(parties, m.run)
	}
	w.random.Shuffle(len(parties), func(i, j int) { parties[i], parties[j] = parties[j], parties[i] })
	for _, act := range parties {
		act()
		w.checkEtcd()
	}
	w.checkReady()
	w.checkKeys()
}

// send may lose, delay and duplicate a message, and so reorder it with others.
func (w *world) send(longest time.Duration, deliver func()) {
	if w.mishap(5) {
		return
	}
	for w.mishap(15) {
		w.inFlight = append(w.inFlight, message{w.now.Add(time.Duration(w.random.Int64N(int64(longest)))), deliver})
		if w.mishap(50) {
			return
		}
	}
	deliver()
}

func (w *world) deliver() {
	waiting := w.inFlight
	w.inFlight = nil
	for _, m := range waiting {
		if m.due.After(w.now) {
			w.inFlight = append(w.inFlight, m)
		} else {
			m.deliver()
		}
	}
}

func (w *world) chance(percent int) bool { return w.random.IntN(100) < percent }

func (w *world) mishap(percent int) bool { return w.stormy && w.chance(percent) }

// note adds to the trace, and records that this kind of thing has happened.
func (w *world) note(kind, format string, args ...any) {
	w.seen[kind] = true
	w.trace = append(w.trace, fmt.Sprintf("%8s %s: ", w.now.Sub(epoch), kind)+fmt.Sprintf(format, args...))
}

// sometimesStored passes a value through JSON now and then, as the disk and the wire do.
func sometimesStored[T any](w *world, value T) T {
	if !w.chance(5) {
		return value
	}
	var read T
	check(json.Unmarshal(must(json.Marshal(value)), &read))
	return read
}

func pick[T any](w *world, from []T) T { return from[w.random.IntN(len(from))] }

func first[T any](from []*T, matches func(*T) bool) *T {
	i := slices.IndexFunc(from, matches)
	if i >= 0 {
		return from[i]
	}
	return nil
}

func count[T any](from []T, matches func(T) bool) (n int) {
	for _, item := range from {
		if matches(item) {
			n++
		}
	}
	return n
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
