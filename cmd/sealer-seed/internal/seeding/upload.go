package seeding

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/images"
	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
	"github.com/sealer-seed/sealer/transport/swarm"
)

// upload returns once a majority of masters hold every blob. If they do already, this machine needs no image.
func (s *Session) upload(ctx context.Context, finder images.Finder, wanted plan.Image) error {
	need := plan.Majority(len(s.masters()))
	masters := where(s.masters(), func(t *target) bool { return reachable(t) && enrolled(t) })
	if countHolders(ctx, masters, wanted.Digest) >= need {
		return nil
	}
	img, err := finder.Store.Image(image.Digest(wanted.Digest))
	if errors.Is(err, image.ErrNotFound) {
		img, err = finder.Obtain(ctx, wanted.Reference, wanted.Architectures)
	}
	if err != nil {
		return err
	}
	if string(img.Digest) != wanted.Digest {
		return fmt.Errorf(
			"the masters still lack parts of %s, and the image of that name here is another; apply from the machine that began the install",
			wanted.Reference,
		)
	}
	var peers []swarm.Peer
	for _, t := range masters {
		peers = append(peers, swarm.Peer{Name: t.Name, Conn: t.agent()})
	}
	var last swarm.UploadProgress
	err = swarm.Upload(ctx, finder.Store.Store, img, peers, need, func(p swarm.UploadProgress) {
		last = p
		s.Progress.Upload(p)
	})
	if err != nil {
		return fmt.Errorf("upload the image: %w\napply again to resume", err)
	}
	s.notef("image: sent %.1f MiB, the masters already had %.1f MiB", float64(last.Sent)/(1<<20), float64(last.Present)/(1<<20))
	return nil
}

func countHolders(ctx context.Context, masters []*target, digest string) int {
	var holders atomic.Int32
	// A master that does not answer holds nothing that counts.
	_ = each(masters, func(t *target) error {
		description, err := t.describe(ctx)
		if report, _ := api.Decode[plan.Report](description.GetReportJson()); report.Holds == digest {
			holders.Add(1)
		}
		return err
	})
	return int(holders.Load())
}
