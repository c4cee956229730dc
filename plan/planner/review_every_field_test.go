package planner_test

import (
	"testing"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/planner"
	"github.com/sealer-seed/sealer/plan/plantest"
)

func TestTheReviewShowsOrRefusesAChangeOfEveryField(t *testing.T) {
	exempt := plantest.Exemptions{
		"the image's digest changes with it": `Image.PauseTag Image.Size Image.Extras Image.Rootfs Image.Product.Env Image.Product.Commands
			Image.Product.Apps Image.Product.Launch Image.Product.WorkDirs Image.Product.Labels Image.Product.Network`,
		"it is made from the image, env and Configs": "Rendered.Input Rendered.Files Rendered.Scripts.Text",
		"it is our own record":                       "Image.Declared Hosts.Replaces Hosts.Facts.MachineID Hosts.Joined Hosts.First Hosts.Retires",
		"it changes only with the image or the keys": "Trust.Signature",
	}
	plantest.CheckEveryField(t, exempt, func(before, after plan.Spec) bool {
		if review, err := planner.ReviewSpec(before, before, nil); err != nil || len(review.Lines()) > 0 {
			t.Fatalf("an unchanged spec gives %q and %v", review.Lines(), err)
		}
		review, err := planner.ReviewSpec(before, after, nil)
		return err != nil || len(review.Lines()) > 0
	})
}
