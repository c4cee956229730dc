package seeding

import (
	"errors"
	"testing"

	"github.com/sealer-seed/sealer/packaging/image/imagetest"
	"github.com/sealer-seed/sealer/plan"
)

func TestAConfigThatReplacesNoFileIsAskedAboutOnce(t *testing.T) {
	s := sessionOf()
	s.Home, s.Progress = t.TempDir(), &noted{}
	finder, err := s.finder()
	wantError(t, "the store", err, "")
	defer s.store.Close(s.Progress.Note)
	next := plan.Spec{Image: imagetest.New(t, finder.Store.Store, 1).Describe("acme:1")}
	next.Configs = []plan.Config{{Path: "etc/pasword.yaml", Data: "a"}}
	_, err = s.render(t.Context(), plan.Spec{}, next, nil)
	wantError(t, "render", err, "")
	wantError(t, "a new Config", s.askAboutConfigs(plan.Spec{}, errors.New), "etc/pasword.yaml")
	wantError(t, "a committed one", s.askAboutConfigs(next, errors.New), "")
}
