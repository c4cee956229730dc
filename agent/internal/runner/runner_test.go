package runner

import (
	"context"
	"errors"
	"log/slog"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/internal/history"
	"github.com/sealer-seed/sealer/plan"
)

// bench is a host with one thing to keep whole.
type bench struct {
	*Runner
	entries                journal.Entries
	stored                 plan.Plan
	now                    time.Time
	broken, paused, renews bool
	err                    error
	history                string
}

func (b *bench) Read() journal.Entries { return b.entries }

func (b *bench) Write(change func(*journal.Entries)) error { change(&b.entries); return nil }

func (*bench) Knows(kind plan.StepKind) bool { return kind != "from-the-future" }

func (*bench) Remedy(plan.StepKind) string { return "mend it" }

func (b *bench) Execute(_ context.Context, _ plan.Plan, _ plan.Step, permits Permits) error {
	permit := permits.Change
	if b.renews {
		permit = permits.Renewal
	}
	if b.broken {
		if err := permit("start it"); err != nil {
			return err
		}
		b.broken = false
	}
	return b.err
}

// installed has converged on its plan once.
func installed(t *testing.T, reportOnly bool) *bench {
	b := &bench{now: time.Unix(1e9, 0), broken: true, history: filepath.Join(t.TempDir(), "history")}
	b.Runner = New(Config{
		History:   history.New(b.history, slog.Default()),
		ClusterID: "ours", HostID: "me", Journal: b, Executor: b, Log: slog.New(slog.DiscardHandler),
		Store:      func(p plan.Plan) error { b.stored = p; return nil },
		PausedHere: func() bool { return b.paused },
		Now:        func() time.Time { return b.now },
	})
	err := b.Accept(plan.Plan{
		Stamp: plan.Stamp{ClusterID: "ours", Epoch: 2, Generation: 2, Revision: 2}, Host: plan.Host{ID: "me"},
		Steps: []plan.Step{{Kind: plan.StartKubelet}}, ReportOnly: reportOnly,
	})
	b.Pass(t.Context())
	if err != nil || b.broken || !b.Report().Converged || b.entries.AppliedGeneration != 2 {
		t.Fatalf("the install gave %v and %+v", err, b.Report())
	}
	return b
}

// restartAgent keeps only the journal and the stored plan.
func (b *bench) restartAgent() {
	config := b.config
	config.Stored = b.stored
	b.Runner = New(config)
}

func (b *bench) wantBlocked(t *testing.T, reason string) {
	t.Helper()
	b.broken = true
	b.Pass(t.Context())
	if r := b.Report(); !b.broken || r.Converged || r.Failure == nil || !strings.Contains(r.Failure.Message, reason) {
		t.Errorf("want no repair as %q; broken is %t, and the report %+v", reason, b.broken, r)
	}
}

func (b *bench) wantRepair(t *testing.T) {
	t.Helper()
	b.broken = true
	b.Pass(t.Context())
	if b.broken || !b.Report().Converged {
		t.Errorf("no repair: %+v", b.Report())
	}
}

func TestAcceptRefuses(t *testing.T) {
	for _, c := range []struct {
		refusal string
		edit    func(*plan.Plan)
	}{
		{"older", func(p *plan.Plan) { p.Stamp.Revision = 1 }},
		{"older", func(p *plan.Plan) { p.Stamp.Epoch, p.Stamp.Generation = 1, 9 }},
		{"for cluster theirs", func(p *plan.Plan) { p.Stamp.ClusterID = "theirs" }},
		{"for agent you", func(p *plan.Plan) { p.Host.ID = "you" }},
		{"does not know", func(p *plan.Plan) { p.Steps = []plan.Step{{Kind: "from-the-future"}} }},
	} {
		b := installed(t, false)
		held, next := b.Plan().Stamp, b.Plan()
		next.Stamp.Revision++
		c.edit(&next)
		if err := b.Accept(next); err == nil || !strings.Contains(err.Error(), c.refusal) || b.Plan().Stamp != held || b.stored.Stamp != held {
			t.Errorf("want %q and the old plan kept; got %v", c.refusal, err)
		}
	}
}

func TestPause(t *testing.T) {
	b := installed(t, false)
	b.paused = true
	b.wantBlocked(t, "paused")
	b.paused = false
	b.wantRepair(t)

	next := b.Plan()
	next.Paused, next.Stamp.Generation = true, 3
	if err := b.Accept(next); err != nil || !b.Report().Paused {
		t.Fatalf("got %v and %+v", err, b.Report())
	}
	b.wantBlocked(t, "paused")
}

func TestReportOnlyInstallsAndDoesNotRepair(t *testing.T) {
	installed(t, true).wantBlocked(t, "autoRepair is false")
}

// A removal comes later than its generation, which the hosts have matched by then.
func TestACertificateIsRenewedWithoutAutoRepairButNotInAPause(t *testing.T) {
	b := installed(t, true)
	b.renews = true
	b.wantRepair(t)
	b.paused = true
	b.wantBlocked(t, "paused")
}

func TestClearingUpAfterKubeProxyIsNoRepair(t *testing.T) {
	b := installed(t, true)
	next := b.Plan()
	next.Stamp.Revision++
	next.Steps = []plan.Step{{Kind: plan.RemoveServiceProxy}}
	if err := b.Accept(next); err != nil {
		t.Fatal(err)
	}
	b.wantRepair(t)
	if b.Repairs() != 0 {
		t.Error("it counts as a repair")
	}
}

func TestAPlanThatCannotBeStoredIsReported(t *testing.T) {
	b := installed(t, false)
	next, store := b.Plan(), b.config.Store
	next.Stamp.Generation++
	b.config.Store = func(plan.Plan) error { return errors.New("no space left on device") }
	err := b.Accept(next)
	b.Pass(t.Context())
	if err == nil || b.Report().Converged || !strings.Contains(b.Report().Failure.String(), "no space left") {
		t.Errorf("got %v and %+v", err, b.Report())
	}
	b.config.Store = store
	err = b.Accept(next)
	b.Pass(t.Context())
	if err != nil || !b.Report().Converged || b.Report().Failure != nil {
		t.Errorf("with room, got %v and %+v", err, b.Report())
	}
}

func TestARemovalIsNoRepair(t *testing.T) {
	proxy := func(masters ...netip.Addr) plan.Step {
		return plan.Step{Kind: plan.ServeAPIProxy, Input: plan.APIProxyInput{Masters: masters}}
	}
	stays, leaves := netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("192.0.2.2")
	for _, reportOnly := range []bool{false, true} {
		b := installed(t, reportOnly)
		follow := func(step plan.Step) {
			t.Helper()
			next := b.Plan()
			next.Stamp.Revision, next.Steps = next.Stamp.Revision+1, []plan.Step{step}
			if err := b.Accept(next); err != nil {
				t.Fatal(err)
			}
			b.restartAgent()
			b.wantRepair(t)
			if b.Repairs() != 0 {
				t.Errorf("%s counts as a repair after a restart of the agent", step.Kind)
			}
		}
		follow(proxy(stays, leaves))
		follow(proxy(stays))
		if reportOnly {
			b.wantBlocked(t, "autoRepair is false")
		} else {
			b.wantRepair(t)
			if b.Repairs() != 1 {
				t.Error("later damage to the proxy is no repair")
			}
		}
		follow(plan.Step{Kind: plan.Leave, Phase: plan.PhaseLeave})
	}
}

func TestARepairThatDoesNotLastIsGivenUpForAWhile(t *testing.T) {
	b := installed(t, false)
	for range repairsPerWindow {
		b.wantRepair(t)
	}
	b.wantBlocked(t, "gave up")
	if events := b.Report().Events; len(events) != 2 || events[0].Text != "repair: start it" ||
		!strings.Contains(events[1].Text, "gave up after 5 tries") {
		t.Errorf("the events are %+v", events)
	}
	b.now = b.now.Add(repairWindow + time.Second)
	b.wantRepair(t)
}

func TestWaitingFailsOnlyAfterItsGrace(t *testing.T) {
	b := installed(t, false)
	b.err = Waiting{errors.New("not up")}
	if rest, r := b.Pass(t.Context()), b.Report(); rest != 0 || r.Failure != nil || r.Converged || r.Step != plan.StartKubelet {
		t.Errorf("it rests %s, and reports %+v", rest, r)
	}
	b.now = b.now.Add(waitingGrace)
	b.Pass(t.Context())
	if b.Report().Failure == nil || b.Report().Failure.Remedy != "mend it" {
		t.Errorf("it reports %+v", b.Report())
	}
}

func TestFailuresBackOff(t *testing.T) {
	b := installed(t, false)
	b.err = ErrEtcdLost
	var rests []float64
	for range 7 {
		rests = append(rests, b.Pass(t.Context()).Seconds())
	}
	if !slices.Equal(rests, []float64{0.5, 1, 2, 4, 8, 15, 15}) || !b.Report().EtcdLost {
		t.Errorf("it rests %v, and reports %+v", rests, b.Report())
	}
}

func TestTheHistoryHasWorkAndEachKindOfFailureButNoIdling(t *testing.T) {
	b := installed(t, false)
	b.Pass(t.Context())
	b.paused = true
	b.wantBlocked(t, "paused")
	b.wantBlocked(t, "paused")
	b.paused, b.err = false, errors.New("no luck")
	b.Pass(t.Context())
	b.Pass(t.Context())
	b.err = nil
	b.Pass(t.Context())
	b.Pass(t.Context())
	entries, err := history.Read(b.history)
	var got []string
	for _, e := range entries {
		if e.Span != nil {
			got = append(got, e.Span.Name)
		} else {
			got = append(got, strings.Split(e.Event.Text, "\n")[0])
		}
	}
	const failed = "step start-kubelet failed: "
	if want := []string{
		"start-kubelet",
		failed + "did not start it: this host is paused",
		"start it",
		failed + "no luck",
		"start-kubelet",
	}; err != nil ||
		!slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAnImageCountsAsAppliedOnlyOnceAWholePlanHasConverged(t *testing.T) {
	b := installed(t, false)
	next := b.Plan()
	applied := func(core string, awaits plan.Barrier, failure error) string {
		next.Stamp.Revision++
		next.Image.Core, next.Awaits, b.err = core, awaits, failure
		if err := b.Accept(next); err != nil {
			t.Fatal(err)
		}
		b.Pass(t.Context())
		return b.entries.AppliedCore
	}
	got := []string{
		applied("old", "", nil),
		applied("new", plan.BarrierAPI, nil),
		applied("new", "", errors.New("a script failed")),
		applied("new", "", nil),
	}
	if !slices.Equal(got, []string{"old", "old", "old", "new"}) {
		t.Errorf("the journal held %q", got)
	}
}
