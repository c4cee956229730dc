package plan

import (
	"errors"
	"fmt"
	"maps"
	"slices"
)

// Restore is what a backup brings to the state. Every master has been given its snapshot.
type Restore struct {
	Snapshot     string `json:"snapshot"`
	KubernetesCA string `json:"kubernetesCA"`
	TokenDomain  string `json:"tokenDomain,omitempty"`
	// Leftovers are the objects that addons had made in the snapshot. The spec's addons take theirs back, and the rest stay.
	Leftovers []Object `json:"leftovers,omitempty"`
	// Doubtful become State.Doubtful.
	Doubtful []Object `json:"doubtful,omitempty"`
	// Objects become orphans. Only entries in older logs have them.
	Objects []Object `json:"objects,omitempty"`
	// Ran has the commands whose work is in the snapshot, and that must not run again.
	Ran map[string]AddonRecord `json:"ran,omitempty"`
}

// Restored says from what, and in which generation, etcd was founded anew.
type Restored struct {
	// Snapshot is a digest, and the name of a file in RestoreDir.
	Snapshot   string `json:"snapshot"`
	Generation uint64 `json:"generation"`
}

// RestoreFrom describes the restore of a backup that holds this state, beside a snapshot with this digest.
func (s State) RestoreFrom(snapshot string) Restore {
	ran := maps.Clone(s.Addons)
	maps.DeleteFunc(ran, func(_ string, record AddonRecord) bool { return record.Digest != ranOnce })
	return Restore{Ran: ran, Snapshot: snapshot, KubernetesCA: s.KubernetesCA, TokenDomain: s.TokenDomain, Leftovers: deletable(s.OwnedObjects()), Doubtful: s.allDoubtful()}
}

// MayRestore says why a restore to the next spec would stop with the old etcd set aside and the new one not founded.
func (s Status) MayRestore(next Spec) error {
	var obstacles []error
	if s.Paused {
		obstacles = append(obstacles, errors.New("the cluster is paused; run `sealer-seed resume`"))
	}
	for _, h := range s.Hosts {
		// Before Kubernetes has its authorities there is no etcd to lose.
		switch entry, _ := next.Host(h.ID); {
		case entry.Role != Master || s.Authority == "":
		case h.Silent || h.failsBeforeEtcd():
			obstacles = append(obstacles, fmt.Errorf("%s: %s", h.Address, h.Error))
		case h.Paused && !s.Paused:
			obstacles = append(obstacles, fmt.Errorf("%s is paused; run `sealer-seed resume %[1]s`", h.Address))
		}
	}
	if len(obstacles) == 0 {
		return nil
	}
	return fmt.Errorf("%w\nthe restore has not begun, as every master must be able to finish it", errors.Join(obstacles...))
}

// failsBeforeEtcd leaves out the failures of etcd and of all that needs it, which a restore may mend.
func (h HostStatus) failsBeforeEtcd() bool {
	return h.Failure != nil && (h.Phase == PhaseFetch || h.Phase == PhaseRuntime || slices.Contains([]string{diskIsFull, StorePlan, logIsBehind}, h.Failure.Step))
}

// restore closes the API, and has every master set its etcd aside. refound follows.
func (s State) restore(spec Spec, r Restore) (State, error) {
	switch {
	case s.KubernetesCA != "" && s.KubernetesCA != r.KubernetesCA:
		return s, errors.New("the backup is of another cluster, with other authorities")
	case spec.StageOnly || slices.ContainsFunc(spec.Hosts, Host.leaves):
		return s, errors.New("a restore neither stages nor removes hosts; apply such a change first")
	}
	s.KubernetesCA, s.TokenDomain, s.Orphans, s.Leftovers = r.KubernetesCA, r.TokenDomain, r.Objects, r.Leftovers
	s.APIOpen, s.EtcdClusterID, s.Done, s.Turns, s.Addons, s.Doubtful = false, 0, nil, nil, r.Ran, r.Doubtful
	s = s.withSpec(spec)
	s.Restored = Restored{Snapshot: r.Snapshot, Generation: s.Stamp.Generation}
	for _, h := range spec.Masters() {
		s.Seats[h.ID] = s.Seats[h.ID].Vacated()
	}
	return s, nil
}

func (s State) awaitsRefounding() bool {
	return s.Restored.Generation != 0 && s.EtcdClusterID == 0 && len(s.EtcdVoters()) == 0
}

// oldEtcdIsGone reports whether every master has stopped its control plane, so that no old member can answer for the new etcd.
func (r *rollout) oldEtcdIsGone() bool {
	return !slices.ContainsFunc(r.Spec.stayingMasters(), func(h Host) bool {
		held := r.Plans[h.ID]
		return held.Stamp.Generation < r.Restored.Generation || !r.o.converged(held)
	})
}

func (s State) refound(generation uint64) (State, error) {
	if generation != s.Restored.Generation || !s.awaitsRefounding() {
		return s, fmt.Errorf("%w: the restore of generation %d has gone on", ErrStale, generation)
	}
	return s.seatFounders(), nil
}

// Fingerprint tells one certificate authority from another.
func Fingerprint(caCert string) string { return digestOf(caCert) }
