package fsm

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/internal/values"
	"github.com/sealer-seed/sealer/plan/lists"
)

// Keys is what is public of the cluster's keys. It is empty until the first rotation.
type Keys struct {
	Trust    plan.Trusted `json:"trust,omitempty"`
	Rotation Rotation     `json:"rotation,omitzero"`
	// Published is when every namespace was seen to offer its pods the trusted CAs. A new CA and a restore reset it.
	Published time.Time `json:"published,omitzero"`
	// Tokens is the generation since which every API server signs tokens with the current key.
	Tokens uint64 `json:"tokens,omitempty"`
	// Retired has the fingerprints of the CAs that are trusted no more.
	Retired []string `json:"retired,omitempty"`
}

// Rotation is the one that is under way.
type Rotation struct {
	Stage plan.RotationStage `json:"stage"`
	Keys  []plan.Key         `json:"keys"`
	// Generation is the one that this stage began with.
	Generation uint64 `json:"generation"`
	// Bridges has, for a new CA, a certificate for its key that the old CA has signed. Whoever knows only the old CA accepts the new by it.
	Bridges map[plan.Key]string `json:"bridges,omitempty"`
	// Issued is when the last host had replaced what the old keys had signed.
	Issued time.Time `json:"issued,omitzero"`
	// Cancelled means that it is the new keys that go.
	Cancelled bool `json:"cancelled,omitempty"`
}

// Has reports whether a key is being rotated.
func (r Rotation) Has(key plan.Key) bool { return slices.Contains(r.Keys, key) }

// Bridge is what is to follow a certificate from the new CA, for as long as the old one is trusted.
func (r Rotation) Bridge(ca plan.Key) string {
	if r.Stage == plan.Trusting || r.Stage == plan.Retiring {
		return ""
	}
	return r.Bridges[ca]
}

// TrustedCAs is the bundle of Kubernetes' CAs, the signer first.
func (s State) TrustedCAs() string {
	return cmp.Or(s.Keys.Trust.Bundle(plan.KubernetesCA), s.KubernetesCA)
}

// ForNewHosts is what a backup brings to hosts that have no cluster. Their agents have keys of their own.
func (k Keys) ForNewHosts() Keys {
	k.Trust, k.Tokens = k.Trust.Of(plan.ControlPlaneKeys...), 0
	r := k.Rotation
	r.Keys = lists.Filter(r.Keys, func(key plan.Key) bool { return slices.Contains(plan.ControlPlaneKeys, key) })
	r.Generation, r.Bridges = 0, values.WithoutKey(r.Bridges, plan.AgentCA)
	if len(r.Keys) == 0 {
		r = Rotation{}
	}
	k.Rotation = r
	return k
}

// BeginRotation has the hosts trust new keys. Their private halves come with it, outside the state.
type BeginRotation struct {
	// Current has the version that signs now, at least of each key in New.
	Current plan.Trusted        `json:"current"`
	New     map[plan.Key]string `json:"new"`
	Bridges map[plan.Key]string `json:"bridges,omitempty"`
	// Seen is the generation from which this was decided.
	Seen uint64 `json:"seen"`
}

func (c BeginRotation) apply(s State) (State, error) {
	if err := s.requireGeneration(c.Seen); err != nil {
		return s, err
	}
	switch r := s.Keys.Rotation; {
	case r.Stage == plan.Issued:
		return s, fmt.Errorf(
			"the last rotation's old keys (%s) are still trusted; run `sealer-seed rotate --retire` first",
			plan.NameKeys(r.Keys),
		)
	case r.Stage != "":
		return s, fmt.Errorf("a rotation of %s is under way; `sealer-seed status --watch` follows it", plan.NameKeys(r.Keys))
	case !s.APIOpen:
		return s, errors.New("the cluster is not installed yet, or is being restored; wait until `sealer-seed status` shows it ready")
	}
	trust := plan.Trusted{}
	maps.Copy(trust, c.Current)
	maps.Copy(trust, s.Keys.Trust)
	keys := lists.Filter(plan.AllKeys, func(key plan.Key) bool { return c.New[key] != "" })
	for _, key := range keys {
		trust[key] = slices.Insert(slices.Clone(trust[key]), 1, c.New[key])
		s.Keys.Retired = lists.Without(s.Keys.Retired, plan.Fingerprint(c.New[key]))
	}
	s.Keys.Trust, s.Keys.Rotation = trust, Rotation{Keys: keys, Bridges: c.Bridges}
	if s.Keys.Rotation.Has(plan.KubernetesCA) {
		s.Keys.Published = time.Time{}
	}
	return s.onRequest().inStage(plan.Trusting), nil
}

// AdvanceRotation ends a stage that every host has carried out.
type AdvanceRotation struct {
	Seen uint64    `json:"seen"`
	At   time.Time `json:"at"`
}

func (c AdvanceRotation) apply(s State) (State, error) {
	if err := s.requireGeneration(c.Seen); err != nil {
		return s, err
	}
	r := s.Keys.Rotation
	s.Keys.Trust = maps.Clone(s.Keys.Trust)
	switch r.Stage {
	case plan.Trusting:
		for _, key := range r.Keys {
			versions := s.Keys.Trust[key]
			s.Keys.Trust[key] = append([]string{versions[1], versions[0]}, versions[2:]...)
		}
		return s.inStage(plan.Issuing), nil
	case plan.Issuing:
		s = s.inStage(plan.Refreshing)
		s.Keys.Rotation.Issued = c.At
		if r.Has(plan.ServiceAccountKey) {
			s.Keys.Tokens = s.Stamp.Generation
		}
		return s, nil
	case plan.Refreshing:
		return s.inStage(plan.Issued), nil
	case plan.Checking:
		for _, key := range r.Keys {
			if key == plan.KubernetesCA || key == plan.FrontProxyCA {
				s.Keys.Retired = slices.Concat(s.Keys.Retired, lists.Map(s.Keys.Trust[key][1:], plan.Fingerprint))
			}
			s.Keys.Trust[key] = []string{s.Keys.Trust.Signer(key)}
		}
		return s.inStage(plan.Retiring), nil
	case plan.Retiring:
		s.Keys.Rotation = Rotation{}
		return s, nil
	}
	return s, fmt.Errorf("%w: no rotation is to go on", ErrStale)
}

// RetireKeys is the operator's request to drop the old keys. It holds the generation in which their dependents were named.
type RetireKeys uint64

func (c RetireKeys) apply(s State) (State, error) {
	if err := cmp.Or(s.MayRetireKeys(), s.requireGeneration(uint64(c))); err != nil {
		return s, err
	}
	return s.onRequest().inStage(plan.Checking), nil
}

// MayRetireKeys says why there are no old keys to drop now.
func (s State) MayRetireKeys() error {
	switch stage := s.Keys.Rotation.Stage; stage {
	case plan.Issued:
		return nil
	case "":
		return errors.New("no old key is trusted, so there is none to retire; `sealer-seed rotate` makes new ones")
	default:
		return fmt.Errorf("the rotation is still %s; `sealer-seed status --watch` follows it", stage)
	}
}

// CancelRotation drops new keys that have signed nothing yet, or calls off a retirement that has dropped nothing yet. It is always true.
type CancelRotation bool

func (CancelRotation) apply(s State) (State, error) {
	switch r := s.Keys.Rotation; {
	case r.Stage == "":
		return s, errors.New("no rotation is under way")
	case r.Cancelled:
		return s, nil
	case r.Stage == plan.Trusting:
		s.Keys.Rotation.Cancelled, s.Keys.Rotation.Bridges = true, nil
		return s.onRequest().inStage(plan.Checking), nil
	case r.Stage == plan.Checking:
		return s.inStage(plan.Issued), nil
	case r.Stage == plan.Retiring:
		return s, errors.New("the retirement cannot be cancelled, as hosts have begun to drop the old keys; `sealer-seed pause` holds it")
	}
	return s, errors.New("the rotation cannot be cancelled, as the new keys have begun to sign and to encrypt; " +
		"the old ones stay trusted until `sealer-seed rotate --retire`, and `sealer-seed pause` holds the hosts as they are")
}

// PublishCAs sets Keys.Published.
type PublishCAs struct {
	Seen uint64    `json:"seen"`
	At   time.Time `json:"at"`
}

func (c PublishCAs) apply(s State) (State, error) {
	if err := s.requireGeneration(c.Seen); err != nil {
		return s, err
	}
	s.Keys.Published = c.At
	return s, nil
}

func (s State) requireGeneration(seen uint64) error {
	if seen != s.Stamp.Generation {
		return fmt.Errorf("%w: it is at generation %d, not %d", ErrStale, s.Stamp.Generation, seen)
	}
	return nil
}

// onRequest lifts the maintenance window, as any spec of the operator's does.
func (s State) onRequest() State {
	s.Automatic = false
	return s
}

// inStage starts a generation, so that hosts take the stage as a change that they must prove, and not as a repair.
func (s State) inStage(stage plan.RotationStage) State {
	s = s.withSpec(s.Spec)
	s.Keys.Rotation.Stage, s.Keys.Rotation.Generation = stage, s.Stamp.Generation
	return s
}
