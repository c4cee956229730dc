package container

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/clusterfile"
	"github.com/sealer-seed/sealer/providers/container/engine"
)

// roles is in the order in which hosts are listed.
var roles = []plan.Role{plan.Master, plan.Worker}

// member is a container and its place in the cluster, which its name spells:
// <cluster>-<role>-<number>, with any pool's name before the role, counting from 1.
type member struct {
	engine.Host
	plan.InstanceName
}

func (m member) surplus(file *clusterfile.File) bool {
	return m.Number > file.PoolOf(m.InstanceName).Count
}

// members lists the cluster's containers, masters first, by pool and number.
func (p *Provider) members(ctx context.Context, file *clusterfile.File) ([]member, error) {
	hosts, err := p.engine.Hosts(ctx, file.Name)
	if err != nil {
		return nil, err
	}
	return identify(file.Name, hosts)
}

func identify(cluster string, hosts []engine.Host) ([]member, error) {
	members := make([]member, len(hosts))
	for i, host := range hosts {
		name, ok := plan.ParseInstanceName(cluster, host.Name)
		members[i] = member{host, name}
		if !ok || name.Number < 1 || name.Serial > 0 {
			return nil, fmt.Errorf(
				"container %s is labelled as a host of cluster %s but not named like one; give it its name back, or remove it",
				host.Name,
				cluster,
			)
		}
	}
	slices.SortFunc(members, func(a, b member) int {
		return cmp.Or(slices.Index(roles, a.Role)-slices.Index(roles, b.Role), cmp.Compare(a.Pool, b.Pool), a.Number-b.Number)
	})
	return members, nil
}

// missing lists the members that the file asks for beyond those that exist.
func missing(file *clusterfile.File, existing []member) []member {
	var absent []member
	for _, name := range file.Groups() {
		for name.Number = 1; name.Number <= file.PoolOf(name).Count; name.Number++ {
			if !slices.ContainsFunc(existing, func(m member) bool { return m.InstanceName == name }) {
				absent = append(absent, member{engine.Host{Name: name.In(file.Name)}, name})
			}
		}
	}
	return absent
}
