package actions

import (
	"context"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

// placeAgents installs the new hosts' agents, and learns their IDs. It also opens a master's ports on a worker that becomes one.
func (p proposal) placeAgents(ctx context.Context, f *fleet.Fleet) error {
	err := p.hosts.Reachable().Each(func(h *fleet.Host) error {
		known := p.countsOn(h)
		promoted := h.Role == plan.Master && h.Entry.Role == plan.Worker
		// On a host that has its agent but no Kubernetes yet, the firewall may have been turned on, or the pod range changed, since.
		firewalled := h.Preflight != nil && len(h.Preflight.Firewalls) > 0
		install := h.Staged != "" || promoted || firewalled
		if install {
			// An apply of the first release that was cut short has left a random ID, which no new member may have.
			renew := !known && h.Info.AgentID != "" && !pki.IsDerivedID(h.Info.AgentID)
			request := api.InstallRequest{Role: h.Role, IP: entryOf(h).IP, Network: f.File.Network, NewIdentity: renew}
			if _, err := fleet.Call(ctx, h, api.CallInstall, request); err != nil {
				return err
			}
		}
		switch {
		case !known:
			return learnID(ctx, h, p.committed.Spec)
		case install:
			_, err := ownKey(ctx, h)
			return err
		}
		return nil
	})
	if err != nil {
		return err
	}
	return p.pinKeys(ctx, f)
}

// enrol passes the agent's public key to a master, and that master's answer back.
func enrol(ctx context.Context, h, gateway *fleet.Host, dataRoot plan.DataRoot) error {
	key, err := ownKey(ctx, h)
	if err != nil {
		return err
	}
	enrolment, err := gateway.Cluster.Admit(ctx, &api.AdmitRequest{AgentId: h.Info.AgentID, PublicKey: key})
	if err != nil {
		return gateway.Failed("admit "+h.Name, err)
	}
	enrolment.DataRoot = string(dataRoot)
	if _, err := h.Agent.Enrol(ctx, enrolment); err != nil {
		return h.Failed("enrol", err)
	}
	h.Info.ClusterID = enrolment.GetClusterId()
	return nil
}
