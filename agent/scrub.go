package agent

import (
	"context"
	"time"

	"github.com/sealer-seed/sealer/internal/sleep"
	"github.com/sealer-seed/sealer/packaging/image"
)

const (
	scrubInterval = 10 * time.Second
	// A disk can spoil a blob without touching its file, so all are read again now and then.
	fullScrubInterval = 24 * time.Hour
)

// scrub reads each blob whose file has changed. The store forgets what is damaged, and shareImage fetches it again.
func (a *Agent) scrub(ctx context.Context) {
	type reading struct{ modified, at time.Time }
	last := map[image.Digest]reading{}
	installed := func() bool { return a.runner.Report().AppliedGeneration > 0 }
	// An install has just verified its blobs, and needs the CPU until its first pods have started.
	for settled := installed(); sleep.For(ctx, scrubInterval); settled = installed() {
		img, err := a.store.Image(image.Digest(a.runner.Plan().Image.Digest))
		if err != nil || !settled {
			continue
		}
		for _, blob := range img.Blobs() {
			modified, present := a.store.Modified(blob)
			if before := last[blob.Digest]; !present || (before.modified.Equal(modified) && time.Since(before.at) < fullScrubInterval) {
				continue
			}
			last[blob.Digest] = reading{modified, time.Now()}
			if a.store.FindDamage(blob) {
				a.log.Warn("a stored blob is damaged, and is fetched again", "blob", blob.Digest)
			}
		}
	}
}
