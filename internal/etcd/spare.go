package etcd

import (
	"context"
	"fmt"

	"github.com/sealer-seed/sealer/plan"
)

// MaySpare fails unless, beside a master's own member, every voter is healthy now. It is asked just before that member stops.
func (c *Client) MaySpare(ctx context.Context, self plan.Host) error {
	ctx, cancel := context.WithTimeout(ctx, 2*statusDeadline)
	defer cancel()
	m, err := c.Membership(ctx)
	if err != nil {
		return err
	}
	for _, health := range c.health(ctx, m) {
		if health.ID != m.ID(self) && !health.Learner && !health.Healthy {
			return fmt.Errorf("the etcd member %x (%s) is not healthy", health.ID, m.find(health.ID).Name)
		}
	}
	return nil
}
