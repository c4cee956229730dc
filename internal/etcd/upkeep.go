package etcd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/sealer-seed/sealer/internal/parallel"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
)

// Health asks each voter for its size, and all of them for their alarms. etcd commits that
// request to its log as it does a write, so with an answer and no alarm it takes writes.
func (c *Client) Health(ctx context.Context, voters []plan.Host, quota int64) plan.EtcdHealth {
	var answering []voterStatus
	var asking sync.WaitGroup
	asking.Go(func() { answering = c.statuses(ctx, voters) })
	alarms, err := c.client.AlarmList(ctx)
	asking.Wait()
	if err != nil {
		return plan.EtcdHealth{Error: err.Error()}
	}
	health := plan.EtcdHealth{Members: map[string]plan.EtcdDatabase{}, Corruption: c.corruption(ctx, alarms.Alarms, answering)}
	for _, v := range answering {
		db := plan.EtcdDatabase{Size: v.DbSize, InUse: v.DbSizeInUse, Quota: quota}
		for _, alarm := range alarms.Alarms {
			// The alarm of a member which is gone or unreachable stops all the others.
			if v.raised(alarm) || !slices.ContainsFunc(answering, func(other voterStatus) bool { return other.raised(alarm) }) {
				db.Alarms = append(db.Alarms, alarm.Alarm.String())
			}
		}
		health.Members[v.host.ID] = db
		health.Revision = max(health.Revision, v.Header.Revision)
	}
	return health
}

// voterStatus is a master, and what its member says of itself.
type voterStatus struct {
	host plan.Host
	*clientv3.StatusResponse
}

func (v voterStatus) raised(alarm *etcdserverpb.AlarmMember) bool {
	return alarm.MemberID == v.Header.MemberId
}

// statuses leaves out a voter that does not answer. Its host reports why.
func (c *Client) statuses(ctx context.Context, voters []plan.Host) []voterStatus {
	all := parallel.Map(voters, len(voters), func(h plan.Host) voterStatus {
		status, _ := c.status(ctx, h)
		return voterStatus{h, status}
	})
	return lists.Filter(all, func(v voterStatus) bool { return v.StatusResponse != nil })
}

// Revision is the newest that a member has applied. It needs no quorum.
func (c *Client) Revision(ctx context.Context, h plan.Host) (int64, error) {
	status, err := c.status(ctx, h)
	if err != nil {
		return 0, err
	}
	return status.Header.Revision, nil
}

func (c *Client) status(ctx context.Context, h plan.Host) (*clientv3.StatusResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, statusDeadline)
	defer cancel()
	status, err := c.client.Status(ctx, endpoint(h))
	if err != nil {
		return nil, fmt.Errorf("ask the etcd member of %s: %w", h.NodeName, err)
	}
	return status, nil
}

// Compact drops the history before a revision. Watchers that are behind it list again.
func (c *Client) Compact(ctx context.Context, revision int64) error {
	if _, err := c.client.Compact(ctx, revision, clientv3.WithCompactPhysical()); !errors.Is(err, rpctypes.ErrCompacted) {
		return explain("compact etcd", err)
	}
	return nil
}

// Defragment has a member write its database anew. It serves nothing meanwhile.
func (c *Client) Defragment(ctx context.Context, h plan.Host) error {
	_, err := c.client.Defragment(ctx, endpoint(h))
	return explain("defragment the etcd member of "+h.NodeName, err)
}

// Disarm clears the alarms of one kind, whichever member they name, and leaves any other.
func (c *Client) Disarm(ctx context.Context, kind string) error {
	alarms, err := c.client.AlarmList(ctx)
	if err != nil {
		return explain("list etcd's alarms", err)
	}
	for _, alarm := range alarms.Alarms {
		if alarm.Alarm.String() != kind {
			continue
		}
		if _, err := c.client.AlarmDisarm(ctx, (*clientv3.AlarmMember)(alarm)); err != nil {
			return explain("clear etcd's alarm", err)
		}
	}
	return nil
}
