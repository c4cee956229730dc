package plan

import (
	"cmp"
	"fmt"

	"github.com/sealer-seed/sealer/plan/lists"
)

// Stamp says which cluster a plan belongs to and orders that cluster's plans.
type Stamp struct {
	ClusterID string `json:"clusterID"`
	// Epoch outranks the other counters, so that a restored log can supersede newer plans.
	Epoch uint64 `json:"epoch"`
	// Generation is that of the spec.
	Generation uint64 `json:"generation"`
	// Revision orders plans of one generation: each opened barrier adds steps.
	Revision uint64 `json:"revision"`
}

// Compare orders two stamps of one cluster, older first.
func (s Stamp) Compare(o Stamp) int {
	return cmp.Or(cmp.Compare(s.Epoch, o.Epoch), cmp.Compare(s.Generation, o.Generation), cmp.Compare(s.Revision, o.Revision))
}

// Plan is everything that one host is to converge on. Its only secrets are the logins of
// registries and proxies, the host's own listed files, and any in scripts' variables and files.
type Plan struct {
	Stamp    Stamp    `json:"stamp"`
	Host     Host     `json:"host"`
	Image    Image    `json:"image"`
	DataRoot DataRoot `json:"dataRoot,omitempty"`
	Steps    []Step   `json:"steps"`
	// Awaits is what must happen before the plan gains its remaining steps.
	Awaits Barrier `json:"awaits,omitempty"`
	// Paused forbids every change to the host; ReportOnly forbids repairs.
	Paused     bool `json:"paused,omitempty"`
	ReportOnly bool `json:"reportOnly,omitempty"`
	// LogRebuilds is the state's.
	LogRebuilds uint64 `json:"logRebuilds,omitempty"`
	// NextImage is the digest of an image to fetch ahead, for when the host has a rollout slot.
	NextImage string `json:"nextImage,omitempty"`
}

// Phase groups steps for progress and status.
type Phase string

// The phases, in order.
const (
	PhasePreflight    Phase = "preflight"
	PhaseFetch        Phase = "fetch"
	PhaseRuntime      Phase = "runtime"
	PhaseControlPlane Phase = "control-plane"
	PhaseJoin         Phase = "join"
	PhaseAddons       Phase = "addons"
	PhaseReady        Phase = "ready"
	PhaseLeave        Phase = "leave"
	// PhaseUnknown is that of a host which has not reported.
	PhaseUnknown Phase = "unknown"
)

// Step finds the step of a kind.
func (p Plan) Step(kind StepKind) (Step, bool) {
	return lists.Find(p.Steps, func(s Step) bool { return s.Kind == kind })
}

// MayFollow reports why a host that holds a plan with the given stamp must refuse p.
func (p Plan) MayFollow(held Stamp, hostID string) error {
	switch {
	case p.Stamp.ClusterID != held.ClusterID:
		return fmt.Errorf("the plan is for cluster %s, and this host belongs to %s", p.Stamp.ClusterID, held.ClusterID)
	case p.Host.ID != hostID:
		return fmt.Errorf("the plan is for agent %s, and this is %s", p.Host.ID, hostID)
	case p.Stamp.Compare(held) < 0:
		return fmt.Errorf("the plan (%+v) is older than the one held (%+v)", p.Stamp, held)
	}
	return nil
}
