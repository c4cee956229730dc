package actions

import (
	"testing"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet/fleettest"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/clusterfile"
)

func TestAnInitConfigurationTakesNoTaintFromInstalledMasters(t *testing.T) {
	const initConfiguration = "}\n---\nkind: InitConfiguration\nnodeRegistration: {taints: []}\n"
	const workers = "}, nodes: {ipList: [192.0.2.2]}"
	img := plan.Image{Declared: "acme:1"}
	tainted := plan.Spec{Name: "shop", Image: img}
	in := newInputs(t)
	for name, c := range map[string]struct {
		pools     string
		committed plan.Spec
		want      bool
	}{
		"a new cluster":        {workers, plan.Spec{Image: img}, true},
		"one installed so":     {workers, plan.Spec{Name: "shop", Image: img, MastersSchedulable: true}, true},
		"tainted masters":      {workers, tainted, false},
		"the field is given":   {", schedulable: true" + workers, tainted, true},
		"the last worker goes": {"}", tainted, true},
	} {
		const cluster = "apiVersion: sealer.io/v2\nkind: Cluster\nmetadata: {name: shop}\nspec: {image: 'acme:1', masters: {ipList: [192.0.2.1]"
		file, err := clusterfile.Parse("Clusterfile", []byte(cluster+c.pools+initConfiguration))
		if err != nil {
			t.Fatal(err)
		}
		in.File = file
		next, err := in.draft(t.Context(), nil, c.committed, nil)
		fleettest.WantError(t, name, err, "")
		if next.MastersSchedulable != c.want {
			t.Errorf("%s: schedulable is %t", name, next.MastersSchedulable)
		}
	}
}
