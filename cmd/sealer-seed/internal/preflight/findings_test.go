package preflight

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/transport/api"
)

// wantTable compares the table's rows, less their remedies and padding.
func wantTable(t *testing.T, found *Findings, subjects []*subject, want ...string) {
	t.Helper()
	var targets fleet.Hosts
	for _, h := range subjects {
		targets = append(targets, h.Host)
	}
	var got []string
	for line := range strings.Lines(found.Report(targets).Table) {
		if !strings.HasPrefix(line, " ") {
			got = append(got, strings.Join(strings.Fields(line), " "))
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestTheTableMergesLikeFindingsAndPutsErrorsFirst(t *testing.T) {
	h, found := someSubjects(1, 1), &Findings{}
	found.Add(nil, api.Finding{Check: "image", Problem: "absent", Remedy: "fetch it", Warning: true})
	for _, host := range h {
		found.Add(host.Host, failure(host.Host, "login", errors.New(host.Name+": no\n\x1b[2Jway; ask")))
	}
	got := found.Report(fleet.Hosts{h[0].Host, h[1].Host})
	want := Result{Hosts: 2, Errors: 1, Warnings: 1, Table: `error    login  h0, h1: no [2Jway
                next: ask
warning  image  absent
                next: fetch it`}
	want.Rows = []Row{
		{"error", "login", []string{"h0", "h1"}, "no\n\x1b[2Jway", "ask"}, {"warning", "image", []string{}, "absent", "fetch it"},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
}
