package simulation

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/sealer-seed/sealer/internal/etcd"
	"github.com/sealer-seed/sealer/plan"
)

var errRefused = errors.New("connection refused")

// etcdClient is the leader's connection to the model of etcd. It refuses only what etcd does, and lets any member be
// removed, as etcd does with its strict check off. So the leader's own checks are all that keeps the quorum.
//
// Status is called from several goroutines at once, so it changes nothing and draws no random number.
type etcdClient struct {
	clientv3.Cluster
	clientv3.Maintenance
	from      *leaderTerm
	etcd      *etcdCluster
	endpoints []plan.Host
	// allHealthy has every member seem to answer, which takes the leader's check out.
	allHealthy bool
}

func (t *leaderTerm) connectEtcd(endpoints []plan.Host, allHealthy bool) (*etcd.Client, error) {
	if !t.hasEtcdClientCertificate {
		return nil, errors.New("etcd's client certificate is missing")
	}
	fake := &etcdClient{from: t, etcd: t.world.etcd, endpoints: endpoints, allHealthy: allHealthy}
	client := clientv3.NewCtxClient(context.Background())
	client.Cluster, client.Maintenance, client.KV = fake, fake, etcdKV{client: fake}
	return etcd.New(client), nil
}

func urlOf(ip netip.Addr, port uint16) string {
	return "https://" + netip.AddrPortFrom(ip, port).String()
}

func addressIn(url string) netip.Addr {
	return netip.MustParseAddrPort(strings.TrimPrefix(url, "https://")).Addr()
}

// serverAt gives the member that answers at an address, if any.
func (c *etcdClient) serverAt(ip netip.Addr) *etcdMember {
	m := c.from.etcdAt(ip)
	if m == nil {
		return nil
	}
	return c.etcd.member(m.etcd.member)
}

// requireQuorum fails unless one of the endpoints is a voter that has a leader.
func (c *etcdClient) requireQuorum() error {
	reachesVoter := slices.ContainsFunc(c.endpoints, func(h plan.Host) bool {
		member := c.serverAt(h.IP)
		return member != nil && !member.learner
	})
	if !reachesVoter || !c.etcd.quorate(c.from.side) {
		return context.DeadlineExceeded
	}
	return nil
}

// describe leaves out what a member publishes only at its first start.
func (c *etcdClient) describe(e *etcdMember) *etcdserverpb.Member {
	member := &etcdserverpb.Member{ID: e.id, IsLearner: e.learner, PeerURLs: []string{urlOf(e.ip, plan.EtcdPeerPort)}}
	if e.started || c.allHealthy {
		member.Name, member.ClientURLs = fmt.Sprint(e.id), []string{urlOf(e.ip, plan.EtcdClientPort)}
	}
	return member
}

func (c *etcdClient) MemberList(context.Context, ...clientv3.OpOption) (*clientv3.MemberListResponse, error) {
	if err := c.requireQuorum(); err != nil {
		return nil, err
	}
	list := &clientv3.MemberListResponse{Header: &etcdserverpb.ResponseHeader{ClusterId: c.etcd.id()}}
	for _, e := range c.etcd.members {
		list.Members = append(list.Members, c.describe(e))
	}
	return list, nil
}

func (c *etcdClient) MemberAddAsLearner(_ context.Context, peerURLs []string) (*clientv3.MemberAddResponse, error) {
	if err := c.requireQuorum(); err != nil {
		return nil, err
	}
	ip := addressIn(peerURLs[0])
	switch {
	// etcd has become more lenient in 3.7.
	case c.etcd.votersOn(c.from.side) < c.etcd.voters():
		return nil, rpctypes.ErrUnhealthy
	case c.etcd.memberAt(ip) != nil:
		return nil, rpctypes.ErrPeerURLExist
	case c.etcd.voters() < len(c.etcd.members):
		return nil, rpctypes.ErrTooManyLearners
	}
	return &clientv3.MemberAddResponse{Member: c.describe(c.etcd.add(ip, true))}, c.afterChange()
}

// MemberPromote takes a learner that has caught up once, even if it has stopped since.
func (c *etcdClient) MemberPromote(_ context.Context, id uint64) (*clientv3.MemberPromoteResponse, error) {
	if err := c.requireQuorum(); err != nil {
		return nil, err
	}
	member := c.etcd.member(id)
	switch {
	case member == nil:
		return nil, rpctypes.ErrMemberNotFound
	case !member.learner:
		return nil, rpctypes.ErrMemberNotLearner
	case !member.started:
		return nil, rpctypes.ErrMemberLearnerNotReady
	}
	member.learner = false
	return &clientv3.MemberPromoteResponse{}, c.afterChange()
}

func (c *etcdClient) MemberRemove(_ context.Context, id uint64) (*clientv3.MemberRemoveResponse, error) {
	if err := c.requireQuorum(); err != nil {
		return nil, err
	}
	if c.etcd.member(id) == nil {
		return nil, rpctypes.ErrMemberNotFound
	}
	c.etcd.members = slices.DeleteFunc(c.etcd.members, func(e *etcdMember) bool { return e.id == id })
	return &clientv3.MemberRemoveResponse{}, c.afterChange()
}

// afterChange may keep the leader from recording a change that etcd has made.
func (c *etcdClient) afterChange() error {
	w := c.from.world
	if w.mishap(15) {
		w.note("killed mid-task", "%s", c.from.NodeName)
		c.from.killAgent()
	}
	if w.mishap(10) {
		w.note("etcd's answer lost", "%s", c.from.NodeName)
		return context.DeadlineExceeded
	}
	return nil
}

func (c *etcdClient) Status(_ context.Context, endpoint string) (*clientv3.StatusResponse, error) {
	member := c.serverAt(addressIn(endpoint))
	if c.allHealthy {
		member = c.etcd.memberAt(addressIn(endpoint))
	}
	if member == nil {
		return nil, errRefused
	}
	status := &clientv3.StatusResponse{Header: &etcdserverpb.ResponseHeader{MemberId: member.id}, Leader: c.etcd.leaderOn(c.from.side)}
	status.Header.Revision = int64(c.etcd.acknowledged)
	status.DbSize, status.DbSizeInUse = c.etcd.sizeOf(member.id)
	if status.Leader == 0 {
		status.Errors = append(status.Errors, rpctypes.ErrNoLeader.Error())
	}
	for _, alarm := range c.etcd.alarms() {
		status.Errors = append(status.Errors, alarm.String())
	}
	return status, nil
}

func (c *etcdClient) MoveLeader(_ context.Context, id uint64) (*clientv3.MoveLeaderResponse, error) {
	c.etcd.preferredLeader = id
	return &clientv3.MoveLeaderResponse{}, nil
}
