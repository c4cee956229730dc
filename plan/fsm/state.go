// Package fsm is the state that the masters replicate with raft, and the changes that its log holds.
//
// Every later release replays old logs, so what Apply makes of a stored change must never change.
// Deciding on changes is the job of package planner, which may.
package fsm

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/internal/values"
)

// State is the replicated state of a cluster, less its keys. It is a value:
// Apply returns a new one and leaves the maps of the old one as they were.
type State struct {
	// Stamp is that of the newest plan.
	Stamp plan.Stamp `json:"stamp"`
	Spec  plan.Spec  `json:"spec"`
	// KubernetesCA is the CA's certificate. Once it is set, BarrierPKI is open.
	KubernetesCA  string `json:"kubernetesCA,omitempty"`
	EtcdClusterID uint64 `json:"etcdClusterID,omitempty"`
	// APIOpen latches BarrierAPI.
	APIOpen bool `json:"apiOpen,omitempty"`
	// NetworkSeen means that, with PluginNone, a Node has been Ready. From then on every Node must be.
	NetworkSeen bool `json:"networkSeen,omitempty"`
	// Paused stops all that the agents would change: repairs, turns, addons and scaling.
	Paused bool `json:"paused,omitempty"`
	// TokenDomain is the DNS domain of the founding. Tokens name it as their issuer, so it stays.
	TokenDomain string `json:"tokenDomain,omitempty"`
	// Restored is the last restore, if there was one.
	Restored plan.Restored `json:"restored,omitzero"`
	// LogRebuilds counts the epochs that began with a rebuilt raft log, and left etcd as it was.
	LogRebuilds uint64 `json:"logRebuilds,omitempty"`
	// DroppedNodes names the Nodes of the hosts that have left the spec, oldest first.
	DroppedNodes []string `json:"droppedNodes,omitempty"`
	// Automatic means that the leader made the spec, whose turns therefore keep to the maintenance window.
	Automatic bool `json:"automatic,omitempty"`
	// AddonImage is the newest image that every host in reach runs. Addons follow it.
	AddonImage plan.Image `json:"addonImage,omitzero"`
	// Addons is by name. Orphans are objects that addons once had, and that are still to be deleted.
	Addons  map[string]AddonRecord `json:"addons,omitempty"`
	Orphans []plan.Object          `json:"orphans,omitempty"`
	// Leftovers are objects that addons once had, and that stay until Spec.Prune names them.
	Leftovers []plan.Object `json:"leftovers,omitempty"`
	// Doubtful are objects of manifests that the first release applied, without recording whether they were there before.
	Doubtful []plan.Object `json:"doubtful,omitempty"`
	// Turns, Repairs, Seats and Plans are by agent ID.
	Turns   map[string]Turn      `json:"turns,omitempty"`
	Repairs map[string]Repair    `json:"repairs,omitempty"`
	Seats   map[string]Seat      `json:"seats,omitempty"`
	Plans   map[string]plan.Plan `json:"plans,omitempty"`
	// Marked holds, by agent ID, the labels and taints that the leader last set. No others are ever removed.
	Marked map[string]plan.Marks `json:"marked,omitempty"`
	// Rollbacks holds, by agent ID, the hosts on which the spec's settings failed. Any of them halts the rollout.
	Rollbacks map[string]Rollback `json:"rollbacks,omitempty"`
	// Recruits is by name, and Retired names the instances that the leader is still to delete.
	Recruits map[string]Recruit `json:"recruits,omitempty"`
	Retired  []string           `json:"retired,omitempty"`
	// PausedWorkers holds the agent IDs of the cloud's workers that were paused when last heard.
	PausedWorkers []string `json:"pausedWorkers,omitempty"`
	// Done holds, for each finished task, the digest of its input.
	Done map[plan.TaskKind]string `json:"done,omitempty"`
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
		s.APIOpen = !s.AwaitsRefounding()
	case c.SeeNetwork:
		s.NetworkSeen = true
	case c.SetMarks != nil:
		s.Marked = values.With(s.Marked, c.SetMarks.HostID, c.SetMarks.Marks)
	case c.RollBack != nil:
		return s.rollBack(*c.RollBack)
	case c.SetSeat != nil:
		if _, member := s.Spec.Host(c.SetSeat.HostID); !member {
			return s, fmt.Errorf("%w: agent %s was replaced", ErrStale, c.SetSeat.HostID)
		}
		if c.SetSeat.Seat.Incarnation < s.Seats[c.SetSeat.HostID].Incarnation {
			return s, fmt.Errorf("%w: agent %s has a later etcd member", ErrStale, c.SetSeat.HostID)
		}
		s.Seats = values.With(s.Seats, c.SetSeat.HostID, c.SetSeat.Seat)
	case c.SetRepair != nil:
		s.Repairs = values.With(s.Repairs, c.SetRepair.HostID, c.SetRepair.Repair)
	case c.SetPaused != nil:
		return s.setPaused(*c.SetPaused), nil
	case len(c.SetPlans) > 0:
		return s.setPlans(c.SetPlans)
	case c.FinishTask != nil:
		s.Done = values.With(s.Done, c.FinishTask.Kind, c.FinishTask.Digest)
	case c.SetTurn != nil:
		return s.setTurn(*c.SetTurn)
	case c.DropHost != "":
		return s.dropHost(c.DropHost)
	case c.Refound != 0:
		return s.refound(c.Refound)
	case c.SetAddonImage != "":
		if c.SetAddonImage != s.Spec.Image.Digest {
			return s, fmt.Errorf("%w: it has another image", ErrStale)
		}
		s.AddonImage = s.Spec.Image
	case c.SetAddon != nil:
		return s.setAddon(*c.SetAddon)
	case len(c.DropOrphans) > 0:
		s.Orphans, s.Leftovers = plan.Without(s.Orphans, c.DropOrphans), plan.Without(s.Leftovers, c.DropOrphans)
		s.Doubtful = plan.Without(s.Doubtful, c.DropOrphans)
	case c.SetRecruit != nil:
		return s.setRecruit(*c.SetRecruit)
	case c.ForgetRetired != "":
		s.Retired = slices.DeleteFunc(slices.Clone(s.Retired), func(name string) bool { return name == c.ForgetRetired })
	case c.SetPausedWorkers != nil:
		s.PausedWorkers = c.SetPausedWorkers.IDs
	default:
		return s, errors.New("the change is empty")
	}
	return s, nil
}

func (s State) found(clusterID string) (State, error) {
	if s.Stamp.ClusterID != "" {
		return s, fmt.Errorf("%w: it is already founded, as %s", ErrStale, s.Stamp.ClusterID)
	}
	s.Stamp = plan.Stamp{ClusterID: clusterID, Epoch: 1}
	return s, nil
}

func (s State) setSpec(c SetSpec) (State, error) {
	if c.Seen != s.Stamp.Generation {
		return s, fmt.Errorf("%w: it is at generation %d, not %d", ErrStale, s.Stamp.Generation, c.Seen)
	}
	held := s.Spec.HostsByID()
	c.Spec = c.over(s.Spec)
	for _, h := range c.Spec.Hosts {
		if slices.Contains(s.Retired, h.Address) {
			return s, fmt.Errorf("%w: the leader is deleting %s", ErrStale, h.Address)
		}
		if seat, seated := s.Seats[h.Replaces]; seated {
			seat.Status = SeatLeaving
			s.Seats = values.With(s.Seats, h.ID, seat)
		}
		// Its etcd member, or its files, may be gone by now. One that dies while it is demoted can still be removed.
		if before := held[h.ID]; s.Turns[h.ID].Stage.Final() && before.Fate != h.Fate && h.Fate != plan.Removed {
			return s, fmt.Errorf("%w: %s is being %s; wait for that to finish", ErrStale, h.Address, before.Fate)
		}
	}
	s.Automatic = c.Automatic
	if c.Spec.Image.Core != s.Spec.Image.Core {
		s.Done = values.WithoutKey(s.Done, plan.BackUp)
	}
	// A host that comes or goes, as when the leader scales the cluster, is no reason to try failed settings again.
	if c.Restore != nil || !sameButForHosts(c.Spec, s.Spec) {
		s.Rollbacks = nil
	}
	if c.Restore != nil {
		return s.restore(c.Spec, *c.Restore)
	}
	return s.withSpec(c.Spec), nil
}

func sameButForHosts(a, b plan.Spec) bool {
	a.Hosts, b.Hosts = nil, nil
	return values.SameJSON(a, b)
}

// withSpec starts a generation, and forgets the hosts that it does not have.
func (s State) withSpec(spec plan.Spec) State {
	s.Spec = spec
	s.Stamp.Generation++
	s.Seats, s.Plans, s.Repairs = ofMembers(s.Seats, spec), ofMembers(s.Plans, spec), ofMembers(s.Repairs, spec)
	s.Marked, s.Rollbacks = ofMembers(s.Marked, spec), ofMembers(s.Rollbacks, spec)
	if s.Turns = ofMembers(s.Turns, spec); !s.APIOpen {
		s.AddonImage = spec.Image
	}
	return s
}

func ofMembers[V any](byID map[string]V, spec plan.Spec) map[string]V {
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
	s.Seats, s.Repairs, s.Rollbacks = maps.Clone(s.Seats), maps.Clone(s.Repairs), nil
	for id, seat := range s.Seats {
		seat.Replaced = nil
		s.Seats[id] = seat
	}
	for id, repair := range s.Repairs {
		if repair.Tries == MaxTries {
			s.Repairs[id] = Repair{Serial: repair.Serial, Until: repair.Until}
		}
	}
	return s
}

func (s State) openPKI(c OpenPKI) (State, error) {
	if s.KubernetesCA != "" || s.Spec.StageOnly {
		return s, fmt.Errorf("%w: it needs no new authorities", ErrStale)
	}
	s.KubernetesCA, s.TokenDomain = c.KubernetesCA, s.Spec.DNS.ClusterDomain()
	return s.seatFounders(), nil
}

func (s State) seatFounders() State {
	founders, seats := s.Spec.StayingMasters(), map[string]Seat{}
	for _, h := range founders {
		seats[h.ID] = Seat{Status: SeatVoter, InitialCluster: plan.InitialCluster(founders), Incarnation: s.Seats[h.ID].Incarnation}
	}
	s.Seats = seats
	return s
}

func (s State) recordEtcd(c RecordEtcd) (State, error) {
	if s.EtcdClusterID != 0 || s.AwaitsRefounding() {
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

func (s State) setPlans(plans []plan.Plan) (State, error) {
	next := s
	next.Stamp.Revision++
	next.Plans = make(map[string]plan.Plan, len(s.Plans)+len(plans))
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
