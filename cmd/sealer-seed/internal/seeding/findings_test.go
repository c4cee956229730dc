package seeding

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/transport/api"
)

// wantTable compares the table's rows, less their remedies and padding.
func wantTable(t *testing.T, found *findings, subjects []*subject, want ...string) {
	t.Helper()
	var targets []*target
	for _, h := range subjects {
		targets = append(targets, h.target)
	}
	var got []string
	for line := range strings.Lines(found.report(targets).Table) {
		if !strings.HasPrefix(line, " ") {
			got = append(got, strings.Join(strings.Fields(line), " "))
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestTheTableMergesLikeFindingsAndPutsErrorsFirst(t *testing.T) {
	h, found := someSubjects(1, 1), &findings{}
	found.add(nil, api.Finding{Check: "image", Problem: "absent", Remedy: "fetch it", Warning: true})
	for _, host := range h {
		found.add(host.target, failure(host.target, "login", errors.New(host.Name+": no\n\x1b[2Jway; ask")))
	}
	got := found.report([]*target{h[0].target, h[1].target})
	want := CheckResult{Hosts: 2, Errors: 1, Warnings: 1, Table: `error    login  h0, h1: no [2Jway
                next: ask
warning  image  absent
                next: fetch it`}
	if got != want {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
}
