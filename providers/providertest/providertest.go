// Package providertest is the conformance suite that every provider passes.
package providertest

import (
	"context"
	"reflect"
	"slices"
	"testing"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/clusterfile"
	"github.com/sealer-seed/sealer/providers"
)

// Subject is a provider under test.
type Subject struct {
	// New returns a provider that shares no local state with earlier ones, as on another laptop.
	New func(*testing.T) providers.Provider
	// File declares a cluster of which the provider has made nothing yet.
	File *clusterfile.File
	// MakesHosts is false for a provider whose hosts exist before Ensure and after Destroy.
	MakesHosts bool
	// Login logs in to a machine, and returns something that tells it from every other.
	Login func(*testing.T, providers.Machine) string
}

// Run takes the subject through a cluster's life.
func Run(t *testing.T, s Subject) {
	first, second := s.New(t), s.New(t)
	t.Cleanup(func() {
		if err := first.Destroy(context.Background(), s.File); err != nil {
			t.Errorf("Destroy with nothing to remove: %v", err)
		}
	})
	list := func(call func(context.Context, *clusterfile.File) ([]providers.Machine, error)) []providers.Machine {
		t.Helper()
		machines, err := call(t.Context(), s.File)
		if err != nil {
			t.Fatal(err)
		}
		return machines
	}
	identify := func(machines []providers.Machine) (ids []string) {
		for _, m := range machines {
			ids = append(ids, s.Login(t, m))
		}
		return ids
	}
	preexisting := s.File.Masters.Count + s.File.Workers()
	if s.MakesHosts {
		preexisting = 0
	}

	for range 2 { // the second round shows that Find made nothing
		if found := list(first.Find); len(found) != preexisting {
			t.Fatalf("before Ensure, Find lists %d hosts, want %d", len(found), preexisting)
		}
	}

	machines := list(first.Ensure)
	checkMemberList(t, s.File, machines)
	ids := identify(machines)
	if distinct(ids) != len(machines) {
		t.Errorf("the logins do not lead to different hosts: %q", ids)
	}
	if found := list(first.Find); !reflect.DeepEqual(found, machines) {
		t.Errorf("Find = %+v, but Ensure gave %+v", found, machines)
	}
	if again := list(first.Ensure); !reflect.DeepEqual(again, machines) {
		t.Errorf("a second Ensure = %+v, the first gave %+v", again, machines)
	}

	elsewhere := list(second.Find)
	if got, want := names(elsewhere), names(machines); !slices.Equal(got, want) {
		t.Errorf("another laptop finds %q, want %q", got, want)
	}
	if got := identify(elsewhere); !slices.Equal(got, ids) {
		t.Errorf("another laptop reaches %q, want %q", got, ids)
	}
	if got := identify(machines); !slices.Equal(got, ids) {
		t.Errorf("the first laptop now reaches %q, want %q", got, ids)
	}

	if err := second.Destroy(t.Context(), s.File); err != nil {
		t.Fatalf("Destroy: %v", err)
	}
	left := list(first.Find)
	if len(left) != preexisting {
		t.Errorf("after Destroy, Find lists %q, want %d hosts", names(left), preexisting)
	}
	if !s.MakesHosts && !slices.Equal(identify(left), ids) {
		t.Error("Destroy changed hosts that the provider did not make")
	}
}

func checkMemberList(t *testing.T, file *clusterfile.File, machines []providers.Machine) {
	t.Helper()
	var roles []plan.Role
	for _, m := range machines {
		roles = append(roles, m.Role)
		if m.Name == "" || m.Address == "" {
			t.Errorf("%+v lacks a name or an address", m)
		}
		if m.Role != plan.Master && m.APIEndpoint != "" {
			t.Errorf("worker %s has the API endpoint %s", m.Name, m.APIEndpoint)
		}
	}
	want := slices.Concat(
		slices.Repeat([]plan.Role{plan.Master}, file.Masters.Count),
		slices.Repeat([]plan.Role{plan.Worker}, file.Workers()),
	)
	if !slices.Equal(roles, want) {
		t.Fatalf("roles = %v, want %v", roles, want)
	}
	if distinct(names(machines)) != len(machines) {
		t.Errorf("names repeat: %q", names(machines))
	}
}

func names(machines []providers.Machine) (list []string) {
	for _, m := range machines {
		list = append(list, m.Name)
	}
	return list
}

func distinct(list []string) int { return len(slices.Compact(slices.Sorted(slices.Values(list)))) }
