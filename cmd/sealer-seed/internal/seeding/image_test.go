package seeding

import (
	"testing"

	"github.com/sealer-seed/sealer/packaging/image/imagetest"
	"github.com/sealer-seed/sealer/plan"
)

func TestAnotherImageUnderTheClustersNameIsRefused(t *testing.T) {
	s := sessionOf()
	s.Home, s.Progress = t.TempDir(), &noted{}
	finder, err := s.finder()
	wantError(t, "the store", err, "")
	defer s.store.Close(s.Progress.Note)
	newer := imagetest.New(t, finder.Store.Store, 1)
	// Each laptop builds upstream's image for itself, so there the digests may differ by no one's wish.
	for reference, refusal := range map[string]string{"acme:1": "new name", "kubernetes:v1.34.3": ""} {
		s.File.Image = reference
		committed := plan.Spec{Image: plan.Image{Reference: reference, Digest: "sha256:older"}}
		_, err := s.chooseImage(t.Context(), committed, nil)
		wantError(t, reference+", which this machine lacks", err, "")
		wantError(t, "tag", finder.Store.Tag(reference, newer.Digest), "")
		_, err = s.chooseImage(t.Context(), committed, nil)
		wantError(t, reference, err, refusal)
		if err != nil && !isRefusal(err) {
			t.Errorf("%v is no mistake in the input", err)
		}
	}
}
