package etcd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/sealer-seed/sealer/internal/parallel"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
)

// corruption is nil unless that alarm is raised.
func (c *Client) corruption(ctx context.Context, alarms []*etcdserverpb.AlarmMember, answering []voterStatus) *plan.EtcdCorruption {
	alarms = lists.Filter(alarms, func(a *etcdserverpb.AlarmMember) bool { return a.Alarm == etcdserverpb.AlarmType_CORRUPT })
	if len(alarms) == 0 {
		return nil
	}
	// A member that has not applied the alarm yet may only be behind.
	alarmed := lists.Filter(answering, func(v voterStatus) bool { return slices.ContainsFunc(v.Errors, isCorruptAlarm) })
	hashes := parallel.Map(alarmed, len(alarmed), func(v voterStatus) *clientv3.HashKVResponse {
		hash, _ := c.client.HashKV(ctx, endpoint(v.host), 0) // the planner knows what a missing one means
		return hash
	})
	found := &plan.EtcdCorruption{Hashes: map[string]string{}}
	for i, v := range alarmed {
		if slices.ContainsFunc(alarms, v.raised) {
			found.Named = append(found.Named, v.host.ID)
		}
		if hash := hashes[i]; hash != nil {
			found.Hashes[v.host.ID] = fmt.Sprint(hash.CompactRevision, hash.Header.Revision, hash.Hash)
		}
	}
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
