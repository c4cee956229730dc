// Package etcd asks the cluster's etcd about its members, and changes them one at a time.
package etcd

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/sealer-seed/sealer/internal/parallel"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
)

const statusDeadline = 3 * time.Second

// ErrNotYet means that etcd refused a change that it will take once its members have caught up.
var ErrNotYet = errors.New("etcd is not ready for the change")

// Client talks to the voting members.
type Client struct{ client *clientv3.Client }

// Connect uses the client certificate that kubeadm made on this master.
func Connect(voters []plan.Host) (*Client, error) {
	tlsConfig, err := transport.TLSInfo{
		CertFile:      filepath.Join(plan.PKIDir, "apiserver-etcd-client.crt"),
		KeyFile:       filepath.Join(plan.PKIDir, "apiserver-etcd-client.key"),
		TrustedCAFile: filepath.Join(plan.PKIDir, "etcd", "ca.crt"),
	}.ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("load etcd's client certificate: %w", err)
	}
	client, err := clientv3.New(clientv3.Config{Endpoints: lists.Map(voters, endpoint), TLS: tlsConfig, Logger: zap.NewNop()})
	if err != nil {
		return nil, fmt.Errorf("connect to etcd: %w", err)
	}
	return New(client), nil
}

// New takes over a connection.
func New(client *clientv3.Client) *Client { return &Client{client} }

func endpoint(h plan.Host) string {
	return "https://" + netip.AddrPortFrom(h.IP, plan.EtcdClientPort).String()
}

// Close ends the connection.
func (c *Client) Close() { _ = c.client.Close() }

// Membership is etcd's own account of itself.
type Membership struct {
	ClusterID uint64
	members   []*etcdserverpb.Member
}

// Membership is read through etcd's leader, so it fails without quorum.
func (c *Client) Membership(ctx context.Context) (Membership, error) {
	list, err := c.client.MemberList(ctx)
	if err != nil {
		return Membership{}, fmt.Errorf("list etcd's members: %w", err)
	}
	return Membership{ClusterID: list.Header.ClusterId, members: list.Members}, nil
}

// ID is the member ID of a master, or zero.
func (m Membership) ID(h plan.Host) uint64 {
	member, _ := lists.Find(m.members, func(member *etcdserverpb.Member) bool { return slices.Contains(member.PeerURLs, h.EtcdPeerURL()) })
	return member.GetID()
}

func (m Membership) find(id uint64) *etcdserverpb.Member {
	member, _ := lists.Find(m.members, func(member *etcdserverpb.Member) bool { return member.ID == id })
	return member
}

// AddLearner adds a member that does not vote, and so cannot cost the quorum. It
// adopts one that an earlier attempt added, but never one that has run.
func (c *Client) AddLearner(ctx context.Context, m Membership, h plan.Host) (memberID uint64, err error) {
	if earlier := m.find(m.ID(h)); earlier != nil {
		if !earlier.IsLearner || earlier.Name != "" {
			return 0, fmt.Errorf(
				"etcd already has the member %x at %s, which sealer did not add; remove it with etcdctl",
				earlier.ID,
				h.EtcdPeerURL(),
			)
		}
		return earlier.ID, nil
	}
	added, err := c.client.MemberAddAsLearner(ctx, []string{h.EtcdPeerURL()})
	if err != nil {
		return 0, explain("add "+h.NodeName+" to etcd", err)
	}
	return added.Member.ID, nil
}

// Promote gives a learner its vote, if that is safe now.
func (c *Client) Promote(ctx context.Context, m Membership, id uint64) error {
	if member := m.find(id); member != nil && !member.IsLearner {
		return nil
	}
	if err := plan.MayPromoteEtcdMember(c.health(ctx, m), id); err != nil {
		return fmt.Errorf("%w: %w", ErrNotYet, err)
	}
	_, err := c.client.MemberPromote(ctx, id)
	return explain("promote the etcd learner", err)
}

// Remove takes a member out, if it is still in and the rule finds that safe now.
func (c *Client) Remove(ctx context.Context, m Membership, id uint64, rule func([]plan.EtcdMemberHealth, uint64) error) error {
	if m.find(id) == nil {
		return nil
	}
	if err := rule(c.health(ctx, m), id); err != nil {
		return err
	}
	_, err := c.client.MemberRemove(ctx, id)
	return explain(fmt.Sprintf("remove the etcd member %x", id), err)
}

// RemoveOthers leaves only this master's member. It is for after --force-new-cluster, which
// before etcd 3.5.25 and 3.6.6 keeps a learner that was added before the last snapshot.
func (c *Client) RemoveOthers(ctx context.Context, survivor plan.Host) error {
	m, err := c.Membership(ctx)
	if err != nil {
		return err
	}
	own := m.ID(survivor)
	if own == 0 {
		return fmt.Errorf("etcd has no member at %s", survivor.EtcdPeerURL())
	}
	for _, member := range m.members {
		if member.ID == own {
			continue
		}
		if _, err := c.client.MemberRemove(ctx, member.ID); err != nil {
			return explain(fmt.Sprintf("remove the etcd member %x", member.ID), err)
		}
	}
	return nil
}

func (c *Client) health(ctx context.Context, m Membership) []plan.EtcdMemberHealth {
	return parallel.Map(m.members, len(m.members), func(member *etcdserverpb.Member) plan.EtcdMemberHealth { return c.healthOf(ctx, member) })
}

// healthOf allows for alarms, since under either etcd still commits changes of its members.
func (c *Client) healthOf(ctx context.Context, member *etcdserverpb.Member) plan.EtcdMemberHealth {
	health := plan.EtcdMemberHealth{ID: member.ID, Learner: member.IsLearner}
	if len(member.ClientURLs) == 0 {
		return health
	}
	ctx, cancel := context.WithTimeout(ctx, statusDeadline)
	defer cancel()
	isAlarm := func(problem string) bool {
		return strings.Contains(problem, plan.AlarmNoSpace) || isCorruptAlarm(problem)
	}
	status, err := c.client.Status(ctx, member.ClientURLs[0])
	if err == nil && status.Header.MemberId == member.ID && lists.All(status.Errors, isAlarm) {
		health.UnderCorruptAlarm = slices.ContainsFunc(status.Errors, isCorruptAlarm)
		health.Healthy = !health.UnderCorruptAlarm
	}
	return health
}

func explain(action string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, rpctypes.ErrMemberLearnerNotReady), errors.Is(err, rpctypes.ErrUnhealthy):
		return fmt.Errorf("%s: %w: %w", action, ErrNotYet, err)
	}
	return fmt.Errorf("%s: %w", action, err)
}
