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
	"slices"

	"github.com/sealer-seed/sealer/plan"
)

const rosterFormat = 1

// Roster lists a cluster's agents or, for a worker of a large one, those that it deals with.
// An agent that is not on it has no authority with its holder.
type Roster struct {
	Format    int    `json:"format"`
	ClusterID string `json:"clusterID"`
	// Epoch and Generation are those of the spec. Both are zero on the founders' roster.
	Epoch      uint64   `json:"epoch"`
	Generation uint64   `json:"generation"`
	Members    []Member `json:"members"`
}

// Member is one line of a roster.
type Member struct {
	ID       string     `json:"id"`
	Role     plan.Role  `json:"role"`
	IP       netip.Addr `json:"ip"`
	NodeName string     `json:"nodeName"`
}

// NewRoster lists hosts as of a stamp.
func NewRoster(stamp plan.Stamp, hosts []plan.Host) Roster {
	r := Roster{Format: rosterFormat, ClusterID: stamp.ClusterID, Epoch: stamp.Epoch, Generation: stamp.Generation}
	for _, h := range hosts {
		r.Members = append(r.Members, Member{ID: h.ID, Role: h.Role, IP: h.IP, NodeName: h.NodeName})
	}
	return r
}

// Member finds an agent.
func (r Roster) Member(id string) (Member, bool) {
	i := slices.IndexFunc(r.Members, func(m Member) bool { return m.ID == id })
	if i < 0 {
		return Member{}, false
	}
	return r.Members[i], true
}

// Masters lists the control-plane agents.
func (r Roster) Masters() []Member {
	return slices.DeleteFunc(slices.Clone(r.Members), func(m Member) bool { return m.Role != plan.Master })
}

// Stamp orders rosters.
func (r Roster) Stamp() plan.Stamp {
	return plan.Stamp{ClusterID: r.ClusterID, Epoch: r.Epoch, Generation: r.Generation}
}

// Outranks reports whether r is newer than other, or as new and longer.
func (r Roster) Outranks(other Roster) bool {
	return cmp.Or(r.Stamp().Compare(other.Stamp()), cmp.Compare(len(r.Members), len(other.Members))) > 0
}

type signedRoster struct {
	Body      []byte `json:"body"`
	Signature []byte `json:"signature"`
}

// SignRoster returns the roster in the form that OpenRoster reads.
func (a Authority) SignRoster(r Roster) ([]byte, error) {
	_, signer, err := a.load()
	if err != nil {
		return nil, err
	}
	body, err := json.Marshal(r)
	if err != nil {
		return nil, err
	}
	digest := sha256.Sum256(body)
	signature, err := signer.Sign(rand.Reader, digest[:], crypto.SHA256)
	if err != nil {
		return nil, fmt.Errorf("sign the roster: %w", err)
	}
	return json.Marshal(signedRoster{Body: body, Signature: signature})
}

// OpenRoster reads a roster that the authority with this certificate signed.
func OpenRoster(caCert string, data []byte) (Roster, error) {
	ca, err := ParseCertificate(caCert)
	if err != nil {
		return Roster{}, fmt.Errorf("read the agents' authority: %w", err)
	}
	var signed signedRoster
	if err := json.Unmarshal(data, &signed); err != nil {
		return Roster{}, fmt.Errorf("read the roster: %w", err)
	}
	if err := ca.CheckSignature(x509.ECDSAWithSHA256, signed.Body, signed.Signature); err != nil {
		return Roster{}, fmt.Errorf("the roster is not signed by this cluster: %w", err)
	}
	var r Roster
	if err := json.Unmarshal(signed.Body, &r); err != nil {
		return Roster{}, fmt.Errorf("read the roster: %w", err)
	}
	if r.Format != rosterFormat {
		return Roster{}, fmt.Errorf("the roster has format %d, and this agent reads format %d", r.Format, rosterFormat)
	}
	return r, nil
}
