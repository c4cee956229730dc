package pki

import (
	"cmp"
	"crypto"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net/netip"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
)

const memberListFormat = 1

// MemberList lists a cluster's agents or, for a worker of a large one, those that it deals with.
// An agent that is not on it has no authority with its holder.
type MemberList struct {
	Format    int    `json:"format"`
	ClusterID string `json:"clusterID"`
	// Epoch and Generation are those of the spec. Both are zero on the initial members' member list.
	Epoch      uint64   `json:"epoch"`
	Generation uint64   `json:"generation"`
	Members    []Member `json:"members"`
}

// Member is one line of a member list.
type Member struct {
	ID       string     `json:"id"`
	Role     plan.Role  `json:"role"`
	IP       netip.Addr `json:"ip"`
	NodeName string     `json:"nodeName"`
	// KeyID is as in plan.Host.
	KeyID string `json:"keyID,omitempty"`
}

// NewMemberList lists hosts as of a stamp.
func NewMemberList(stamp plan.Stamp, hosts []plan.Host) MemberList {
	r := MemberList{Format: memberListFormat, ClusterID: stamp.ClusterID, Epoch: stamp.Epoch, Generation: stamp.Generation}
	for _, h := range hosts {
		r.Members = append(r.Members, Member{ID: h.ID, Role: h.Role, IP: h.IP, NodeName: h.NodeName, KeyID: h.KeyID})
	}
	return r
}

// Member finds an agent.
func (r MemberList) Member(id string) (Member, bool) {
	return lists.Find(r.Members, func(m Member) bool { return m.ID == id })
}

// Masters lists the control-plane agents.
func (r MemberList) Masters() []Member {
	return lists.Filter(r.Members, func(m Member) bool { return m.Role == plan.Master })
}

// Stamp orders member lists.
func (r MemberList) Stamp() plan.Stamp {
	return plan.Stamp{ClusterID: r.ClusterID, Epoch: r.Epoch, Generation: r.Generation}
}

// Outranks reports whether r is newer than other, or as new and longer.
func (r MemberList) Outranks(other MemberList) bool {
	return cmp.Or(r.Stamp().Compare(other.Stamp()), cmp.Compare(len(r.Members), len(other.Members))) > 0
}

type signedMemberList struct {
	Body      []byte `json:"body"`
	Signature []byte `json:"signature"`
}

// SignMemberList returns the member list in the form that OpenMemberList reads.
func (a CA) SignMemberList(r MemberList) ([]byte, error) {
	_, signer, err := a.load()
	if err != nil {
		return nil, err
	}
	body, _ := json.Marshal(r) // texts, numbers and addresses always encode
	digest := sha256.Sum256(body)
	signature, err := signer.Sign(rand.Reader, digest[:], crypto.SHA256)
	if err != nil {
		return nil, fmt.Errorf("sign the member list: %w", err)
	}
	return json.Marshal(signedMemberList{Body: body, Signature: signature})
}

// OpenMemberList reads a member list that one of the CAs in this bundle has signed.
func OpenMemberList(caCert string, data []byte) (MemberList, error) {
	var signed signedMemberList
	if err := json.Unmarshal(data, &signed); err != nil {
		return MemberList{}, fmt.Errorf("read the member list: %w", err)
	}
	signedBy := func(ca *x509.Certificate) error {
		return ca.CheckSignature(x509.ECDSAWithSHA256, signed.Body, signed.Signature)
	}
	if err := anyCA(caCert, signedBy); err != nil {
		return MemberList{}, fmt.Errorf("the member list is not signed by this cluster: %w", err)
	}
	var r MemberList
	if err := json.Unmarshal(signed.Body, &r); err != nil {
		return MemberList{}, fmt.Errorf("read the member list: %w", err)
	}
	if r.Format != memberListFormat {
		return MemberList{}, fmt.Errorf("the member list has format %d, and this agent reads format %d", r.Format, memberListFormat)
	}
	return r, nil
}
