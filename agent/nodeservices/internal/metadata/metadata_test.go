package metadata

import (
	"bytes"
	"net/netip"
	"slices"
	"testing"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
)

// ruleset takes a batch in the kernel's place.
type ruleset struct{ rules []*nftables.Rule }

func (*ruleset) AddTable(t *nftables.Table) *nftables.Table { return t }

func (*ruleset) AddChain(c *nftables.Chain) *nftables.Chain { return c }

func (s *ruleset) FlushChain(c *nftables.Chain) {
	s.rules = slices.DeleteFunc(s.rules, func(r *nftables.Rule) bool { return r.Chain.Name == c.Name })
}

func (s *ruleset) AddRule(r *nftables.Rule) *nftables.Rule {
	s.rules = append(s.rules, r)
	return r
}

// drops evaluates a rule on an IPv4 header in memory.
func drops(rule *nftables.Rule, from, to string) bool {
	header := slices.Concat(make([]byte, 12), netip.MustParseAddr(from).AsSlice(), netip.MustParseAddr(to).AsSlice())
	var register []byte
	for _, e := range rule.Exprs {
		switch e := e.(type) {
		case *expr.Payload:
			register = header[e.Offset:][:e.Len]
		case *expr.Cmp:
			if bytes.Equal(register, e.Data) != (e.Op == expr.CmpOpEq) {
				return false
			}
		case *expr.Verdict:
			return e.Kind == expr.VerdictDrop
		}
	}
	return false
}

func TestOnlyTheHostItselfReachesTheService(t *testing.T) {
	const service, master, pod = "198.51.100.200", "192.0.2.1", "10.244.0.5"
	var s ruleset
	(Guard{}).AddTo(&s)
	if len(s.rules) > 0 {
		t.Fatal("a host with no guard gets a rule")
	}
	for range 2 {
		Guard{Service: netip.MustParseAddr(service), Host: netip.MustParseAddr(master)}.AddTo(&s)
	}
	if len(s.rules) != 1 {
		t.Fatalf("there are %d rules", len(s.rules))
	}
	rule := s.rules[0]
	if c := rule.Chain; c.Table.Name != "sealer" || *c.Hooknum != *nftables.ChainHookPostrouting ||
		*c.Priority >= *nftables.ChainPriorityNATSource {
		t.Errorf("the chain %+v does not come just before masquerading", c)
	}
	for path, want := range map[[2]string]bool{{pod, service}: true, {"192.0.2.2", service}: true, {master, service}: false, {pod, "198.51.100.2"}: false} {
		if got := drops(rule, path[0], path[1]); got != want {
			t.Errorf("from %s to %s: dropped is %t", path[0], path[1], got)
		}
	}
}
