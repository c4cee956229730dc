package seeding

import (
	"bytes"
	"context"

	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

// startStoppedAgents only warns: a member whose agent stays down is named when it does not report.
func (s *Session) startStoppedAgents(ctx context.Context) {
	err := each(
		where(s.targets, func(t *target) bool { return reachable(t) && enrolled(t) && !t.info.Running && !s.readOnly }),
		func(t *target) error {
			s.notef("%s: starting its agent", t.Name)
			_, err := t.run(ctx, nil, plan.AgentBinary, "install")
			t.info.Running = true // one try is enough
			return err
		},
	)
	if err != nil {
		s.notef("warning: %v", err)
	}
}

// placeAgents also opens a master's ports on a worker that becomes one.
func (s *Session) placeAgents(ctx context.Context, committed plan.Spec) error {
	promoted := func(t *target) bool {
		if t.Role != plan.Master || !reachable(t) {
			return false
		}
		before, _ := committed.Host(t.info.AgentID)
		return before.Role == plan.Worker
	}
	known := s.knownIDs(committed)
	err := each(
		where(s.targets, func(t *target) bool { return needsInstall(t) || promoted(t) || (reachable(t) && !known(t)) }),
		func(t *target) error {
			// An apply of the first release that was cut short has left a random ID, which no new member may have.
			renew := !known(t) && t.info.AgentID != "" && !pki.IsDerivedID(t.info.AgentID)
			if needsInstall(t) || promoted(t) {
				if err := t.install(ctx, api.InstallRequest{Role: t.Role, IP: t.entry.IP, Network: s.File.Network, NewIdentity: renew}); err != nil {
					return err
				}
			}
			if known(t) {
				_, err := t.ownKey(ctx)
				return err
			}
			return t.learnID(ctx, committed)
		},
	)
	if err != nil {
		return err
	}
	return s.pinKeys(ctx, committed)
}

// enrol passes the agent's public key to a master, and that master's answer back.
func (t *target) enrol(ctx context.Context, gateway *target, dataRoot plan.DataRoot) error {
	ctx, cancel := context.WithTimeout(ctx, callDeadline)
	defer cancel()
	key, err := t.ownKey(ctx)
	if err != nil {
		return err
	}
	enrolment, err := api.NewClusterClient(gateway.agent()).Admit(ctx, &api.AdmitRequest{AgentId: t.entry.ID, PublicKey: key})
	if err != nil {
		return gateway.failed("admit "+t.Name, err)
	}
	enrolment.DataRoot = string(dataRoot)
	if _, err := api.NewHostClient(t.agent()).Enrol(ctx, enrolment); err != nil {
		return t.failed("enrol", err)
	}
	t.info.ClusterID = enrolment.GetClusterId()
	return nil
}

// needsInstall is also true of a host that has its agent but no Kubernetes yet, and a
// firewall: that may have been turned on, or the pod range changed, since the agent came.
func needsInstall(t *target) bool {
	return t.staged != "" || (t.preflightResult != nil && len(t.preflightResult.Firewalls) > 0)
}

// install places the agent, and has it open the host's firewall.
func (t *target) install(ctx context.Context, request api.InstallRequest) error {
	_, err := t.run(ctx, bytes.NewReader(api.Encode(request)), t.agentPath(), "install")
	return err
}
