package steps

import (
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/plan"
)

func TestLocalhostIsAddedOnlyWhereItIsMissing(t *testing.T) {
	bubble(t, "m1", func(n *node) {
		for theirs, missing := range map[string]bool{
			"":                                      true,
			"#127.0.0.1 localhost\n":                true,
			"127.0.0.1 m1 # localhost\n":            true,
			"127.0.0.1 localhost.localdomain\n":     true,
			"::1 localhost\n":                       true,
			"127.0.0.1\tm1 LOCALHOST\r\n":           false,
			"::1 localhost\n127.0.0.1  localhost\n": false,
		} {
			n.Put(host.HostsFile, theirs)
			// The second pass must not take the line of the first for the operator's.
			for range 2 {
				must(n.t, n.pass(*n.step(plan.WriteHostAliases)))
				ours, kept := strings.CutPrefix(n.Text(host.HostsFile), theirs)
				if !kept || strings.HasPrefix(ours, "127.0.0.1 localhost ") != missing {
					n.t.Errorf("%q has become %q", theirs, n.Text(host.HostsFile))
				}
			}
		}
	})
}
