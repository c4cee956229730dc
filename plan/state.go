package plan

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"
)

// Barrier is something that hosts wait for.
type Barrier string

// The barriers. The first two latch for the whole cluster.
const (
	// BarrierPKI opens when Kubernetes' authorities are committed.
	BarrierPKI Barrier = "pki"
	// BarrierAPI opens when a majority of masters serve the API and nodes may join.
	BarrierAPI Barrier = "api"
	// BarrierEtcdSeat holds a later master until etcd has added it as a learner.
	BarrierEtcdSeat Barrier = "etcd-seat"
	// BarrierSlot holds back a change to a control plane until all other masters serve.
	BarrierSlot Barrier = "slot"
	// BarrierInstall holds staged hosts until the operator asks for the install.
	BarrierInstall Barrier = "install"
)

// State is the replicated state of a cluster, less its keys. It is a value:
// Apply returns a new one and leaves the maps of the old one as they were.
type State struct {
	// Stamp is that of the newest plan.
	Stamp Stamp `json:"stamp"`
	Spec  Spec  `json:"spec"`
	// KubernetesCA is the CA's certificate. Once it is set, BarrierPKI is open.
	KubernetesCA  string `json:"kubernetesCA,omitempty"`
	EtcdClusterID uint64 `json:"etcdClusterID,omitempty"`
	// APIOpen latches BarrierAPI.
	APIOpen bool `json:"apiOpen,omitempty"`
	// Paused stops all repair.
	Paused bool `json:"paused,omitempty"`
	// Repairs, Seats and Plans are by agent ID.
	Repairs map[string]Repair `json:"repairs,omitempty"`
	Seats   map[string]Seat   `json:"seats,omitempty"`
	Plans   map[string]Plan   `json:"plans,omitempty"`
	// Done holds, for each finished task, the digest of its input.
	Done map[TaskKind]string `json:"done,omitempty"`
}

// Seat is a master's membership of etcd.
type Seat struct {
	Status SeatStatus `json:"status"`
	// MemberID is etcd's ID for the member; zero until etcd has told it.
	MemberID uint64 `json:"memberID,omitempty"`
	// InitialCluster is the member list with which this member first starts.
	InitialCluster string `json:"initialCluster,omitempty"`
	// Incarnation counts the members that this seat had before.
	Incarnation uint64 `json:"incarnation,omitempty"`
	// Replaced holds the times of its recent automatic replacements.
	Replaced []time.Time `json:"replaced,omitempty"`
}

// Vacated is the seat once its member has left etcd: reserved for the next one.
func (s Seat) Vacated() Seat {
	return Seat{Status: SeatReserved, Incarnation: s.Incarnation + 1, Replaced: s.Replaced}
}

// running reports whether the seat has a member that is meant to run.
func (s Seat) running() bool { return s.Status == SeatVoter || s.Status == SeatLearner }

// SeatStatus is how far a master has come in joining etcd.
type SeatStatus string

// A founder starts as a voter, and a later master as reserved. A member whose data
// is lost leaves, and its seat is then reserved again.
const (
	SeatLeaving  SeatStatus = "leaving"
	SeatReserved SeatStatus = "reserved"
	SeatLearner  SeatStatus = "learner"
	SeatVoter    SeatStatus = "voter"
)

// Change is one entry of the log. Exactly one field is set.
type Change struct {
	// Found is the ID of the cluster that this log belongs to.
	Found      string        `json:"found,omitempty"`
	SetSpec    *SetSpec      `json:"setSpec,omitempty"`
	OpenPKI    *OpenPKI      `json:"openPKI,omitempty"`
	RecordEtcd *RecordEtcd   `json:"recordEtcd,omitempty"`
	OpenAPI    bool          `json:"openAPI,omitempty"`
	SetSeat    *SetSeat      `json:"setSeat,omitempty"`
	SetPlans   []Plan        `json:"setPlans,omitempty"`
	FinishTask *FinishedTask `json:"finishTask,omitempty"`
	SetRepair  *SetRepair    `json:"setRepair,omitempty"`
	// SetPaused, when false, also forgets the repairs that were given up.
	SetPaused *bool `json:"setPaused,omitempty"`
}

// SetSpec replaces the spec, if the generation is still the one that the operator saw.
type SetSpec struct {
	Spec Spec   `json:"spec"`
	Seen uint64 `json:"seen"`
}

// OpenPKI opens BarrierPKI, and makes the masters of that moment etcd's founders.
type OpenPKI struct {
	KubernetesCA string `json:"kubernetesCA"`
}

// RecordEtcd ends the founding of etcd: no later plan can found a member.
type RecordEtcd struct {
	ClusterID uint64 `json:"clusterID"`
	// MemberIDs is by agent ID.
	MemberIDs map[string]uint64 `json:"memberIDs"`
}

// SetSeat advances one master's membership of etcd.
type SetSeat struct {
	HostID string `json:"hostID"`
	Seat   Seat   `json:"seat"`
}

// SetRepair begins, advances or ends the repair of one host's Node.
type SetRepair struct {
	HostID string `json:"hostID"`
	Repair Repair `json:"repair"`
}

// FinishedTask records that a task ran with the input that has this digest.
type FinishedTask struct {
	Kind   TaskKind `json:"kind"`
	Digest string   `json:"digest"`
}

// ErrStale marks a change that was decided from a state that has since moved on.
var ErrStale = errors.New("the cluster changed meanwhile")

// Apply returns the state after a change, or why the change is refused.
func (s State) Apply(c Change) (State, error) {
	switch {
	case c.Found != "":
		return s.found(c.Found)
	case s.Stamp.ClusterID == "":
		return s, errors.New("the cluster is not founded")
	case c.SetSpec != nil:
		return s.setSpec(*c.SetSpec)
	case c.OpenPKI != nil:
		return s.openPKI(*c.OpenPKI)
	case c.RecordEtcd != nil:
		return s.recordEtcd(*c.RecordEtcd)
	case c.OpenAPI:
		s.APIOpen = true
	case c.SetSeat != nil:
		if _, member := s.Spec.Host(c.SetSeat.HostID); !member {
			return s, fmt.Errorf("%w: agent %s was replaced", ErrStale, c.SetSeat.HostID)
		}
		s.Seats = with(s.Seats, c.SetSeat.HostID, c.SetSeat.Seat)
	case c.SetRepair != nil:
		s.Repairs = with(s.Repairs, c.SetRepair.HostID, c.SetRepair.Repair)
	case c.SetPaused != nil:
		return s.setPaused(*c.SetPaused), nil
	case len(c.SetPlans) > 0:
		return s.setPlans(c.SetPlans)
	case c.FinishTask != nil:
		s.Done = with(s.Done, c.FinishTask.Kind, c.FinishTask.Digest)
	default:
		return s, errors.New("the change is empty")
	}
	return s, nil
}

func (s State) found(clusterID string) (State, error) {
	if s.Stamp.ClusterID != "" {
		return s, fmt.Errorf("%w: it is already founded, as %s", ErrStale, s.Stamp.ClusterID)
	}
	s.Stamp = Stamp{ClusterID: clusterID, Epoch: 1}
	return s, nil
}

func (s State) setSpec(c SetSpec) (State, error) {
	if c.Seen != s.Stamp.Generation {
		return s, fmt.Errorf("%w: it is at generation %d, not %d", ErrStale, s.Stamp.Generation, c.Seen)
	}
	for _, h := range c.Spec.Hosts {
		if seat, seated := s.Seats[h.Replaces]; seated {
			seat.Status = SeatLeaving
			s.Seats = with(s.Seats, h.ID, seat)
		}
	}
	return s.withSpec(c.Spec), nil
}

// withSpec starts a generation, and forgets the hosts that it does not have.
func (s State) withSpec(spec Spec) State {
	s.Spec = spec
	s.Stamp.Generation++
	s.Seats, s.Plans, s.Repairs = ofMembers(s.Seats, spec), ofMembers(s.Plans, spec), ofMembers(s.Repairs, spec)
	return s
}

func ofMembers[V any](byID map[string]V, spec Spec) map[string]V {
	kept := map[string]V{}
	for _, h := range spec.Hosts {
		if value, ok := byID[h.ID]; ok {
			kept[h.ID] = value
		}
	}
	return kept
}

func (s State) setPaused(paused bool) State {
	if s.Paused = paused; paused {
		return s
	}
	s.Seats, s.Repairs = maps.Clone(s.Seats), maps.Clone(s.Repairs)
	for id, seat := range s.Seats {
		seat.Replaced = nil
		s.Seats[id] = seat
	}
	for id, repair := range s.Repairs {
		if repair.Tries == maxTries {
			s.Repairs[id] = Repair{Serial: repair.Serial, Until: repair.Until}
		}
	}
	return s
}

// Recovered is the state with which one master starts afresh after quorum was lost
// for good. Its etcd member is the only one; the masters in rejoining get new ones;
// all other masters leave the spec. The new epoch outranks every plan of the old log.
func (s State) Recovered(survivor string, rejoining []string) (State, error) {
	if s.Seats[survivor].Status != SeatVoter || s.EtcdClusterID == 0 {
		return s, errors.New("this master was never a voting member of a running etcd")
	}
	spec := s.Spec
	spec.Hosts = slices.DeleteFunc(slices.Clone(spec.Hosts), func(h Host) bool {
		return h.Role == Master && h.ID != survivor && !slices.Contains(rejoining, h.ID)
	})
	s = s.withSpec(spec)
	s.Stamp.Epoch++
	for _, h := range spec.Masters() {
		if h.ID != survivor {
			s.Seats[h.ID] = s.Seats[h.ID].Vacated()
		}
	}
	return s, nil
}

func (s State) openPKI(c OpenPKI) (State, error) {
	if s.KubernetesCA != "" || s.Spec.StageOnly {
		return s, fmt.Errorf("%w: it needs no new authorities", ErrStale)
	}
	s.KubernetesCA = c.KubernetesCA
	founders := s.Spec.Masters()
	s.Seats = make(map[string]Seat, len(founders))
	for _, h := range founders {
		s.Seats[h.ID] = Seat{Status: SeatVoter, InitialCluster: InitialCluster(founders)}
	}
	return s, nil
}

func (s State) recordEtcd(c RecordEtcd) (State, error) {
	if s.EtcdClusterID != 0 {
		return s, fmt.Errorf("%w: etcd is already recorded, as %x", ErrStale, s.EtcdClusterID)
	}
	s.EtcdClusterID = c.ClusterID
	s.Seats = maps.Clone(s.Seats)
	for id, seat := range s.Seats {
		// The operator may have replaced a founder since etcd was asked.
		h, _ := s.Spec.Host(id)
		seat.MemberID = cmp.Or(c.MemberIDs[id], c.MemberIDs[h.Replaces])
		s.Seats[id] = seat
	}
	return s, nil
}

func (s State) setPlans(plans []Plan) (State, error) {
	next := s
	next.Stamp.Revision++
	next.Plans = make(map[string]Plan, len(s.Plans)+len(plans))
	maps.Copy(next.Plans, s.Plans)
	for _, p := range plans {
		if p.Stamp.Generation != s.Stamp.Generation {
			return s, fmt.Errorf("%w: the plan is for generation %d", ErrStale, p.Stamp.Generation)
		}
		p.Stamp = next.Stamp
		next.Plans[p.Host.ID] = p
	}
	return next, nil
}

func with[K comparable, V any](m map[K]V, key K, value V) map[K]V {
	next := make(map[K]V, len(m)+1)
	maps.Copy(next, m)
	next[key] = value
	return next
}
