package actions

import (
	"context"
	"errors"
	"fmt"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/internal/parallel"
	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
	"github.com/sealer-seed/sealer/transport/swarm"
)

// upload returns once a majority of masters hold every blob. If they do already, this machine needs no image.
func (in inputs) upload(ctx context.Context, hosts fleet.Hosts, wanted plan.Image) error {
	need := plan.Majority(len(hosts.Masters()))
	masters := hosts.Masters().Reachable().Enrolled()
	reports := parallel.Map(masters, len(masters), func(h *fleet.Host) plan.Report { return h.Report(ctx) })
	if holders := lists.Filter(reports, func(r plan.Report) bool { return r.Holds == wanted.Digest }); len(holders) >= need {
		return nil
	}
	img, err := in.finder.Store.Image(image.Digest(wanted.Digest))
	if errors.Is(err, image.ErrNotFound) {
		img, err = in.obtainAgain(ctx, wanted, in.finder.Obtain)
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
	peers := lists.Map(masters, func(h *fleet.Host) swarm.Peer { return swarm.Peer{Name: h.Name, Conn: h.Conn} })
	var last swarm.UploadProgress
	err = swarm.Upload(ctx, in.finder.Store.Store, img, peers, need, func(p swarm.UploadProgress) {
		last = p
		in.Progress.Upload(p)
	})
	if err != nil {
		return fmt.Errorf("upload the image: %w\napply again to resume", err)
	}
	in.Notef("image: sent %.1f MiB, the masters already had %.1f MiB", float64(last.Sent)/(1<<20), float64(last.Present)/(1<<20))
	return nil
}
