package actions

import (
	"errors"
	"testing"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet/fleettest"
	"github.com/sealer-seed/sealer/packaging/image/imagetest"
	"github.com/sealer-seed/sealer/plan"
)

func TestAConfigThatReplacesNoFileIsAskedAboutOnce(t *testing.T) {
	in := newInputs(t)
	next := plan.Spec{Image: imagetest.New(t, in.finder.Store.Store, 1).Describe("acme:1")}
	next.Configs = []plan.Config{{Path: "etc/pasword.yaml", Data: "a"}}
	_, made, err := in.render(t.Context(), plan.Spec{}, next, nil)
	fleettest.WantError(t, "render", err, "")
	p := proposal{madeByConfigs: made}
	fleettest.WantError(t, "a new Config", p.askAboutConfigs(errors.New), "etc/pasword.yaml")
	p.committed.Spec = next
	fleettest.WantError(t, "a committed one", p.askAboutConfigs(errors.New), "")
}
