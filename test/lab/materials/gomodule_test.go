package materials

import (
	"maps"
	"testing"

	"golang.org/x/mod/modfile"
)

func TestAWrapperModuleKeepsUpstreamsReplacementsAndGodebug(t *testing.T) {
	const upstream = `module example.com/big
go 1.25.0
godebug default=go1.25
require example.com/sibling v0.0.0
replace (
	example.com/unused => ./staging/unused
	example.com/sibling => ./staging/sibling
	example.com/forked v1.0.0 => example.com/fork v1.0.1
)`
	for siblings, want := range map[string]map[string]string{
		"":        {"example.com/forked@v1.0.0": "example.com/fork@v1.0.1"},
		"v0.37.2": {"example.com/forked@v1.0.0": "example.com/fork@v1.0.1", "example.com/sibling": "example.com/sibling@v0.37.2"},
	} {
		text, err := goBuild{Module: "example.com/big", Version: "v1.37.2", Siblings: siblings}.wrap([]byte(upstream))
		if err != nil {
			t.Fatal(err)
		}
		wrapper, err := modfile.Parse("go.mod", text, nil)
		if err != nil {
			t.Fatal(err)
		}
		got := map[string]string{}
		for _, r := range wrapper.Replace {
			got[r.Old.String()] = r.New.String()
		}
		if !maps.Equal(got, want) || wrapper.Go.Version != "1.25.0" || len(wrapper.Godebug) != 1 ||
			wrapper.Require[0].Mod.String() != "example.com/big@v1.37.2" {
			t.Errorf("with the siblings at %q:\n%s", siblings, text)
		}
	}
}
