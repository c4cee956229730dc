package clusterfile_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/plan/clusterfile"
	"github.com/sealer-seed/sealer/plan/manifest"
)

func checkYAML(text string) error { return clusterfile.CheckYAML(text, func() error { return nil }) }

func TestAnAnchorServesLaterManifests(t *testing.T) {
	f := parse(t, with("manifests:",
		"- &first {apiVersion: v1, kind: Namespace, metadata: {name: a, labels: &l {app: x}, annotations: *l}}",
		"- {<<: *first, metadata: {name: b, labels: *l, annotations: *l}}"))
	if !strings.Contains(f.Manifests[0].Text, "*l") {
		t.Errorf("a manifest that needs no other was rewritten, which would apply it again:\n%s", f.Manifests[0].Text)
	}
	objects, err := manifest.Parse(f.Manifests[1].Text)
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "object", fmt.Sprintln(objects[0].GetKind(), objects[0].GetName(), objects[0].GetLabels()), "Namespace b map[app:x]\n")
}

func TestNothingExpandsPastTheLimit(t *testing.T) {
	repeating := func(times int) string {
		return "{apiVersion: v1, kind: A, metadata: {name: a}, a: &a " + strings.Repeat(
			"x",
			100_000,
		) + ", b: [" + strings.Repeat(
			"*a, ",
			times,
		) + "]}"
	}
	inline := func(times int) string { return "- |\n    " + repeating(times) }
	parse(t, with("manifests:", inline(30)))
	wantProblem(t, mistakes(t, with("manifests:", inline(50))), "7: spec.manifests[0]: is too large")
	wantProblem(t, mistakes(t, with("manifests:", inline(30), inline(30))), "9: spec.manifests[1]: is too large")
	for _, text := range []string{repeating(50), repeating(50) + "\n---\n[", "a: &a [*a]"} {
		if checkYAML(text) == nil {
			t.Errorf("%.40s passed", text)
		}
	}
	equal(t, "many values", checkYAML("["+strings.Repeat("1,", 250_000)+"]"), nil)

	filled := with(
		"env: [A="+strings.Repeat("x", 100_000)+"]",
	) + "---\nkind: Config\nspec: {path: a, data: '" + strings.Repeat(
		"{{.A}}",
		50,
	) + "'}"
	wantProblem(t, mistakes(t, filled), " with its variables filled in")
}

func TestLongListsAreRead(t *testing.T) {
	var paths strings.Builder
	for i := range 20_000 {
		fmt.Fprintf(&paths, "m%d.yaml, ", i)
	}
	equal(t, "manifests", len(parse(t, with("manifests: ["+paths.String()+"]")).Manifests), 20_000)
}
