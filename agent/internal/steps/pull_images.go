package steps

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/plan"
)

const (
	// mirrorOnlyDir points ctr at the mirror alone, whatever the settings of a containerd that is not ours.
	mirrorOnlyDir = plan.AgentDir + "/node/hosts.d"
	parallelPulls = 3
)

func (j job) pullImages(ctx context.Context) error {
	runtime, err := j.runtime(ctx)
	if err != nil {
		return err
	}
	containers, err := j.containers()
	if err != nil {
		return err
	}
	wanted := []string{cmp.Or(runtime.SandboxImage, pauseImage(j.plan))}
	for _, c := range containers {
		wanted = append(wanted, c.Reference)
	}
	if host.HasImages(ctx, wanted) {
		return nil
	}
	listed, err := host.Ctr(ctx, runtime, "images", "list", "--quiet")
	if err != nil {
		return err
	}
	present := strings.Fields(listed)
	missing := slices.DeleteFunc(slices.Clone(containers), func(c image.Container) bool { return slices.Contains(present, c.Reference) })
	if len(missing) > 0 {
		if err := j.awaitBeforeRepair(ctx, missing); err != nil {
			return err
		}
		if err := j.Host.Permit("pull the missing container images"); err != nil {
			return err
		}
	}
	if runtime.Foreign {
		// containerd 1.6 ignores a file with no host table, and would go to the internet.
		mirrorOnly := fmt.Sprintf("server = \"http://%s\"\n[host]\n", plan.Mirror())
		if err := j.writeRegistryHosts(mirrorOnlyDir, missing, mirrorOnly); err != nil {
			return err
		}
	}
	var pulls errgroup.Group
	pulls.SetLimit(parallelPulls)
	for _, c := range missing {
		pulls.Go(func() error { return j.pull(ctx, runtime, c) })
	}
	if err := pulls.Wait(); err != nil {
		return err
	}

	// A containerd that is not ours may want another pause image, which an air gap cannot give it.
	if want := runtime.SandboxImage; want != "" && want != pauseImage(j.plan) && !slices.Contains(present, want) {
		if err := j.Host.Permit("tag " + want); err != nil {
			return err
		}
		if err := j.noteImage(runtime, want); err != nil {
			return err
		}
		_, err = host.Ctr(ctx, runtime, "images", "tag", pauseImage(j.plan), want)
	}
	return err
}

// awaitBeforeRepair keeps a wait for layers from using up the tries of a repair.
func (j job) awaitBeforeRepair(ctx context.Context, containers []image.Container) error {
	var blobs []image.Blob
	for _, c := range containers {
		blobs = append(blobs, c.Blobs...)
	}
	if j.Host.Journal.Read().AppliedGeneration == 0 {
		return nil
	}
	return j.awaitLayers(ctx, blobs...)
}

func (j job) pull(ctx context.Context, runtime journal.Runtime, c image.Container) error {
	if err := cmp.Or(j.awaitLayers(ctx, c.Blobs...), j.noteImage(runtime, c.Reference)); err != nil {
		return err
	}
	var err error
	if runtime.Foreign {
		_, err = host.Ctr(ctx, runtime, "images", "pull", "--hosts-dir", mirrorOnlyDir, "--snapshotter", runtime.Snapshotter, c.Reference)
	} else {
		err = host.PullImage(ctx, c.Reference)
	}
	if err != nil {
		// The mirror does not verify. Reading a damaged chunk makes the next pass fetch it again.
		for _, blob := range c.Blobs {
			for i := range blob.Chunks {
				_, _ = j.Store.ReadChunk(blob, i)
			}
		}
	}
	return err
}

func (j job) noteImage(runtime journal.Runtime, reference string) error {
	if !runtime.Foreign {
		return nil
	}
	return j.Host.Journal.Write(func(e *journal.Entries) { e.Images[reference] = true })
}
