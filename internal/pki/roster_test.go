package pki

import (
	"bytes"
	"encoding/json"
	"net/netip"
	"reflect"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/plan"
)

func testRoster() Roster {
	return NewRoster(plan.Stamp{ClusterID: "c", Epoch: 2, Generation: 7, Revision: 3}, []plan.Host{
		{ID: "w", Role: plan.Worker, IP: netip.MustParseAddr("127.0.0.2"), NodeName: "web1"},
		{ID: "m", Role: plan.Master, IP: netip.MustParseAddr("127.0.0.3"), NodeName: "boss1"},
	})
}

func TestRosterSurvivesSigning(t *testing.T) {
	ca := must(NewAgentAuthority("c"))
	r := must(OpenRoster(ca.Cert, must(ca.SignRoster(testRoster()))))
	if masters := r.Masters(); len(masters) != 1 || masters[0].NodeName != "boss1" {
		t.Errorf("masters %v", masters)
	}
	if !reflect.DeepEqual(r, testRoster()) || r.Stamp() != (plan.Stamp{ClusterID: "c", Epoch: 2, Generation: 7}) {
		t.Errorf("got %+v", r)
	}
	if m, ok := r.Member("w"); !ok || m.NodeName != "web1" {
		t.Errorf("member w is %v, %v", m, ok)
	}
	if m, ok := r.Member("x"); ok {
		t.Errorf("found %v", m)
	}
}

func TestOpenRosterRefuses(t *testing.T) {
	ca := must(NewAgentAuthority("c"))
	var edited signedRoster
	if err := json.Unmarshal(must(ca.SignRoster(testRoster())), &edited); err != nil {
		t.Fatal(err)
	}
	edited.Body = bytes.Replace(edited.Body, []byte(plan.Master), []byte(plan.Worker), 1)
	newer := testRoster()
	newer.Format++
	for name, c := range map[string]struct {
		data []byte
		want string
	}{
		"an edited one":     {must(json.Marshal(edited)), "not signed by this cluster"},
		"another cluster's": {must(must(NewAgentAuthority("c")).SignRoster(testRoster())), "not signed by this cluster"},
		"an unsigned one":   {must(json.Marshal(testRoster())), "not signed by this cluster"},
		"a newer format":    {must(ca.SignRoster(newer)), "has format 2"},
		"an empty file":     {nil, "read the roster"},
	} {
		if r, err := OpenRoster(ca.Cert, c.data); err == nil || !strings.Contains(err.Error(), c.want) || r.Members != nil {
			t.Errorf("%s: got %v, %v; want %q", name, r, err, c.want)
		}
	}
}
