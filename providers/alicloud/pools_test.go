package alicloud_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/sealer-seed/sealer/plan/clusterfile"
	standin "github.com/sealer-seed/sealer/test/standin/alicloud"
)

func TestAPoolHasInstancesOfItsOwnSize(t *testing.T) {
	account := standin.New()
	ensured := func(file *clusterfile.File) (lines []string) {
		machines, err := newLaptop(t, account, file).Ensure(t.Context(), file)
		check(t, err)
		for _, m := range machines[1:] {
			lines = append(lines, fmt.Sprintf("%s %q %v surplus=%t outdated=%t", m.Name, m.Pool, m.Labels, m.Surplus, m.Outdated))
		}
		return lines
	}
	const node = `c-node-1 "" map[] surplus=false outdated=false`
	equal(t, "at first", ensured(pools(t, 1, 1, "pools: [{name: db, count: 2, dataDisks: [300], labels: {a: b}}]")), []string{
		node, `c-db-node-1 "db" map[a:b] surplus=false outdated=false`, `c-db-node-2 "db" map[a:b] surplus=false outdated=false`,
	})
	equal(t, "disks", slices.Sorted(slices.Values(requested(account, "Instance", "DataDisk.1.Size"))), []string{"100", "300", "300"})
	equal(t, "fewer, and larger", ensured(pools(t, 1, 1, "pools: [{name: db, count: 1, dataDisks: [400]}]")), []string{
		node, `c-db-node-1 "db" map[] surplus=false outdated=true`, `c-db-node-2 "db" map[] surplus=true outdated=false`,
	})
	equal(t, "without the pool", ensured(pools(t, 1, 1)), []string{
		node, `c-db-node-1 "" map[] surplus=true outdated=false`, `c-db-node-2 "" map[] surplus=true outdated=false`,
	})
}
