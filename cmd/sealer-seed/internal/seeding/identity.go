package seeding

import (
	"context"
	"fmt"

	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/plan"
)

// This file ties each host to one agent ID, and each ID to one key. An ID is made from its key,
// except that of an agent of the first release, which is random and has its key pinned in the spec.

// ownKey gives the agent's public key, provided that the agent is the one that the host's entry names.
func (t *target) ownKey(ctx context.Context) (string, error) {
	description, err := t.describe(ctx)
	if err == nil && description.GetAgentId() != t.entry.ID {
		err = fmt.Errorf(
			"%s: its agent says that it is %q, and the cluster knows it as %s; re-image the host, and apply with --replace %s",
			t.Name,
			description.GetAgentId(),
			t.entry.ID,
			t.Name,
		)
	}
	return description.GetPublicKey(), err
}

// knownIDs gives the test of whether the spec, or a bootstrap that was cut short, already counts on a host's ID.
func (s *Session) knownIDs(committed plan.Spec) func(*target) bool {
	memberList := s.newestMemberList(func(*target, string, string) {})
	return func(t *target) bool {
		_, member := committed.Host(t.info.AgentID)
		_, listed := memberList.Member(t.info.AgentID)
		return member || (listed && memberList.Generation == 0 && t.Role == plan.Master)
	}
}

// learnID takes the ID of a new host, which must be that of its key and no member's.
func (t *target) learnID(ctx context.Context, committed plan.Spec) error {
	description, err := t.describe(ctx)
	if err != nil {
		return err
	}
	id := description.GetAgentId()
	if _, taken := committed.Host(id); taken || id != pki.AgentID(description.GetPublicKey()) {
		return fmt.Errorf("%s: its agent has the ID %q, which is not its own; re-image the host", t.Name, id)
	}
	t.info.AgentID = id
	return nil
}

// pinKeys adds its key to the entry of each member with a random ID. The host at the member's own address is
// taken at its word. One at another address must show the member's certificate, since any host can name an ID.
func (s *Session) pinKeys(ctx context.Context, committed plan.Spec) error {
	var ca string
	for _, t := range where(s.masters(), enrolled) {
		ca = t.info.CACert
	}
	unpinned := where(s.targets, func(t *target) bool {
		return reachable(t) && t.entry.KeyID == "" && !pki.IsDerivedID(t.info.AgentID)
	})
	return each(unpinned, func(t *target) error {
		if before, member := committed.Host(t.info.AgentID); member && before.Address != t.Name {
			key, err := pki.CertifiedKey(ca, t.info.Cert, before.ID)
			if err != nil {
				return fmt.Errorf(
					"%s says that it is the member %s, and has no certificate to show it; list it as %s for one apply, or re-image it",
					t.Name,
					before.NodeName,
					before.Address,
				)
			}
			t.entry.KeyID = pki.AgentID(key)
		} else if key, err := t.ownKey(ctx); err == nil {
			t.entry.KeyID = pki.AgentID(key)
		} else {
			// It holds up no other host, and no key is admitted under its ID until a later apply pins one.
			s.notef("warning: %v", err)
		}
		return nil
	})
}
