package alicloud

import (
	"slices"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/clusterfile"
	"github.com/sealer-seed/sealer/plan/lists"
	"github.com/sealer-seed/sealer/providers/alicloud/cloud"
)

// census sets the instances beside the file.
type census struct {
	missing []plan.InstanceName
	// successors would replace the instances of another shape than the file's.
	successors []plan.InstanceName
	// surplus is by ID.
	surplus map[string]bool
}

func takeCensus(file *clusterfile.File, v *cloud.Inventory) census {
	c, least := census{surplus: map[string]bool{}}, file.Cloud.Scale.Min
	// The EIP comes last, so without one the cluster is still to reach the count that it starts with.
	if public, _ := v.Entrance(); !public.IsValid() {
		least = file.Nodes.Count
	}
	groups := file.Groups()
	for _, group := range groups {
		pool := file.PoolOf(group)
		if group.Role == plan.Worker && group.Pool == "" {
			c.count(v.Instances, group, pool.Shape, least, file.Cloud.Scale.Max)
		} else {
			c.count(v.Instances, group, pool.Shape, pool.Count, pool.Count)
		}
	}
	for _, i := range v.Instances {
		if !slices.Contains(groups, i.Group()) {
			c.surplus[i.ID] = true
		}
	}
	return c
}

// count keeps the newest instance of each of the lowest numbers.
func (c *census) count(all []cloud.Instance, group plan.InstanceName, shape plan.Shape, least, most int) {
	pool := lists.Filter(all, func(i cloud.Instance) bool { return i.Group() == group })
	held := map[int]bool{}
	for n, i := range pool {
		superseded := n+1 < len(pool) && pool[n+1].Number == i.Number
		if superseded || len(held) == most {
			c.surplus[i.ID] = true
			continue
		}
		held[i.Number] = true
		if !i.Has(shape) {
			c.successors = append(c.successors, plan.InstanceName{Role: i.Role, Pool: i.Pool, Number: i.Number, Serial: i.Serial + 1})
		}
	}
	for number := 1; len(held) < least; number++ {
		if !held[number] {
			held[number], c.missing = true, append(c.missing, plan.InstanceName{Role: group.Role, Pool: group.Pool, Number: number})
		}
	}
}
