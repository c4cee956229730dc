package fsm

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sealer-seed/sealer/plan"
)

// Restore is what a backup brings to the state. Every master has been given its snapshot.
type Restore struct {
	Snapshot     string `json:"snapshot"`
	KubernetesCA string `json:"kubernetesCA"`
	TokenDomain  string `json:"tokenDomain,omitempty"`
	// Keys become State.Keys. The leader of a cluster that has keys already puts those in the place of the backup's.
	Keys Keys `json:"keys,omitzero"`
	// Leftovers are the objects that addons had made in the snapshot. The spec's addons take theirs back, and the rest stay.
	Leftovers []plan.Object `json:"leftovers,omitempty"`
	// Doubtful become State.Doubtful.
	Doubtful []plan.Object `json:"doubtful,omitempty"`
	// Objects become orphans. Only entries in older logs have them.
	Objects []plan.Object `json:"objects,omitempty"`
	// Ran has the commands whose work is in the snapshot, and that must not run again.
	Ran map[string]AddonRecord `json:"ran,omitempty"`
	// Credentials and Hosts are the backup's. Those of the hosts that the spec lacks are revoked.
	Credentials Credentials  `json:"credentials,omitzero"`
	Hosts       []FormerHost `json:"hosts,omitempty"`
}

// RestoreFrom describes the restore of a backup that holds this state, beside a snapshot with this digest.
func (s State) RestoreFrom(snapshot string) Restore {
	ran := maps.Clone(s.Addons)
	maps.DeleteFunc(ran, func(_ string, record AddonRecord) bool { return record.Digest != RanOnce })
	return Restore{
		Credentials:  s.knownCredentials(),
		Hosts:        asFormer(s.Spec.Hosts),
		Ran:          ran,
		Snapshot:     snapshot,
		KubernetesCA: s.KubernetesCA,
		TokenDomain:  s.TokenDomain,
		Keys:         s.Keys.ForNewHosts(),
		Leftovers:    deletable(s.OwnedObjects()),
		Doubtful:     s.allDoubtful(),
	}
}

// restore closes the API, and has every master set its etcd aside. Rebootstrap follows.
func (s State) restore(spec plan.Spec, r Restore) (State, error) {
	switch {
	case s.KubernetesCA != "" && s.KubernetesCA != r.KubernetesCA:
		return s, errors.New("the backup is of another cluster, with other CAs")
	case spec.StageOnly || slices.ContainsFunc(spec.Hosts, plan.Host.Leaves):
		return s, errors.New("a restore neither stages nor removes hosts; apply such a change first")
	}
	s.KubernetesCA, s.TokenDomain, s.Orphans, s.Leftovers = r.KubernetesCA, r.TokenDomain, r.Objects, r.Leftovers
	s.APIOpen, s.EtcdClusterID, s.Done, s.Slots, s.Addons, s.Doubtful = false, 0, nil, nil, r.Ran, r.Doubtful
	spec.Chore = plan.Chore{}
	// The snapshot offers pods the CAs of its own time.
	r.Keys.Published = time.Time{}
	s.Keys = r.Keys
	s = s.withRestoredCredentials(spec, r).withSpec(spec)
	s.Restored = plan.Restored{Snapshot: r.Snapshot, Generation: s.Stamp.Generation}
	for _, h := range spec.Masters() {
		s.EtcdMembers[h.ID] = s.EtcdMembers[h.ID].Vacated()
	}
	return s, nil
}

// AwaitsRebootstrap reports whether a restore is waiting for the masters to set the old etcd aside.
func (s State) AwaitsRebootstrap() bool {
	return s.Restored.Generation != 0 && s.EtcdClusterID == 0 && len(s.EtcdVoters()) == 0
}

// Rebootstrap makes all masters initial members again, in the restore of this generation.
type Rebootstrap uint64

func (c Rebootstrap) apply(s State) (State, error) {
	if uint64(c) != s.Restored.Generation || !s.AwaitsRebootstrap() {
		return s, fmt.Errorf("%w: the restore of generation %d has gone on", ErrStale, c)
	}
	return s.withInitialMembers(), nil
}
