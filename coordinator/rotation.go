package coordinator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sealer-seed/sealer/coordinator/tasks"
	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/planner"
	"github.com/sealer-seed/sealer/transport/api"
)

func (s clusterService) Rotate(ctx context.Context, request *api.RotateRequest) (*api.RotateResponse, error) {
	answer := func(t *leaderTerm, request *api.RotateRequest) (*api.RotateResponse, error) {
		return t.rotate(ctx, request)
	}
	return forOperator(ctx, s, api.Cluster_Rotate_FullMethodName, request, answer)
}

func (t *leaderTerm) rotate(ctx context.Context, message *api.RotateRequest) (*api.RotateResponse, error) {
	request, err := api.Decode[api.RotationRequest](message.GetRequestJson())
	if err != nil {
		return nil, err
	}
	current, response := t.machine.current(), &api.RotateResponse{}
	event := func(text string, keys []plan.Key) plan.Event {
		return plan.Event{Kind: plan.EventOperator, By: request.By, Text: text + plan.NameKeys(keys)}
	}
	switch rotating := current.State.Keys.Rotation.Keys; request.Action {
	case api.BeginRotation:
		err = t.beginRotation(current, request, event("began the rotation of ", request.Keys))
	case api.ListDependents:
		response.DependentsJson, err = t.dependents(ctx)
	case api.RetireKeys:
		err = t.CommitWithEvent(fsm.RetireKeys(request.Seen), event("asked to retire the old keys of ", rotating))
	case api.CancelRotation:
		err = t.CommitWithEvent(fsm.CancelRotation(true), event("cancelled the rotation of ", rotating))
	default:
		err = status.Errorf(codes.InvalidArgument, "a rotation has no action %q", request.Action)
	}
	if _, hasCode := status.FromError(err); hasCode {
		return response, err
	}
	if errors.Is(err, fsm.ErrStale) {
		return nil, status.Error(codes.Aborted, err.Error())
	}
	return nil, status.Error(codes.FailedPrecondition, err.Error())
}

func (t *leaderTerm) dependents(ctx context.Context) ([]byte, error) {
	observed, desired := t.Observed(), t.Desired()
	if err := desired.Committed().MayRetireKeys(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, asideDeadline)
	defer cancel()
	dependents, err := tasks.Local(t).Dependents(ctx, desired.Committed())
	dependents.Hosts = desired.HostsOnOldKeys(observed)
	return api.Encode(dependents), err
}

// beginRotation makes the new keys here, so none passes through a laptop.
func (t *leaderTerm) beginRotation(current contents, request api.RotationRequest, event plan.Event) error {
	if err := current.mayRotate(request); err != nil {
		return status.Error(codes.InvalidArgument, err.Error())
	}
	keys, secrets := *current.Kubernetes, *current.BootstrapSecrets
	change := fsm.BeginRotation{
		Seen: request.Seen, Current: keys.Signers(request.Keys), New: map[plan.Key]string{}, Bridges: map[plan.Key]string{},
	}
	if request.Seen != current.State.Stamp.Generation {
		return fsm.ErrStale
	}
	for _, key := range plan.AllKeys {
		if !slices.Contains(request.Keys, key) {
			continue
		}
		var err error
		if slices.Contains(plan.ControlPlaneKeys, key) {
			keys, change.New[key], err = keys.WithNew(key, request.OwnCA)
		} else {
			// An agent reports both of its keys in one digest.
			change.Current[plan.AgentCA], change.Current[plan.GossipKey] = []string{secrets.CA.Cert}, []string{pki.KeyName(secrets.GossipKey)}
			secrets, change.New[key], err = secrets.withNew(key)
		}
		if old, bridged := map[plan.Key]pki.CA{plan.KubernetesCA: keys.CA, plan.AgentCA: secrets.CA}[key]; bridged && err == nil {
			change.Bridges[key], err = old.Bridge(change.New[key])
		}
		if err != nil {
			return err
		}
	}
	return t.commit(change, attachments{Event: event, Kubernetes: &keys, BootstrapSecrets: &secrets})
}

func (c contents) mayRotate(request api.RotationRequest) error {
	switch {
	case c.State.KubernetesCA == "":
		return errors.New("the cluster has no keys yet; install it with `sealer-seed apply`")
	case len(request.Keys) == 0:
		return errors.New("no key is named")
	case request.OwnCA != nil && request.OwnCA.Cert == c.Kubernetes.CA.Cert:
		return errors.New("that CA is the cluster's already")
	}
	ofAgents := slices.Contains(request.Keys, plan.AgentCA) || slices.Contains(request.Keys, plan.GossipKey)
	for _, h := range c.State.Spec.Hosts {
		if h.Role == plan.Master && h.Leaves() {
			return fmt.Errorf("the master %s is still leaving, and its raft log would get the new keys; wait until it has left", h.Address)
		}
		if ofAgents && !h.Leaves() && !pki.IsDerivedID(h.ID) && h.KeyID == "" {
			return fmt.Errorf(
				"the key of the agent on %s is not known, so it would get no new certificate; run `sealer-seed apply` first",
				h.Address,
			)
		}
	}
	return planner.MayRotate(c.State.Spec, request.Keys)
}

func (c bootstrapSecrets) withNew(key plan.Key) (_ bootstrapSecrets, public string, err error) {
	if key == plan.GossipKey {
		c.SpareGossipKey = pki.NewSymmetricKey()
		return c, pki.KeyName(c.SpareGossipKey), nil
	}
	c.SpareCA, err = pki.NextAgentCA(c.ClusterID)
	return c, c.SpareCA.Cert, err
}

// followingTrust gives the private keys the roles that the state has for them. Kubernetes' old ones stay until
// the last host has dropped them, since a master that waits for its rollout slot may have to write them again.
func (c contents) followingTrust() contents {
	trust, secrets := c.State.Keys.Trust, *c.BootstrapSecrets
	keys, err := c.Kubernetes.Under(trust)
	if err != nil {
		panic(fmt.Sprintf("a key is committed with the change that names it: %v", err))
	}
	if c.State.Keys.Rotation.Stage == "" {
		keys = keys.Only(trust)
	}
	if secrets.SpareCA.Cert != "" && trust.Signer(plan.AgentCA) == secrets.SpareCA.Cert {
		secrets.CA, secrets.SpareCA = secrets.SpareCA, secrets.CA
	}
	if secrets.SpareGossipKey != nil && trust.Signer(plan.GossipKey) == pki.KeyName(secrets.SpareGossipKey) {
		secrets.GossipKey, secrets.SpareGossipKey = secrets.SpareGossipKey, secrets.GossipKey
	}
	if len(trust[plan.AgentCA]) < 2 {
		secrets.SpareCA = pki.CA{}
	}
	if len(trust[plan.GossipKey]) < 2 {
		secrets.SpareGossipKey = nil
	}
	secrets.Bridge = c.State.Keys.Rotation.Bridge(plan.AgentCA)
	c.Kubernetes, c.BootstrapSecrets = &keys, &secrets
	return c
}

// keysWithSpec gives the keys, if any, that are to be committed with the operator's spec, and completes a restore.
func (c contents) keysWithSpec(spec plan.Spec, restore *fsm.Restore, backup *pki.Kubernetes, ownCAJSON []byte) (*pki.Kubernetes, error) {
	state := c.State
	own, err := api.Decode[*pki.CA](ownCAJSON)
	switch {
	case err != nil:
		return nil, err
	case restore != nil && backup.CA.Cert != cmp.Or(restore.Keys.Trust.Signer(plan.KubernetesCA), restore.KubernetesCA):
		return nil, errors.New("a restore needs the keys of its own backup")
	case restore != nil && c.Kubernetes != nil && state.KubernetesCA == restore.KubernetesCA:
		restore.Keys = state.Keys
		keys, trust, err := c.Kubernetes.Restoring(state.Keys.Trust, *backup)
		restore.Keys.Trust = trust
		return &keys, err
	case restore != nil || own == nil || spec.StageOnly:
		return backup, nil
	// In any other state the leader may be making the CAs at this moment.
	case state.Stamp.Generation != 0 && !state.Spec.StageOnly:
		return nil, errors.New("the cluster has its CA; `sealer-seed rotate kubernetes-ca` gives it another")
	}
	keys, err := pki.NewKubernetes()
	return new(keys.WithOwnCA(*own)), err
}

// createPKI takes the keys that came with the spec, if the operator has a CA.
func (t *leaderTerm) createPKI() error {
	keys := t.machine.current().Kubernetes
	if keys == nil {
		made, err := pki.NewKubernetes()
		if err != nil {
			return err
		}
		keys = &made
	}
	return t.commit(fsm.OpenPKI{KubernetesCA: keys.CA.Cert}, attachments{Kubernetes: keys})
}

// TrustedCAs is the bundle of Kubernetes' CAs, from this member's copy of the log.
func (c *Coordinator) TrustedCAs() string { return c.lastKnown().State.TrustedCAs() }

// signerFor gives Kubernetes' keys with the CA that a host asks for as their signer. One that waits for its rollout slot asks for the old.
func (c *Coordinator) signerFor(request *api.CredentialRequest) (pki.Kubernetes, error) {
	keys, err := c.CAs()
	if err != nil || request.GetSigner() == "" {
		return keys, err
	}
	keys, err = keys.Under(plan.Trusted{plan.KubernetesCA: {request.GetSigner()}})
	if err != nil {
		return keys, status.Error(codes.FailedPrecondition, err.Error())
	}
	return keys, nil
}
