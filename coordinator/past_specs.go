package coordinator

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/transport/api"
)

// Every snapshot and checkpoint holds the past specs. The newest is kept whatever its size.
const (
	keptSpecs     = 20
	keptSpecBytes = 8 << 20
)

// pastSpec is a spec that a later generation has replaced.
type pastSpec struct {
	Generation uint64 `json:"generation"`
	// ByLeader means that the leader replaced it, and no operator.
	ByLeader bool            `json:"byLeader,omitempty"`
	Spec     json.RawMessage `json:"spec"`
}

// pastSpecs is oldest first, and never changed in place.
type pastSpecs []pastSpec

// with adds the spec of a state that an entry has just replaced. It passes over one that the leader both made and replaced,
// so that a day of autoscaling does not push out what operators applied.
func (p pastSpecs) with(replaced fsm.State, by plan.Event) pastSpecs {
	byLeader := by.Kind != plan.EventOperator
	if replaced.Stamp.Generation == 0 || (byLeader && len(p) > 0 && p[len(p)-1].ByLeader) {
		return p
	}
	spec := replaced.Spec
	spec.Rendered, spec.Image.Product = plan.Rendered{}, plan.Product{}
	p = append(slices.Clone(p), pastSpec{replaced.Stamp.Generation, byLeader, api.Encode(spec)})
	size := 0
	for _, past := range p {
		size += len(past.Spec)
	}
	for len(p) > keptSpecs || (len(p) > 1 && size > keptSpecBytes) {
		size, p = size-len(p[0].Spec), p[1:]
	}
	return p
}

// specAt gives the spec of the present generation or a past one, as JSON.
func (c contents) specAt(generation uint64) ([]byte, error) {
	if generation == c.State.Stamp.Generation {
		return api.Encode(c.State.Spec), nil
	}
	var kept []string
	for _, past := range c.PastSpecs {
		if past.Generation == generation {
			return past.Spec, nil
		}
		kept = append(kept, fmt.Sprint(past.Generation))
	}
	kept = append(kept, fmt.Sprint(c.State.Stamp.Generation))
	return nil, status.Errorf(codes.NotFound, "the cluster does not have it; choose one of %s", strings.Join(kept, ", "))
}
