package agent

import (
	"bytes"
	"fmt"

	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/internal/record"
	"github.com/sealer-seed/sealer/internal/sleep"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
	"github.com/sealer-seed/sealer/transport/api"
	"github.com/sealer-seed/sealer/transport/mesh"
)

// gossipKeys has the one that encrypts first.
func (m membership) gossipKeys() [][]byte {
	if m.SpareGossipKey == nil {
		return [][]byte{m.GossipKey}
	}
	return [][]byte{m.GossipKey, m.SpareGossipKey}
}

func (m membership) keysDigest() string {
	return plan.AgentDigest(m.CACert, lists.Map(m.gossipKeys(), pki.KeyName))
}

// Adopt stores the member list of an enrolment, unless a newer one is held. It takes the keys too, if there are any and they differ.
// Each stage of a rotation comes with a newer member list, so no master that lags can hand out older keys.
func (a *Agent) Adopt(e *api.Enrolment) error {
	a.adopting.Lock()
	defer a.adopting.Unlock()
	held := a.membership.Load()
	next := *held
	next.SignedMemberList = e.GetSignedMemberList()
	if e.GetCert() != "" {
		next.GossipKey, next.SpareGossipKey = e.GetGossipKey(), e.GetSpareGossipKey()
		if e.GetCaCert() != held.CACert {
			next.CACert, next.Cert = e.GetCaCert(), e.GetCert()
		}
	}
	memberList, err := next.memberList()
	if err != nil {
		return err
	}
	self, listed := memberList.Member(a.mesh.Self().ID)
	if !listed || memberList.ClusterID != held.ClusterID || memberList.Stamp().Compare(a.mesh.MemberList().Stamp()) <= 0 {
		return fmt.Errorf("refused the member list of generation %d, which is not newer or does not list this host", memberList.Generation)
	}
	// What is stored must let the agent start.
	if _, err := next.mesh(a.identity); err != nil {
		return err
	}
	if err := record.SaveWithCopy(membershipPath, next); err != nil {
		return err
	}
	if err := a.useKeys(*held, next); err != nil {
		return err
	}
	a.membership.Store(&next)
	a.mesh.SetMemberList(memberList)
	if self.Role == a.mesh.Self().Role {
		return nil
	}
	sleep.Wake(a.newRole)
	return errNewRole
}

func (a *Agent) useKeys(held, next membership) error {
	if !bytes.Equal(next.GossipKey, held.GossipKey) || !bytes.Equal(next.SpareGossipKey, held.SpareGossipKey) {
		if err := a.gossip.SetKeys(next.gossipKeys()); err != nil {
			return err
		}
	}
	if next.CACert == held.CACert {
		return nil
	}
	return a.mesh.SetCredentials(mesh.Config{CACert: next.CACert, Cert: next.Cert, Key: a.identity.Key.Private})
}
