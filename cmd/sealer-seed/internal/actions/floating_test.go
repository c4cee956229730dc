package actions

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/plan"
)

func TestAPlanAdmitsToServicesThatItCannotName(t *testing.T) {
	var p proposal
	p.committed.Spec.LoadBalancer.Addresses = plan.AddressRanges{plan.RangeOf(netip.MustParsePrefix("192.0.2.208/28"))}
	p.committed.Status.Unlisted = 7
	if lines := strings.Join(p.lostAddressLines(), "\n"); !strings.Contains(lines, "any of 7 more Services") {
		t.Errorf("with the addresses gone: %q", lines)
	}
	p.next = p.committed.Spec
	if lines := p.lostAddressLines(); len(lines) > 0 {
		t.Errorf("with the addresses kept: %q", lines)
	}
}
