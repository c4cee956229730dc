package coordinator

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/hashicorp/raft"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/internal/record"
	"github.com/sealer-seed/sealer/internal/sleep"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/transport/api"
)

// bootstrapSecrets is a cluster's identity. The first master makes it and keeps it in a
// file until it is committed, so its keys never pass through a laptop.
type bootstrapSecrets struct {
	ClusterID      string      `json:"clusterID"`
	ClusterName    string      `json:"clusterName"`
	CA             pki.CA      `json:"authority"`
	GossipKey      []byte      `json:"gossipKey"`
	InitialMembers []plan.Host `json:"founders"`
	// During a rotation these are trusted too, and Bridge follows each certificate from the new CA.
	SpareCA        pki.CA `json:"spareAuthority,omitzero"`
	SpareGossipKey []byte `json:"spareGossipKey,omitempty"`
	Bridge         string `json:"bridge,omitempty"`
}

func bootstrapSecretsPath(dir string) string { return filepath.Join(dir, "charter.json") }

// Claim draws up a new cluster in dir, and returns the enrolment of its first master.
func Claim(dir, clusterName string, initialMembers []plan.Host, first *api.AdmitRequest) (*api.Enrolment, error) {
	c := bootstrapSecrets{ClusterID: pki.NewID(), ClusterName: clusterName, InitialMembers: initialMembers, GossipKey: pki.NewSymmetricKey()}
	var err error
	if c.CA, err = pki.NewAgentCA(c.ClusterID); err != nil {
		return nil, err
	}
	enrolment, err := c.admitInitialMember(first)
	if err != nil {
		return nil, err
	}
	return enrolment, record.Save(bootstrapSecretsPath(dir), c)
}

func (c bootstrapSecrets) initialMemberList() pki.MemberList {
	return pki.NewMemberList(plan.Stamp{ClusterID: c.ClusterID}, c.InitialMembers)
}

// admitInitialMember serves until the bootstrap secrets are committed, and so before there is any worker.
func (c bootstrapSecrets) admitInitialMember(request *api.AdmitRequest) (*api.Enrolment, error) {
	initialMember, _ := plan.Spec{Hosts: c.InitialMembers}.Host(request.GetAgentId())
	if !pki.IsDerivedID(initialMember.ID) {
		// The first release began this bootstrap, and its bootstrap secrets pin no key.
		initialMember.KeyID = pki.AgentID(request.GetPublicKey())
	}
	return c.admit(c.initialMemberList(), initialMember, request)
}

// admit signs a certificate for a host on the member list, and only for that host's own key.
func (c bootstrapSecrets) admit(memberList pki.MemberList, h plan.Host, request *api.AdmitRequest) (*api.Enrolment, error) {
	if _, ok := memberList.Member(request.GetAgentId()); !ok || h.ID != request.GetAgentId() {
		return nil, status.Errorf(codes.FailedPrecondition, "agent %s is not on the member list of %s", request.GetAgentId(), c.ClusterName)
	}
	if !pki.IsKeyOf(h, request.GetPublicKey()) {
		return nil, status.Errorf(
			codes.PermissionDenied,
			"the key is not that of agent %s; re-image the host, and apply with --replace %s",
			h.ID,
			h.Address,
		)
	}
	cert, err := c.CA.IssueAgent(c.ClusterID, request.GetAgentId(), request.GetPublicKey())
	if err != nil {
		return nil, err
	}
	signed, err := c.CA.SignMemberList(memberList)
	if err != nil {
		return nil, err
	}
	return &api.Enrolment{
		ClusterId: c.ClusterID, ClusterName: c.ClusterName,
		CaCert: c.CA.Cert + c.SpareCA.Cert, Cert: cert + c.Bridge, SignedMemberList: signed,
		GossipKey: c.GossipKey, SpareGossipKey: c.SpareGossipKey,
	}, nil
}

// pendingBootstrapSecrets returns those that this initial member has yet to commit. A file left
// by a claim that was cut short before enrolment is of another cluster, and ignored.
func (c *Coordinator) pendingBootstrapSecrets() (bootstrapSecrets, bool, error) {
	pending, found, err := record.Load[bootstrapSecrets](bootstrapSecretsPath(c.config.Dir))
	return pending, found && pending.ClusterID == c.config.Mesh.MemberList().ClusterID, err
}

// Bootstrap starts the raft group on an initial member, and on the first master commits the
// bootstrap secrets. It may be repeated. Only the operator's seed calls it.
func (c *Coordinator) Bootstrap(ctx context.Context) error {
	if memberList := c.config.Mesh.MemberList(); memberList.Generation == 0 {
		var group raft.Configuration
		for _, m := range memberList.Members {
			id, address := raftServer(plan.Host{ID: m.ID, IP: m.IP})
			group.Servers = append(group.Servers, raft.Server{ID: id, Address: address})
		}
		if err := c.raft.BootstrapCluster(group).Error(); err != nil && !errors.Is(err, raft.ErrCantBootstrap) {
			return fmt.Errorf("start the raft group: %w", err)
		}
	}
	pending, found, err := c.pendingBootstrapSecrets()
	if err != nil || !found {
		return err
	}
	if err := c.campaignNow(); err != nil {
		return err
	}
	request := &api.EstablishRequest{BootstrapSecretsJson: api.Encode(pending)}
	for {
		_, err := onLeader(ctx, c, false, api.Master_Establish_FullMethodName, request, (*leaderTerm).establish)
		if err == nil {
			return os.Remove(bootstrapSecretsPath(c.config.Dir))
		}
		if status.Code(err) != codes.Unavailable || !sleep.For(ctx, 50*time.Millisecond) {
			return err
		}
	}
}

// campaignNow saves the first election's wait: raft rechecks for a leader at once when its timeout shrinks.
func (c *Coordinator) campaignNow() error {
	usual := c.raft.ReloadableConfig()
	shorter := usual
	shorter.HeartbeatTimeout = leaseTimeout
	return errors.Join(c.raft.ReloadConfig(shorter), c.raft.ReloadConfig(usual))
}

// establish commits a new cluster's secrets. It may be repeated.
func (t *leaderTerm) establish(request *api.EstablishRequest) (*api.EstablishResponse, error) {
	secrets, err := api.Decode[bootstrapSecrets](request.GetBootstrapSecretsJson())
	if err != nil {
		return nil, err
	}
	err = t.commit(fsm.Bootstrap(secrets.ClusterID), attachments{BootstrapSecrets: &secrets})
	if err != nil && t.State().Stamp.ClusterID != secrets.ClusterID {
		return nil, err
	}
	return &api.EstablishResponse{}, nil
}
