package simulation

import (
	"context"
	"log/slog"
	"time"

	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/agent/internal/runner"
	"github.com/sealer-seed/sealer/plan"
)

// machine is one host with one agent ID. Re-imaging makes another.
type machine struct {
	plan.Host
	world *world
	on    bool
	// gone means re-imaged, or dropped by a recovery.
	gone bool
	// side is its side of a partition.
	side int
	// skew is how far its wall clock is ahead.
	skew time.Duration
	// diskAway means that the disk of its data, which is not the agent's, is not mounted.
	diskAway bool
	// lie is set once a worker is in other hands.
	lie *lie

	// On disk.
	stored     plan.Plan
	entries    journal.Entries
	pausedHere bool
	// made has, for each step that holds, the input with which it was made.
	made map[plan.StepKind]string
	// kubeletFlag and apiFlag are the operator's, as last written.
	kubeletFlag, apiFlag string
	// kubeletRestored is the restore after which the kubelet was configured.
	kubeletRestored uint64
	mountsRecorded  bool
	data            *etcdData
	snapshot        *archive
	// manifest means that the kubelet is to run etcd.
	manifest bool
	// logged and applied are indexes of the raft log.
	logged, applied int

	// In memory.
	runner   *runner.Runner
	kill     context.CancelFunc
	life     context.Context
	nextPass time.Time
	// fuse, where positive, is the number of acts that the agent lives to make.
	fuse int
	etcd *etcdData
	// registered and posted are since the kubelet's start.
	kubelet, registered, posted bool
	upAt, postAt                time.Time
	// kubeletStarted is by the wall clock, and seenStart is that as the agent last read it.
	kubeletStarted, seenStart time.Time
	// seenUpAt is the same start by the monotonic clock.
	seenUpAt time.Time
	// sickness is the level of the restart that cures the kubelet.
	sickness int

	// Known to the invariants only.
	newest   plan.Stamp
	finished uint64
	trouble  trouble
	// failing means that a step fails, and troubledAt is when anything was last amiss.
	failing    bool
	troubledAt time.Time
	// unproven means that the host has stopped reporting its kubelet's start before the Node could show the outcome.
	unproven       bool
	awaitsRollback time.Duration
}

func (m *machine) Read() journal.Entries { return m.entries }

func (m *machine) Write(change func(*journal.Entries)) error {
	change(&m.entries)
	if m.world.flaw == forgetsHadData {
		m.entries.EtcdHadData = false
	}
	return nil
}

func (m *machine) reaches(other *machine) bool { return m.on && other.on && m.side == other.side }

func (m *machine) talksTo(other *machine) bool {
	return m.runner != nil && other.runner != nil && m.reaches(other)
}

func (m *machine) startAgent() {
	if m.world.flaw == dropsStoredPlan {
		m.stored = plan.Plan{}
	}
	m.life, m.kill = context.WithCancel(context.Background())
	m.nextPass, m.seenUpAt = time.Time{}, time.Time{}
	m.runner = runner.New(runner.Config{
		ClusterID: clusterID, HostID: m.ID, Journal: m, Executor: m, Log: slog.New(slog.DiscardHandler),
		Stored:     sometimesStored(m.world, m.stored),
		Store:      func(p plan.Plan) error { m.stored = p; return nil },
		PausedHere: func() bool { return m.pausedHere && m.world.flaw != ignoresPause },
		Now:        func() time.Time { return m.world.now },
	})
}

func (m *machine) killAgent() {
	if m.runner != nil {
		m.kill()
	}
	m.runner, m.fuse = nil, 0
	if t := m.world.leader; t != nil && t.machine == m {
		m.world.leader = nil
	}
}

func (m *machine) powerOff() {
	m.killAgent()
	m.on, m.etcd, m.kubelet = false, nil, false
}

func (m *machine) powerOn() {
	if !m.on && !m.gone {
		m.on = true
		if m.made[plan.StartKubelet] != "" {
			m.restartKubelet(3)
		}
	}
}

func (m *machine) run() {
	w := m.world
	if !m.on {
		return
	}
	m.runKubelet()
	if m.runner == nil {
		if !w.mishap(50) {
			m.startAgent()
		}
		return
	}
	if !w.now.Before(m.nextPass) {
		m.nextPass = w.now.Add(m.runner.Pass(m.life))
	}
	if m.runner != nil {
		m.sync()
	}
}

// sync watches, and reports through, any master in reach, however far its log lags.
func (m *machine) sync() {
	w := m.world
	report := m.runner.Report()
	report.Staged, report.EtcdDiskFree, m.failing = m.stored.NextImage, 100<<30, report.Failure != nil
	if w.now.Sub(m.seenUpAt) < plan.KubeletSettles {
		report.KubeletStarted = m.seenStart
	}
	if report.Converged && m.stored.Awaits == "" {
		m.finished = report.Stamp.Generation
	}
	master := pick(w, w.machines)
	for tries := 0; master.Role != plan.Master && tries < 4; tries++ {
		master = pick(w, w.machines)
	}
	if master.Role == plan.Master && m.talksTo(master) {
		if p, ok := w.log[master.applied].Plans[m.ID]; ok && p.Stamp.Compare(report.Stamp) > 0 {
			w.send(2*time.Minute, func() { m.offer(p) })
		}
	}
	if t := w.leader; t != nil && m.talksTo(t.machine) {
		if m.applied > 0 {
			report.LogGeneration = w.log[m.applied].Stamp.Generation
		}
		from := m.ID
		if m.lying() {
			from, report = m.forge(report)
		}
		w.send(8*time.Second, func() { t.hear(from, report) })
	}
}

func (m *machine) offer(p plan.Plan) {
	if m.runner == nil {
		return
	}
	if err := m.runner.Accept(sometimesStored(m.world, p)); err != nil {
		m.world.note("plan refused", "%s: %v", m.NodeName, err)
		return
	}
	m.nextPass = time.Time{}
	if p.Stamp.Compare(m.newest) > 0 {
		m.newest = p.Stamp
	}
}

func (m *machine) servesAPI() bool {
	return m.etcd != nil && m.made[plan.WriteControlPlane] != "" && m.apiFlag != crashes && m.world.etcd.votes(m) &&
		m.world.etcd.quorate(m.side)
}
