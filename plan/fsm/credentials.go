package fsm

import (
	"fmt"
	"slices"
	"time"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
)

// Credentials is what the cluster remembers of the certificates that it has issued.
type Credentials struct {
	// Kubeconfigs and FormerHosts are oldest first.
	Kubeconfigs []plan.Kubeconfig `json:"kubeconfigs,omitempty"`
	FormerHosts []FormerHost      `json:"formerHosts,omitempty"`
}

// FormerHost is one that was removed or replaced. The ID is empty if it left before certificates named their host.
type FormerHost struct {
	ID       string `json:"id,omitempty"`
	NodeName string `json:"nodeName"`
}

// Checks are those of the API servers for which every kubelet has the certificates.
type Checks struct {
	Revocations bool `json:"revocations,omitempty"`
	Kubelets    bool `json:"kubelets,omitempty"`
}

// ChecksOf gives those that are due once every host has the spec's settings.
func ChecksOf(spec plan.Spec) Checks {
	return Checks{Revocations: spec.CheckCredentials, Kubelets: spec.MayVerifyKubelets()}
}

// SetChecks sets State.Checks.
type SetChecks struct {
	Checks Checks `json:"checks"`
	// Seen is the generation from which this was decided.
	Seen uint64 `json:"seen"`
}

// apply starts a generation, so that the masters take their new flags as a change that they must prove, and not as a repair.
func (c SetChecks) apply(s State) (State, error) {
	if c.Seen != s.Stamp.Generation {
		return s, fmt.Errorf("%w: the checks are for generation %d", ErrStale, c.Seen)
	}
	s.Checks = c.Checks
	return s.withSpec(s.Spec), nil
}

// VerifiesKubelets reports whether the API servers and metrics-server are to check the kubelets' serving certificates.
func (s State) VerifiesKubelets() bool { return s.Checks.Kubelets && s.Spec.MayVerifyKubelets() }

// RefusesRevoked reports whether the API servers are to refuse the Revocations.
func (s State) RefusesRevoked() bool { return s.Checks.Revocations && s.Spec.MayRevoke() == nil }

// InheritsName reports whether another host has had this one's node name.
func (s State) InheritsName(h plan.Host) bool {
	return s.Spec.CheckCredentials &&
		slices.ContainsFunc(s.Credentials.FormerHosts, func(former FormerHost) bool { return former.NodeName == h.NodeName })
}

// Revocations lists only what is refused, so an API server with an old list refuses nobody who has come since.
func (s State) Revocations() (r plan.Revocations) {
	members := s.Spec.HostsByID()
	for _, h := range s.Credentials.FormerHosts {
		r.NodeNames = append(r.NodeNames, h.NodeName)
		// A host that was removed while it was off may be listed again.
		if _, back := members[h.ID]; !back && h.ID != "" {
			r.Groups = append(r.Groups, plan.HostGroupPrefix+h.ID)
		}
	}
	for _, k := range s.Credentials.Kubeconfigs {
		if !k.Revoked.IsZero() {
			r.Groups = append(r.Groups, k.Group())
		}
	}
	slices.Sort(r.NodeNames)
	r.NodeNames = slices.Compact(r.NodeNames)
	return r
}

// RecordKubeconfigs adds those that are new, and revokes those that it gives as revoked. With none, it only carries an event.
type RecordKubeconfigs struct {
	Kubeconfigs []plan.Kubeconfig `json:"kubeconfigs,omitempty"`
	Now         time.Time         `json:"now"`
}

// keptKubeconfigs is how many records stay although they have expired, so that a clock which is ahead lifts no revocation.
const keptKubeconfigs = 1000

func (c RecordKubeconfigs) apply(s State) (State, error) {
	all := MergeKubeconfigs(s.Credentials.Kubeconfigs, c.Kubeconfigs)
	expired := func(k plan.Kubeconfig) bool { return k.Expires.Before(c.Now) }
	all = forgetOldest(all, keptKubeconfigs, func(k plan.Kubeconfig) bool { return expired(k) && k.Revoked.IsZero() })
	revoked := lists.Filter(all, func(k plan.Kubeconfig) bool { return !k.Revoked.IsZero() })
	s.Credentials.Kubeconfigs = forgetOldest(all, len(all)-len(revoked)+keptKubeconfigs, expired)
	return s, nil
}

// MergeKubeconfigs has each kubeconfig once, and as revoked if any of the lists says so.
func MergeKubeconfigs(sources ...[]plan.Kubeconfig) (all []plan.Kubeconfig) {
	places := map[string]int{}
	for _, k := range slices.Concat(sources...) {
		i, known := places[k.ID()]
		if !known {
			places[k.ID()], all = len(all), append(all, k)
		} else if all[i].Revoked.IsZero() {
			all[i].Revoked = k.Revoked
		}
	}
	return all
}

// forgetOldest shortens a list towards the limit, by those items that may go.
func forgetOldest[T any](list []T, limit int, mayGo func(T) bool) (kept []T) {
	surplus := len(list) - limit
	for _, item := range list {
		if surplus > 0 && mayGo(item) {
			surplus--
		} else {
			kept = append(kept, item)
		}
	}
	return kept
}

// withCredentialsFor notes the hosts that the next spec lacks. Older logs have no spec with CheckCredentials, and so replay as they did.
func (s State) withCredentialsFor(next plan.Spec) State {
	if !s.APIOpen {
		// Every kubelet takes the spec's settings without a slot.
		s.Checks = ChecksOf(next)
	}
	if !next.CheckCredentials || s.KubernetesCA == "" {
		return s
	}
	former := slices.Concat(s.knownCredentials().FormerHosts, hostsNotIn(next, asFormer(s.Spec.Hosts)))
	s.Credentials.FormerHosts = tidied(former, next)
	return s
}

// knownCredentials adds, before CheckCredentials, what the state tells in other ways of the hosts that have left.
func (s State) knownCredentials() Credentials {
	c := s.Credentials
	if s.Spec.CheckCredentials {
		return c
	}
	c.FormerHosts = slices.Concat(c.FormerHosts, lists.Map(s.DroppedNodes, func(name string) FormerHost { return FormerHost{NodeName: name} }))
	for _, h := range s.Spec.Hosts {
		if h.Replaces != "" {
			c.FormerHosts = append(c.FormerHosts, FormerHost{ID: h.Replaces, NodeName: h.NodeName})
		}
	}
	return c
}

func asFormer(hosts []plan.Host) []FormerHost {
	return lists.Map(hosts, func(h plan.Host) FormerHost { return FormerHost{ID: h.ID, NodeName: h.NodeName} })
}

func hostsNotIn(spec plan.Spec, hosts []FormerHost) []FormerHost {
	members := spec.HostsByID()
	return lists.Filter(hosts, func(h FormerHost) bool { return members[h.ID].ID == "" })
}

// tidied has each host once. It never forgets one whose name is in use, since that one's certificate would be worth most.
func tidied(former []FormerHost, spec plan.Spec) []FormerHost {
	seen, inUse := map[FormerHost]bool{}, spec.NodeNames()
	var distinct []FormerHost
	for _, h := range former {
		if !seen[h] {
			seen[h], distinct = true, append(distinct, h)
		}
	}
	return forgetOldest(distinct, maxRemovedNodes, func(h FormerHost) bool { return !inUse[h.NodeName] })
}

// withRestoredCredentials adds a backup's records to the cluster's, so a restore lifts no revocation.
func (s State) withRestoredCredentials(spec plan.Spec, r Restore) State {
	s.Credentials = Credentials{
		Kubeconfigs: MergeKubeconfigs(r.Credentials.Kubeconfigs, s.Credentials.Kubeconfigs),
		FormerHosts: slices.Concat(r.Credentials.FormerHosts, hostsNotIn(spec, r.Hosts), s.Credentials.FormerHosts),
	}
	return s
}
