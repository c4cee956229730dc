package actions

import (
	"context"
	"fmt"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/plan"
)

// This file ties each host to one agent ID, and each ID to one key. An ID is made from its key,
// except that of an agent of the first release, which is random and has its key pinned in the spec.

// ownKey gives the agent's public key, provided that the agent is the one by which the host is known.
func ownKey(ctx context.Context, h *fleet.Host) (string, error) {
	description, err := h.Describe(ctx)
	if err == nil && description.GetAgentId() != h.Info.AgentID {
		err = fmt.Errorf(
			"%s: its agent says that it is %q, and the cluster knows it as %s; re-image the host, and apply with --replace %s",
			h.Name,
			description.GetAgentId(),
			h.Info.AgentID,
			h.Name,
		)
	}
	return description.GetPublicKey(), err
}

// countsOn reports whether the spec, or a bootstrap that was cut short, already has the ID of a host that is in reach.
func (p proposal) countsOn(h *fleet.Host) bool {
	_, listed := p.memberList.Member(h.Info.AgentID)
	return h.Entry.ID != "" || (listed && p.memberList.Generation == 0 && h.Role == plan.Master)
}

// learnID takes the ID of a new host, which must be that of its key and no member's.
func learnID(ctx context.Context, h *fleet.Host, committed plan.Spec) error {
	description, err := h.Describe(ctx)
	if err != nil {
		return err
	}
	id := description.GetAgentId()
	if _, taken := committed.Host(id); taken || id != pki.AgentID(description.GetPublicKey()) {
		return fmt.Errorf("%s: its agent has the ID %q, which is not its own; re-image the host", h.Name, id)
	}
	h.Info.AgentID = id
	return nil
}

// pinKeys adds its key to the entry of each member with a random ID. The host at the member's own address is
// taken at its word. One at another address must show the member's certificate, since any host can name an ID.
func (p proposal) pinKeys(ctx context.Context, f *fleet.Fleet) error {
	var ca string
	for _, h := range p.hosts.Masters().Enrolled() {
		ca = h.Info.CACert
	}
	return p.hosts.Reachable().Each(func(h *fleet.Host) error {
		if h.Entry.KeyID != "" || pki.IsDerivedID(h.Info.AgentID) {
			return nil
		}
		if before := h.Entry; before.ID != "" && before.Address != h.Name {
			key, err := pki.CertifiedKey(ca, h.Info.Cert, before.ID)
			if err != nil {
				return fmt.Errorf(
					"%s says that it is the member %s, and has no certificate to show it; list it as %s for one apply, or re-image it",
					h.Name,
					before.NodeName,
					before.Address,
				)
			}
			h.Entry.KeyID = pki.AgentID(key)
		} else if key, err := ownKey(ctx, h); err == nil {
			h.Entry.KeyID = pki.AgentID(key)
		} else {
			// It holds up no other host, and no key is admitted under its ID until a later apply pins one.
			f.Warn(err)
		}
		return nil
	})
}
