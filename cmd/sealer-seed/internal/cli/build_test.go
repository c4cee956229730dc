package cli

import (
	"fmt"
	"os"
	"regexp"
	"testing"

	"github.com/sealer-seed/sealer/packaging/image/source"
)

var (
	versionsTable = regexp.MustCompile(`(?m)^\| Kubernetes \| etcd \|.*\n(\|.*\n)+`)
	acceptedRange = regexp.MustCompile(`Kubernetes 1\.\d+ to 1\.\d+ is accepted`)
)

// `make generate` runs this too, so a new minor is one row in the table of package source.
func TestTheReferencesAreCurrentOnVersions(t *testing.T) {
	table := "| Kubernetes | etcd | CoreDNS | pause | containerd | runc | CNI plugins | Helm |\n|---|---|---|---|---|---|---|---|\n"
	minors := source.Minors()
	for _, minor := range minors {
		r, err := source.Requirements(source.BuildOptions{Kubernetes: fmt.Sprintf("v1.%d.0", minor)})
		if err != nil {
			t.Fatal(err)
		}
		table += fmt.Sprintf(
			"| 1.%d | %s | %s | %s | %s | %s | %s | %s |\n",
			minor,
			r.EtcdTag,
			r.CoreDNSTag,
			r.PauseTag,
			r.ContainerdVersion,
			r.RuncVersion,
			r.CNIVersion,
			r.HelmVersion,
		)
	}
	accepted := fmt.Sprintf("Kubernetes 1.%d to 1.%d is accepted", minors[0], minors[len(minors)-1])
	for _, passage := range []struct {
		file    string
		pattern *regexp.Regexp
		want    string
	}{{"docs/images.md", versionsTable, table}, {"docs/images.md", acceptedRange, accepted}, {"README.md", acceptedRange, accepted}} {
		path := "../../../../" + passage.file
		text, err := os.ReadFile(path)
		if err != nil || !passage.pattern.Match(text) {
			t.Fatalf("%s has nothing like %s: %v", passage.file, passage.pattern, err)
		}
		switch current := passage.pattern.ReplaceAllLiteral(text, []byte(passage.want)); {
		case *update:
			if err := os.WriteFile(path, current, 0o644); err != nil {
				t.Fatal(err)
			}
		case string(current) != string(text):
			t.Errorf("%s is out of date; run `make generate`", passage.file)
		}
	}
}
