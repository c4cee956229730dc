package simulation

import (
	"context"
	"slices"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/sealer-seed/sealer/plan/planner"
)

// fullEtcd is an etcd whose history has filled its quota. It refuses the writes of the operator's clients;
// those of the kubelets and the leader are not held up here.
type fullEtcd struct {
	// raisedBy is the member that the alarm names.
	raisedBy  uint64
	compacted bool
	// bloated has the members that are still to be defragmented.
	bloated map[uint64]bool
}

func (w *world) fillEtcd() bool {
	c := w.etcd
	if !w.state().APIOpen || !c.available() || c.full != nil {
		return false
	}
	c.full = &fullEtcd{raisedBy: pick(w, c.members).id, bloated: map[uint64]bool{}}
	for _, member := range c.members {
		c.full.bloated[member.id] = true
	}
	return true
}

func (c *etcdCluster) sizeOf(member uint64) (size, inUse int64) {
	const little = 1 << 20
	if c.full == nil {
		return little, little
	}
	quota := planner.EtcdQuota(c.world.state().Spec)
	switch {
	case !c.full.compacted:
		return quota, quota
	case c.full.bloated[member]:
		return quota, little
	}
	return little, little
}

func (c *etcdCluster) alarms() []*etcdserverpb.AlarmMember {
	if c.full == nil {
		return nil
	}
	return []*etcdserverpb.AlarmMember{{MemberID: c.full.raisedBy, Alarm: etcdserverpb.AlarmType_NOSPACE}}
}

func (c *etcdClient) AlarmList(context.Context) (*clientv3.AlarmResponse, error) {
	if err := c.requireQuorum(); err != nil {
		return nil, err
	}
	return &clientv3.AlarmResponse{Alarms: c.etcd.alarms()}, nil
}

// AlarmDisarm has no lasting effect while a member is still full, since the next write raises the alarm again.
func (c *etcdClient) AlarmDisarm(context.Context, *clientv3.AlarmMember) (*clientv3.AlarmResponse, error) {
	if err := c.requireQuorum(); err != nil {
		return nil, err
	}
	full := c.etcd.full
	if full.compacted && !slices.ContainsFunc(c.etcd.members, func(e *etcdMember) bool { return full.bloated[e.id] }) {
		c.etcd.full = nil
	}
	return &clientv3.AlarmResponse{}, nil
}

// Defragment frees only what a compaction has dropped.
func (c *etcdClient) Defragment(_ context.Context, endpoint string) (*clientv3.DefragmentResponse, error) {
	member := c.serverAt(addressIn(endpoint))
	if member == nil {
		return nil, errRefused
	}
	if c.etcd.full != nil && c.etcd.full.compacted {
		delete(c.etcd.full.bloated, member.id)
	}
	return &clientv3.DefragmentResponse{}, nil
}

// etcdKV is the part of the client that reads and writes keys.
type etcdKV struct {
	clientv3.KV
	client *etcdClient
}

func (kv etcdKV) Compact(context.Context, int64, ...clientv3.CompactOption) (*clientv3.CompactResponse, error) {
	if err := kv.client.requireQuorum(); err != nil {
		return nil, err
	}
	if kv.client.etcd.full != nil {
		kv.client.etcd.full.compacted = true
	}
	return &clientv3.CompactResponse{}, nil
}
