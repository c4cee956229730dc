package container

import (
	"slices"
	"testing"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/clusterfile"
	"github.com/sealer-seed/sealer/providers/container/engine"
)

func TestEachPoolHasItsOwnNumbers(t *testing.T) {
	members, err := identify("c", []engine.Host{{Name: "c-old-node-1"}, {Name: "c-big-node-2"}, {Name: "c-node-2"}, {Name: "c-master-1"}})
	if err != nil {
		t.Fatal(err)
	}
	file := &clusterfile.File{Name: "c", Masters: clusterfile.Pool{Count: 1}, Nodes: clusterfile.Pool{Count: 1}}
	file.Pools = []plan.Pool{{Name: "big", Count: 2}}
	if got := names(missing(file, members)); !slices.Equal(got, []string{"c-node-1", "c-big-node-1"}) {
		t.Errorf("missing = %q", got)
	}
	surplus := slices.DeleteFunc(members, func(m member) bool { return !m.surplus(file) })
	if got := names(surplus); !slices.Equal(got, []string{"c-node-2", "c-old-node-1"}) {
		t.Errorf("surplus = %q", got)
	}
}
