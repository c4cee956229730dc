package actions

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet/fleettest"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/progress"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

func yes(string) error { return nil }

// open is the start of a command for the named machines. It forgets the calls of earlier ones.
func (s *site) open(names ...string) *fleet.Fleet {
	s.with(func() { s.calls = nil })
	f, err := fleet.Open(fleet.Config{File: s.file(names...), Home: s.home, Progress: progress.New(io.Discard)})
	if err != nil {
		s.t.Fatal(err)
	}
	return f
}

// apply fails on any question, unless options has a Confirm.
func (s *site) apply(ctx context.Context, options ApplyOptions, names ...string) (Outcome, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if options.Confirm == nil {
		options.Confirm = errors.New
	}
	f := s.open(names...)
	defer f.Close()
	return Apply(ctx, f, options)
}

// running is a site whose first machines are a cluster. The masters have had the image from the start.
func running(t *testing.T, members int, names ...string) *site {
	s := newSite(t, newLaptop(t), names...)
	s.received = s.image.Size()
	if _, err := s.apply(t.Context(), ApplyOptions{}, names[:members]...); err != nil {
		t.Fatal(err)
	}
	return s
}

// made lists those of the last command's calls that have one of these names.
func (s *site) made(names ...string) (calls []string) {
	s.with(func() {
		for _, call := range s.calls {
			if _, name, _ := strings.Cut(call, " "); slices.Contains(names, name) {
				calls = append(calls, call)
			}
		}
	})
	return calls
}

// wantChanges compares the last command's calls that leave something behind, in any order.
func (s *site) wantChanges(want ...string) {
	s.t.Helper()
	got := s.made("install", "Claim", "Enrol", "Bootstrap", "Apply", "PutChunk")
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		s.t.Errorf("the changes are %q, want %q", got, want)
	}
	s.with(func() {
		for _, m := range s.machines {
			if len(m.staged) > 0 {
				s.t.Errorf("%s keeps an uploaded agent", m.name)
			}
		}
	})
}

// wantSpec compares the generation, and the hosts as "name role removal". Each must have its own machine's ID and address.
func (s *site) wantSpec(generation uint64, want ...string) {
	s.t.Helper()
	s.with(func() {
		var got []string
		for _, h := range s.state.Spec.Hosts {
			got = append(got, strings.TrimSpace(fmt.Sprint(h.NodeName, " ", h.Role, " ", h.Removal)))
			m := s.machines[slices.IndexFunc(s.machines, func(m *machine) bool { return m.name == h.NodeName })]
			if !h.Leaves() && (h.ID != m.id || h.IP != m.ip || h.Address != m.address || h.Facts.MachineID != m.name || !m.enrolled) {
				s.t.Errorf("%s has the entry %+v, and being enrolled is %t", m.name, h, m.enrolled)
			}
		}
		if !slices.Equal(got, want) || s.state.Stamp.Generation != generation {
			s.t.Errorf("generation %d has %q, want %d with %q", s.state.Stamp.Generation, got, generation, want)
		}
	})
}

func TestApplyMakesANewCluster(t *testing.T) {
	t.Parallel()
	names := []string{"m1", "m2", "m3", "w1"}
	s := newSite(t, newLaptop(t), names...)
	outcome, err := s.apply(t.Context(), ApplyOptions{}, names...)
	if err != nil || !outcome.Changed || !outcome.Status.Ready {
		t.Fatalf("got %+v: %v", outcome, err)
	}
	s.wantSpec(1, "m1 master", "m2 master", "m3 master", "w1 node")
	var order []string
	for _, call := range s.made("probe", "upload", "copy", "preflight", "check-connectivity", "install", "unstage", "Claim", "Enrol",
		"Bootstrap", "Apply", "PutChunk") {
		order = append(order, strings.Fields(call)[1])
	}
	const want = "probe upload copy preflight check-connectivity install unstage Claim Enrol Bootstrap Apply Enrol PutChunk"
	if got := strings.Join(slices.Compact(order), " "); got != want {
		t.Errorf("the order is %s\nwant %s", got, want)
	}
	if got := s.made("upload", "Claim", "Apply"); !slices.Equal(got, []string{"m1 upload", "m1 Claim", "m1 Apply"}) {
		t.Errorf("what is done once, on the first master, is %q", got)
	}
	s.with(func() {
		spec := s.state.Spec
		if s.received != s.image.Size() || spec.Image.Digest != string(s.image.Digest) || spec.Agents["amd64"] == "" {
			t.Errorf("%d bytes were uploaded, for %+v and the agents %v", s.received, spec.Image, spec.Agents)
		}
		if !spec.Hosts[0].First || spec.Hosts[1].First || spec.Hosts[3].Joined != 0 {
			t.Errorf("the hosts are %+v", spec.Hosts)
		}
	})
}

func TestAnUnchangedApplyChangesNothing(t *testing.T) {
	t.Parallel()
	s := running(t, 2, "m1", "w1")
	if outcome, err := s.apply(t.Context(), ApplyOptions{}, "m1", "w1"); err != nil || outcome.Changed || !outcome.Status.Ready {
		t.Errorf("got %+v: %v", outcome, err)
	}
	s.wantChanges()
	if got := s.made("upload", "preflight"); got != nil {
		t.Errorf("members got %q", got)
	}
}

func TestApplyAddsAWorker(t *testing.T) {
	t.Parallel()
	s := running(t, 2, "m1", "w1", "w2")
	_, err := s.apply(t.Context(), ApplyOptions{}, "m1", "w1", "w2")
	fleettest.WantError(t, "apply", err, "")
	s.wantChanges("w2 install", "m1 Apply", "w2 Enrol")
	s.wantSpec(2, "m1 master", "w1 node", "w2 node")
	s.with(func() {
		if hosts := s.state.Spec.Hosts; hosts[1].Joined != 0 || hosts[2].Joined != 2 {
			t.Errorf("the hosts are %+v", hosts)
		}
	})
}

func TestARemovalNeedsPruneAndAYes(t *testing.T) {
	t.Parallel()
	s := running(t, 2, "m1", "w1", "w2")
	_, err := s.apply(t.Context(), ApplyOptions{}, "m1", "w2")
	fleettest.WantError(t, "without --prune", err, "add --prune")
	if !badinput.Is(err) {
		t.Errorf("%v is no mistake in the input", err)
	}
	s.wantChanges()
	_, err = s.apply(t.Context(), ApplyOptions{Prune: true}, "m1", "w2")
	fleettest.WantError(t, "with a no", err, "drain "+s.machines[1].address+" (node w1)")
	s.wantChanges()
	_, err = s.apply(t.Context(), ApplyOptions{Prune: true, Confirm: yes}, "m1")
	fleettest.WantError(t, "with a yes", err, "")
	s.wantSpec(2, "m1 master", "w1 node removed")
	if got := s.made("await-uninstall"); !slices.Equal(got, []string{"w1 await-uninstall"}) {
		t.Errorf("it looked at %q", got)
	}
}

func TestApplyDoesNotOverwriteACommitThatItHasNotSeen(t *testing.T) {
	t.Parallel()
	s := running(t, 1, "m1", "w1")
	s.with(func() {
		s.onCall = func(call string) {
			if theirs := s.state.Spec; call == "install" {
				theirs.Renewal++
				fleettest.WantError(t, "their commit", s.commit(theirs, 1), "")
			}
		}
	})
	_, err := s.apply(t.Context(), ApplyOptions{}, "m1", "w1")
	fleettest.WantError(t, "apply", err, "someone else has just changed the cluster")
	s.wantSpec(2, "m1 master")

	s.with(func() { s.onCall = nil })
	_, err = s.apply(t.Context(), ApplyOptions{}, "m1", "w1")
	fleettest.WantError(t, "the next apply", err, "")
	s.wantSpec(3, "m1 master", "w1 node")
	s.with(func() {
		if s.state.Spec.Renewal != 1 {
			t.Error("their change was lost")
		}
	})
}

func TestAFailingPreflightChangesNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t, newLaptop(t), "m1", "w1")
	s.machines[1].findings = []api.Finding{{Check: "disk", Problem: "it is too small", Remedy: "grow it"}}
	_, err := s.apply(t.Context(), ApplyOptions{}, "m1", "w1")
	fleettest.WantError(t, "apply", err, s.machines[1].address+": it is too small")
	s.wantChanges()
}

func TestAReimagedHostIsTakenBackOnlyWithReplace(t *testing.T) {
	t.Parallel()
	s := running(t, 2, "m1", "w1")
	w := s.machines[1]
	var old string
	s.with(func() { old, w.id, w.enrolled = w.id, "", false })
	_, err := s.apply(t.Context(), ApplyOptions{}, "m1", "w1")
	fleettest.WantError(t, "without --replace", err, "--replace")
	s.wantChanges()
	_, err = s.apply(t.Context(), ApplyOptions{Replace: []string{w.address}}, "m1", "w1")
	fleettest.WantError(t, "with --replace", err, "")
	s.wantSpec(2, "m1 master", "w1 node")
	s.with(func() {
		if got := s.state.Spec.Hosts[1].Replaces; got != old {
			t.Errorf("it replaces %q", got)
		}
	})
}

func TestPlanAndCheckChangeNothing(t *testing.T) {
	t.Parallel()
	s := running(t, 1, "m1", "w1")
	f := s.open("m1", "w1")
	preview, err := Plan(t.Context(), f, ApplyOptions{})
	lines := preview.Lines
	f.Close()
	if text := strings.Join(lines, "\n"); err != nil || !strings.Contains(text, s.machines[1].address+" ("+string(plan.Worker)+" w1)") {
		t.Errorf("the plan is %q: %v", text, err)
	}
	s.wantChanges()

	f = s.open("m1", "w1")
	report, err := Check(t.Context(), f)
	f.Close()
	if got := s.made("preflight"); err != nil || report.Hosts != 2 || report.Table != "" || !slices.Equal(got, []string{"w1 preflight"}) {
		t.Errorf("check ran %q, and reports %+v: %v", got, report, err)
	}
	s.wantChanges()
}

// The call at which the seed is killed has its effect. No later one is made, so the seed cannot clean up either.
func TestApplyMayBeKilledAtAnyCall(t *testing.T) {
	t.Parallel()
	l, names := newLaptop(t), []string{"m1", "m2", "w1"}
	for fatal, killed := 1, true; killed && !t.Failed(); fatal++ {
		t.Run(fmt.Sprint(fatal), func(t *testing.T) {
			s := newSite(t, l, names...)
			ctx, kill := context.WithCancel(t.Context())
			defer kill()
			s.received = s.image.Size()
			s.onCall = func(string) {
				s.cutOff = len(s.calls) == fatal
				if s.cutOff {
					kill()
				}
			}
			_, _ = s.apply(ctx, ApplyOptions{}, names...)
			var last string
			s.with(func() { killed, last, s.cutOff, s.onCall = s.cutOff, s.calls[len(s.calls)-1], false, nil })
			if outcome, err := s.apply(t.Context(), ApplyOptions{}, names...); err != nil || !outcome.Status.Ready {
				t.Fatalf("after a kill at %s: %v", last, err)
			}
			s.wantSpec(1, "m1 master", "m2 master", "w1 node")
		})
	}
}
