package seeding

import (
	"context"
	"errors"
	"fmt"

	"github.com/sealer-seed/sealer/packaging/image"
)

// Plan describes what Apply would do, and leaves hosts, provider and registries alone.
// No lines means no change.
func (s *Session) Plan(ctx context.Context) ([]string, error) {
	finder, err := s.finder()
	if err != nil {
		return nil, err
	}
	var lines []string
	local := func(ctx context.Context, reference string, _ []string) (*image.Image, error) {
		img, err := finder.Local(ctx, reference)
		if errors.Is(err, image.ErrNotFound) {
			lines = append(lines, "image: fetch "+reference+", which is not in the local store")
			return nil, nil
		}
		return img, err
	}
	if err := s.find(ctx); err != nil {
		return nil, err
	}
	masters, workers, err := s.missingHosts()
	if err != nil {
		return nil, err
	}
	if masters+workers > 0 {
		lines = append(lines, fmt.Sprintf("provider: make %d master(s) and %d node(s), and install Kubernetes on them", masters, workers))
	}
	if len(s.targets) == 0 {
		_, err := local(ctx, s.File.Image, nil)
		return lines, err
	}
	roster, err := s.probe(ctx)
	if err != nil {
		return nil, err
	}
	defer s.unstage(ctx)
	p, err := s.propose(ctx, roster, false, local)
	return append(lines, p.review.Lines()...), err
}
