package etcd

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/sealer-seed/sealer/plan"
)

// Health asks each voter for its size, and all of them for their alarms. etcd commits that
// request to its log as it does a write, so with an answer and no alarm it takes writes.
func (c *Client) Health(ctx context.Context, voters []plan.Host, quota int64) plan.EtcdHealth {
	statuses := make([]*clientv3.StatusResponse, len(voters))
	var asking sync.WaitGroup
	for i, h := range voters {
		asking.Go(func() {
			statuses[i], _ = c.status(ctx, h) // its host reports why it does not answer
		})
	}
	alarms, err := c.client.AlarmList(ctx)
	asking.Wait()
	if err != nil {
		return plan.EtcdHealth{Error: err.Error()}
	}
	health := plan.EtcdHealth{Members: map[string]plan.EtcdDatabase{}, Corruption: c.corruption(ctx, alarms.Alarms, voters, statuses)}
	for i, status := range statuses {
		if status == nil {
			continue
		}
		health.Revision = max(health.Revision, status.Header.Revision)
		health.Members[voters[i].ID] = plan.EtcdDatabase{Size: status.DbSize, InUse: status.DbSizeInUse, Quota: quota}
	}
	for _, alarm := range alarms.Alarms {
		for _, id := range alarmedHosts(alarm, voters, statuses) {
			db := health.Members[id]
			db.Alarms = append(db.Alarms, alarm.Alarm.String())
			health.Members[id] = db
		}
	}
	return health
}

// alarmedHosts gives the master whose member raised an alarm. That of a member which is gone or unreachable stops all the others.
func alarmedHosts(alarm *etcdserverpb.AlarmMember, voters []plan.Host, statuses []*clientv3.StatusResponse) (ids []string) {
	for i, status := range statuses {
		if status == nil {
			continue
		}
		if status.Header.MemberId == alarm.MemberID {
			return []string{voters[i].ID}
		}
		ids = append(ids, voters[i].ID)
	}
	return ids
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
