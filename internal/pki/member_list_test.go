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

func testMemberList() MemberList {
	return NewMemberList(plan.Stamp{ClusterID: "c", Epoch: 2, Generation: 7, Revision: 3}, []plan.Host{
		{ID: "w", Role: plan.Worker, IP: netip.MustParseAddr("127.0.0.2"), NodeName: "web1"},
		{ID: "m", Role: plan.Master, IP: netip.MustParseAddr("127.0.0.3"), NodeName: "boss1"},
	})
}

func TestMemberListSurvivesSigning(t *testing.T) {
	ca := must(NewAgentCA("c"))
	r := must(OpenMemberList(ca.Cert, must(ca.SignMemberList(testMemberList()))))
	if masters := r.Masters(); len(masters) != 1 || masters[0].NodeName != "boss1" {
		t.Errorf("masters %v", masters)
	}
	if !reflect.DeepEqual(r, testMemberList()) || r.Stamp() != (plan.Stamp{ClusterID: "c", Epoch: 2, Generation: 7}) {
		t.Errorf("got %+v", r)
	}
	if m, ok := r.Member("w"); !ok || m.NodeName != "web1" {
		t.Errorf("member w is %v, %v", m, ok)
	}
	if m, ok := r.Member("x"); ok {
		t.Errorf("found %v", m)
	}
}

func TestOpenMemberListRefuses(t *testing.T) {
	ca := must(NewAgentCA("c"))
	var edited signedMemberList
	if err := json.Unmarshal(must(ca.SignMemberList(testMemberList())), &edited); err != nil {
		t.Fatal(err)
	}
	edited.Body = bytes.Replace(edited.Body, []byte(plan.Master), []byte(plan.Worker), 1)
	newer := testMemberList()
	newer.Format++
	for name, c := range map[string]struct {
		data []byte
		want string
	}{
		"an edited one":     {must(json.Marshal(edited)), "not signed by this cluster"},
		"another cluster's": {must(must(NewAgentCA("c")).SignMemberList(testMemberList())), "not signed by this cluster"},
		"an unsigned one":   {must(json.Marshal(testMemberList())), "not signed by this cluster"},
		"a newer format":    {must(ca.SignMemberList(newer)), "has format 2"},
		"an empty file":     {nil, "read the member list"},
	} {
		if r, err := OpenMemberList(ca.Cert, c.data); err == nil || !strings.Contains(err.Error(), c.want) || r.Members != nil {
			t.Errorf("%s: got %v, %v; want %q", name, r, err, c.want)
		}
	}
}
