package baremetal_test

import (
	"slices"
	"testing"

	"github.com/sealer-seed/sealer/plan/clusterfile"
	"github.com/sealer-seed/sealer/providers/baremetal"
)

func TestNamesShowOnlyUnusualPorts(t *testing.T) {
	file := &clusterfile.File{Hosts: []clusterfile.Host{
		{Address: "192.0.2.1"},
		{Address: "192.0.2.2", SSH: clusterfile.SSH{Port: 22}},
		{Address: "a.example.com", SSH: clusterfile.SSH{Port: 2222}},
		{Address: "2001:db8::1", SSH: clusterfile.SSH{Port: 2222}},
	}}
	machines, err := baremetal.New().Find(t.Context(), file)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, m := range machines {
		got = append(got, m.Name)
	}
	if want := []string{"192.0.2.1", "192.0.2.2", "a.example.com:2222", "[2001:db8::1]:2222"}; !slices.Equal(got, want) {
		t.Errorf("names = %q, want %q", got, want)
	}
}
