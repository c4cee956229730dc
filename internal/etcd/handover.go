package etcd

import (
	"context"
	"fmt"
	"time"

	"github.com/sealer-seed/sealer/plan"
)

const handOverDeadline = 5 * time.Second

// HandOver has a master's member pass the lead to a healthy voter, if it leads and there is one.
// A leader that just goes takes the writes under way with it, and their clients wait out a timeout.
func HandOver(ctx context.Context, connect func([]plan.Host) (*Client, error), from plan.Host) error {
	ctx, cancel := context.WithTimeout(ctx, handOverDeadline)
	defer cancel()
	c, err := connect([]plan.Host{from})
	if err != nil {
		return err
	}
	defer c.Close()
	status, err := c.client.Status(ctx, endpoint(from))
	if err != nil {
		return fmt.Errorf("ask %s who leads etcd: %w", from.NodeName, err)
	}
	if status.Leader != status.Header.MemberId {
		return nil
	}
	m, err := c.Membership(ctx)
	if err != nil {
		return err
	}
	for _, heir := range c.health(ctx, m) {
		if heir.Healthy && !heir.Learner && heir.ID != status.Leader {
			_, err := c.client.MoveLeader(ctx, heir.ID)
			return explain("move etcd's lead away from "+from.NodeName, err)
		}
	}
	return nil
}
