package agent

import (
	"fmt"

	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/internal/record"
	"github.com/sealer-seed/sealer/packaging/release"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

const (
	identityPath   = plan.AgentDir + "/identity.json"
	membershipPath = plan.AgentDir + "/membership.json"
	journalPath    = plan.AgentDir + "/journal.json"
	planPath       = plan.AgentDir + "/plan.json"
)

// Identity is what an agent makes for itself. It lives and dies with the data
// directory, so a wiped host comes back as an unknown host.
type Identity struct {
	ID  string      `json:"id"`
	Key pki.KeyPair `json:"key"`
}

// LoadIdentity reads this host's identity, and makes it on first use.
func LoadIdentity() (Identity, error) {
	identity, found, err := record.Load[Identity](identityPath)
	if err != nil || found {
		return identity, err
	}
	return newIdentity()
}

func newIdentity() (Identity, error) {
	key := pki.NewKeyPair()
	identity := Identity{ID: pki.AgentID(key.Public), Key: key}
	return identity, record.SaveWithCopy(identityPath, identity)
}

// membership is an agent's place in one cluster.
type membership struct {
	ClusterID        string        `json:"clusterID"`
	ClusterName      string        `json:"clusterName"`
	CACert           string        `json:"caCert"`
	Cert             string        `json:"cert"`
	GossipKey        []byte        `json:"gossipKey"`
	SpareGossipKey   []byte        `json:"spareGossipKey,omitempty"`
	SignedMemberList []byte        `json:"signedRoster"`
	DataRoot         plan.DataRoot `json:"dataRoot,omitempty"`
}

func (m membership) memberList() (pki.MemberList, error) {
	return pki.OpenMemberList(m.CACert, m.SignedMemberList)
}

// Enrol binds this host to a cluster for good. Enrolling again in the same one changes nothing.
func Enrol(identity Identity, e *api.Enrolment) error {
	held, found, err := record.Load[membership](membershipPath)
	switch {
	case err != nil:
		return err
	case found && held.ClusterID == e.GetClusterId():
		return nil
	case found:
		return fmt.Errorf("this host belongs to the cluster %s (%s)", held.ClusterName, held.ClusterID)
	}
	m := membership{
		ClusterID: e.GetClusterId(), ClusterName: e.GetClusterName(), CACert: e.GetCaCert(), Cert: e.GetCert(),
		GossipKey: e.GetGossipKey(), SignedMemberList: e.GetSignedMemberList(), DataRoot: plan.DataRoot(e.GetDataRoot()),
		SpareGossipKey: e.GetSpareGossipKey(),
	}
	if _, err := m.mesh(identity); err != nil {
		return err
	}
	return record.SaveWithCopy(membershipPath, m)
}

// Identify says which cluster this host belongs to, from the disk alone.
func Identify() (info api.AgentInfo, _ error) {
	pending, err := installation.Pending()
	if err == nil && pending != nil && !pending.Started {
		// The files may be of either format.
		info = pending.Info
	} else if err == nil {
		info, err = storedInfo()
	}
	info.StartFailure, _, _ = record.Load[string](startFailurePath)
	info.Format, info.Version, info.Upgrade = release.Format, release.Version(), nil
	if pending != nil {
		info.Upgrade = &pending.Upgrade
	}
	return info, err
}

func storedInfo() (api.AgentInfo, error) {
	identity, _, err := record.Load[Identity](identityPath)
	if err != nil {
		return api.AgentInfo{}, err
	}
	m, enrolled, err := record.Load[membership](membershipPath)
	info := api.AgentInfo{AgentID: identity.ID, ClusterID: m.ClusterID, ClusterName: m.ClusterName, Cert: m.Cert, CACert: m.CACert}
	if enrolled {
		info.MemberList, err = m.memberList()
	}
	return info, err
}
