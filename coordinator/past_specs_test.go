package coordinator

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/lists"
	"github.com/sealer-seed/sealer/transport/api"
)

func TestAPastSpecAndItsMessageOutlastARestart(t *testing.T) {
	t.Parallel()
	head := bootstrap(t, 1)[0]
	for generation := range uint64(3) {
		spec := stagedSpec(head)
		spec.CertSANs = []string{fmt.Sprint("san-", generation+1)}
		request := &api.ApplyRequest{SpecJson: api.Encode(spec), SeenGeneration: generation, Message: "commit " + spec.CertSANs[0]}
		eventually(t, "the spec is committed", func() bool {
			_, _ = head.Cluster().Apply(t.Context(), request) // there may be no leader yet
			return head.Generation() > generation
		})
	}
	must(t, head.raft.Snapshot().Error())
	head.stop()
	head.start(t)
	head.leadAlone(t)
	head.view(t)

	for generation := uint64(1); generation <= 3; generation++ {
		response, err := head.Cluster().View(t.Context(), &api.ViewRequest{SpecGeneration: generation})
		must(t, err)
		spec, err := api.Decode[plan.Spec](response.GetSpecJson())
		if err != nil || spec.CertSANs[0] != fmt.Sprint("san-", generation) {
			t.Errorf("generation %d has %q: %v", generation, spec.CertSANs, err)
		}
	}
	_, err := head.Cluster().View(t.Context(), &api.ViewRequest{SpecGeneration: 4})
	wantCode(t, "a generation to come", err, codes.NotFound)
	if !slices.ContainsFunc(head.Events(), func(e plan.Event) bool {
		return e.Message == "commit san-2" && slices.Contains(e.Details, `cluster: certSANS: ["san-1"] -> ["san-2"]`)
	}) {
		t.Errorf("the events are %+v", head.Events())
	}
}

func TestPastSpecsAreBounded(t *testing.T) {
	var past pastSpecs
	var state fsm.State
	replace := func(times int, kind plan.EventKind) (kept []uint64) {
		for range times {
			state.Stamp.Generation++
			past = past.with(state, plan.Event{Kind: kind})
		}
		return lists.Map(past, func(p pastSpec) uint64 { return p.Generation })
	}
	replace(1, plan.EventOperator)
	replace(100, plan.EventAutomatic)
	if kept := replace(1, plan.EventOperator); !slices.Equal(kept, []uint64{1, 2, 102}) {
		t.Errorf("after much scaling, %v are kept", kept)
	}
	if kept := replace(50, plan.EventOperator); len(kept) != keptSpecs || kept[keptSpecs-1] != state.Stamp.Generation {
		t.Errorf("after many applies, %v are kept", kept)
	}
	state.Spec.Name = strings.Repeat("x", keptSpecBytes)
	if kept := replace(2, plan.EventOperator); !slices.Equal(kept, []uint64{state.Stamp.Generation}) {
		t.Errorf("of huge specs, %v are kept", kept)
	}
}
