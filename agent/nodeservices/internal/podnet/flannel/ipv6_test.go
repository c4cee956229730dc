package flannel

import (
	"fmt"
	"net/netip"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sealer-seed/sealer/agent/nodeservices/internal/podnet"
)

func TestOnlyOtherNodesSharesOfTheRangeAreRouted(t *testing.T) {
	const tunnel = `{"VNI":1,"VtepMAC":"02:00:00:00:00:02"}`
	o := overlayV6{podnet.Config{PodCIDRv6: netip.MustParsePrefix("fd00:244::/56")}, netip.MustParsePrefix("fd00:244:0:1::/64")}
	for name, c := range map[string]struct{ subnet, annotation, want string }{
		"another Node":            {"fd00:244:0:2::/64", tunnel, "map[fd00:244:0:2::/64:02:00:00:00:00:02]"},
		"this Node":               {"fd00:244:0:1::/64", tunnel, "map[]"},
		"one that has no flannel": {"fd00:244:0:2::/64", "", "map[]"},
		"one outside the range":   {"2001:db8::/64", tunnel, "map[]"},
		"one around the range":    {"fd00:244::/32", tunnel, "map[]"},
		"one with no IPv6 subnet": {"", tunnel, "map[]"},
	} {
		node, _ := trimNode(&v1.Node{
			ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{"flannel.alpha.coreos.com/backend-data": c.annotation}},
			Spec:       v1.NodeSpec{PodCIDRs: []string{"10.244.2.0/24", c.subnet}},
		})
		if got := fmt.Sprint(o.peers([]any{node})); got != c.want {
			t.Errorf("%s: got %s", name, got)
		}
	}
}
