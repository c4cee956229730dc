package plan_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/sealer-seed/sealer/plan"
)

func rangesOf(t *testing.T, text string) (ranges plan.AddressRanges) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &ranges); err != nil {
		t.Fatal(err)
	}
	return ranges
}

func TestAddressRanges(t *testing.T) {
	ranges := rangesOf(t, `["192.0.2.8/29", "2001:db8::/126", "255.255.255.254-255.255.255.255"]`)
	left := ranges.Without(rangesOf(t, `["192.0.2.0-192.0.2.9", "192.0.2.11-192.0.2.14", "2001:db8::1-2001:db8::ff"]`))
	const want = "[192.0.2.10 192.0.2.15 2001:db8:: 255.255.255.254 255.255.255.255]"
	if got := fmt.Sprint(slices.Collect(left.All())); got != want {
		t.Errorf("left %s", got)
	}
	if got := fmt.Sprint(ranges.Family(false), ranges.Without(ranges)); got != "[2001:db8::-2001:db8::3] []" {
		t.Errorf("got %s", got)
	}
}

func TestStrictARPJoinsTheOperatorsOwnSettings(t *testing.T) {
	s := plan.Spec{Network: plan.Network{ProxyMode: "ipvs"}}
	if s.ProxyFields() != nil {
		t.Error("kube-proxy changes in a cluster with no load balancer")
	}
	s.LoadBalancer.Addresses = rangesOf(t, `["192.0.2.9"]`)
	s.Kubernetes.Kubeadm.Proxy = plan.Fields{"ipvs": json.RawMessage(`{"scheduler":"lc","strictARP":false}`)}
	if got := string(s.KubeadmProxy().Fields["ipvs"]); got != `{"scheduler":"lc","strictARP":true}` {
		t.Errorf("got %s", got)
	}
}
