package coordinator

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/transport/api"
)

func TestApplyComparesAndSets(t *testing.T) {
	t.Parallel()
	masters := bootstrap(t, 3)
	commitSpec(t, stagedSpec(masters...), masters...)
	leader, _ := leaderAndFollowers(t, masters)

	name := func(i int) string { return fmt.Sprintf("seed-%d.example.com", i) }
	errs := make([]error, 9)
	var seeds sync.WaitGroup
	for i := range errs {
		seeds.Go(func() {
			spec := stagedSpec(masters...)
			spec.CertSANs = []string{name(i)}
			errs[i] = masters[i%len(masters)].apply(t.Context(), spec, 1)
		})
	}
	seeds.Wait()
	winner := slices.Index(errs, nil)
	if winner < 0 {
		t.Fatalf("no seed won: %v", errs)
	}
	for i, err := range errs {
		if i != winner {
			wantCode(t, name(i), err, codes.Aborted)
		}
	}

	// The log itself refuses too, since a leader's check and its commit are two acts.
	if err := leader.commit(fsm.SetSpec{Spec: stagedSpec(masters...), Seen: 1}, attachments{}); !errors.Is(
		err,
		fsm.ErrStale,
	) {
		t.Errorf("a stale entry gave %v", err)
	}
	wantCode(t, "removing a host", leader.apply(t.Context(), stagedSpec(masters[:2]...), 2), codes.InvalidArgument)
	huge := stagedSpec(masters...)
	huge.CertSANs = []string{strings.Repeat("x", maxEntryBytes)}
	wantCode(t, "a spec past the limit", leader.apply(t.Context(), huge, 2), codes.InvalidArgument)

	if state := leader.machine.state(); state.Stamp.Generation != 2 || !slices.Equal(state.Spec.CertSANs, []string{name(winner)}) {
		t.Errorf("generation %d has %.40q, and %s won", state.Stamp.Generation, state.Spec.CertSANs, name(winner))
	}
}

func TestTextsWithinTheirLimitsCommitWhateverTheirCharacters(t *testing.T) {
	t.Parallel()
	masters := bootstrap(t, 2)
	leader, followers := leaderAndFollowers(t, masters)
	spec := stagedSpec(masters...)
	spec.Manifests = []plan.Manifest{{Text: strings.Repeat(`<&>"`, 1<<18)}}
	spec.Rendered.Files = map[string]string{"etc/odd": strings.Repeat("\x01", 1<<20)}
	must(t, followers[0].apply(t.Context(), spec, 0))
	if got := leader.machine.state().Spec; !slices.Equal(got.Manifests, spec.Manifests) || len(got.Rendered.Files["etc/odd"]) != 1<<20 {
		t.Error("the texts have changed on their way")
	}
	if size := len(api.Encode(spec.Manifests)); size > 2<<20 {
		t.Errorf("1 MiB of markup takes %d bytes", size)
	}
}

func TestFollowersForwardOnce(t *testing.T) {
	t.Parallel()
	masters, worker := bootstrap(t, 3), newHost(t, plan.Worker)
	leader, followers := leaderAndFollowers(t, masters)
	via := followers[0]
	commitSpec(t, stagedSpec(append(slices.Clone(masters), worker)...), via, followers[1], leader)
	worker.enrolThrough(t, via)
	worker.report(t, via, plan.Report{Fetched: 42})
	_, err := via.Cluster().Pause(t.Context(), &api.PauseRequest{Paused: true, By: "ada@laptop"})
	must(t, err)
	eventually(t, "every master knows who paused", func() bool {
		return slices.ContainsFunc(followers[1].Events(), func(e plan.Event) bool { return e.By == "ada@laptop" && !e.Time.IsZero() })
	})

	summary := via.view(t)
	if summary.Leader != leader.entry.Address || summary.Generation != 1 || !summary.Paused || summary.Hosts[3].Fetched != 42 {
		t.Errorf("the view through a follower is %+v", summary)
	}
	_, err = api.NewClusterClient(followers[1].conn(t, via)).View(t.Context(), &api.ViewRequest{})
	wantCode(t, "a call that was already passed on", err, codes.Unavailable)
}
