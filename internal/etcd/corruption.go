package etcd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
)

// corruption is nil unless that alarm is raised. statuses are those of the voters, and nil for one that does not answer.
func (c *Client) corruption(
	ctx context.Context,
	alarms []*etcdserverpb.AlarmMember,
	voters []plan.Host,
	statuses []*clientv3.StatusResponse,
) *plan.EtcdCorruption {
	alarms = lists.Filter(alarms, func(a *etcdserverpb.AlarmMember) bool { return a.Alarm == etcdserverpb.AlarmType_CORRUPT })
	if len(alarms) == 0 {
		return nil
	}
	found := &plan.EtcdCorruption{Hashes: map[string]string{}}
	var mu sync.Mutex
	var hashing sync.WaitGroup
	for i, status := range statuses {
		// A member that has not applied the alarm yet may only be behind.
		if status == nil || !slices.ContainsFunc(status.Errors, isCorruptAlarm) {
			continue
		}
		if slices.ContainsFunc(alarms, func(a *etcdserverpb.AlarmMember) bool { return a.MemberID == status.Header.MemberId }) {
			found.Named = append(found.Named, voters[i].ID)
		}
		hashing.Go(func() {
			if hash, err := c.client.HashKV(ctx, endpoint(voters[i]), 0); err == nil {
				mu.Lock()
				defer mu.Unlock()
				found.Hashes[voters[i].ID] = fmt.Sprint(hash.CompactRevision, hash.Header.Revision, hash.Hash)
			}
		})
	}
	hashing.Wait()
	return found
}

// ErrCorrupt means that the CORRUPT alarm is raised, so any member's data may be wrong.
var ErrCorrupt = errors.New("etcd has raised its CORRUPT alarm")

// CheckHealthy fails if a member does not answer, and with ErrCorrupt if it knows of that alarm. It needs no quorum.
func (c *Client) CheckHealthy(ctx context.Context, h plan.Host) error {
	status, err := c.status(ctx, h)
	if err == nil && slices.ContainsFunc(status.Errors, isCorruptAlarm) {
		return ErrCorrupt
	}
	return err
}

func isCorruptAlarm(problem string) bool { return strings.Contains(problem, plan.AlarmCorrupt) }
