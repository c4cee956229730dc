package container

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/clusterfile"
	"github.com/sealer-seed/sealer/providers/container/engine"
)

// roles is in the order in which hosts are listed.
var roles = []plan.Role{plan.Master, plan.Worker}

// member is a container and its place in the cluster, which its name spells:
// <cluster>-<role>-<number>, counting from 1.
type member struct {
	engine.Host
	role   plan.Role
	number int
}

func namePrefix(cluster string, role plan.Role) string { return cluster + "-" + string(role) + "-" }

func poolOf(file *clusterfile.File, role plan.Role) clusterfile.Pool {
	if role == plan.Master {
		return file.Masters
	}
	return file.Nodes
}

func (m member) surplus(file *clusterfile.File) bool { return m.number > poolOf(file, m.role).Count }

// members lists the cluster's containers, masters first, by number.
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
		for _, role := range roles {
			if digits, ok := strings.CutPrefix(host.Name, namePrefix(cluster, role)); ok {
				number, _ := strconv.Atoi(digits) // zero is refused below
				members[i] = member{Host: host, role: role, number: number}
			}
		}
		if members[i].number < 1 {
			return nil, fmt.Errorf(
				"container %s is labelled as a host of cluster %s but not named like one; give it its name back, or remove it",
				host.Name,
				cluster,
			)
		}
	}
	slices.SortFunc(members, func(a, b member) int {
		return cmp.Or(slices.Index(roles, a.role)-slices.Index(roles, b.role), a.number-b.number)
	})
	return members, nil
}

// missing lists the members that the file asks for beyond those that exist.
func missing(file *clusterfile.File, existing []member) []member {
	var absent []member
	for _, role := range roles {
		for number := 1; number <= poolOf(file, role).Count; number++ {
			name := namePrefix(file.Name, role) + strconv.Itoa(number)
			if !slices.ContainsFunc(existing, func(m member) bool { return m.Name == name }) {
				absent = append(absent, member{Host: engine.Host{Name: name}, role: role, number: number})
			}
		}
	}
	return absent
}
