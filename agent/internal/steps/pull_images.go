package steps

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/plan"
)

func init() {
	define(plan.PullImages, job.pullImages, long,
		"see `journalctl -u containerd -u sealer-node` on the host; if a layer is missing, "+getLayers)
}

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
	if runtime.Foreign {
		containers = append(containers, underIndexDigests(containers)...)
	}
	var present map[string]string
	// A containerd that has just restarted answers only once it has found its pods again.
	err = await(ctx, func(ctx context.Context) (err error) {
		present, err = j.Host.Runtime.Images(ctx)
		return err
	})
	if err != nil {
		return fmt.Errorf("list the container images: %w", err)
	}
	// A later cluster image may hold other content under the same name. A containerd that is not ours keeps what it has.
	missing := slices.DeleteFunc(containers, func(c image.Container) bool {
		return present[c.Reference] == string(c.ID()) || (runtime.Foreign && present[c.Reference] != "")
	})
	if len(missing) > 0 {
		if err := j.awaitBeforeRepair(ctx, missing); err != nil {
			return err
		}
		if err := j.Host.Permit("pull the missing container images"); err != nil {
			return err
		}
	}
	for _, c := range missing {
		if !runtime.Foreign {
			break
		}
		// containerd 1.6 ignores a file with no host table, and would go to the internet.
		mirrorOnly := fmt.Sprintf("server = %q\n%s[host]\n", mirrorURL, mirrorTrust)
		if err := j.Host.Write(host.File{Path: filepath.Join(mirrorOnlyDir, registryOf(c), "hosts.toml"), Mode: 0o644}, mirrorOnly); err != nil {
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
	if err := j.checkPulled(ctx, missing); err != nil {
		return err
	}

	return j.provideStandIns(ctx, runtime)
}

// checkPulled refuses content that the cluster image's digest, and so its signature, does not cover.
// When the mirror does not answer, containerd goes on to the registry, and takes whatever that has under the tag.
func (j job) checkPulled(ctx context.Context, pulled []image.Container) error {
	if len(pulled) == 0 {
		return nil
	}
	present, err := j.Host.Runtime.Images(ctx)
	if err != nil {
		return fmt.Errorf("list the container images: %w", err)
	}
	for _, c := range pulled {
		if id := present[c.Reference]; id != "" && id != string(c.ID()) {
			return fmt.Errorf("the pulled %s is not the cluster image's: its ID is %s, not %s; this host's mirror may have been down",
				c.Reference, id, c.ID())
		}
	}
	return nil
}

// underIndexDigests names images as pods that pin them do. A containerd that is not ours does not ask
// the mirror by itself, so it must have them under those names before a pod wants them.
func underIndexDigests(containers []image.Container) (pinned []image.Container) {
	seen := map[string]bool{}
	for _, c := range containers {
		seen[c.Reference] = true
	}
	for _, c := range containers {
		c.Reference = image.Repository(c.Reference) + "@" + string(c.Index())
		if c.Index() != "" && !seen[c.Reference] {
			seen[c.Reference] = true
			pinned = append(pinned, c)
		}
	}
	return pinned
}

// provideStandIns gets the images that take the place of the cluster image's own, before anything is restarted for them.
func (j job) provideStandIns(ctx context.Context, runtime journal.Runtime) error {
	own := plan.SystemImages{}.Or(j.plan.Image)
	containerd, _ := plan.InputOf[plan.ContainerdInput](j.plan, plan.StartContainerd)
	pause := cmp.Or(runtime.SandboxImage, containerd.SandboxImage)
	for _, reference := range []string{pause, j.etcdImage()} {
		if reference == own.Pause || reference == own.Etcd {
			continue
		}
		present, err := j.Host.Runtime.Images(ctx)
		if err != nil {
			return err
		}
		if present[reference] != "" {
			continue
		}
		if err := j.Host.Permit("provide " + reference); err != nil {
			return err
		}
		if err := j.noteImage(runtime, reference); err != nil {
			return err
		}
		// A containerd that is not ours may want another pause image, which an air gap cannot give it.
		if reference == runtime.SandboxImage {
			_, err = j.Host.Ctr(ctx, runtime, "images", "tag", "--force", own.Pause, reference)
		} else {
			err = j.Host.Runtime.PullImage(ctx, reference)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// etcdImage is that of the plan's control plane, or else the cluster image's.
func (j job) etcdImage() string {
	if input, planned := plan.InputOf[plan.ControlPlaneInput](j.plan, plan.WriteControlPlane); planned {
		return input.EtcdImage
	}
	return plan.SystemImages{}.Or(j.plan.Image).Etcd
}

// awaitBeforeRepair keeps a wait for layers from using up the tries of a repair.
func (j job) awaitBeforeRepair(ctx context.Context, containers []image.Container) error {
	if j.Host.Journal.Read().AppliedGeneration == 0 {
		return nil
	}
	var blobs []image.Blob
	for _, c := range containers {
		blobs = append(blobs, c.Blobs...)
	}
	return j.awaitLayers(ctx, blobs...)
}

func (j job) pull(ctx context.Context, runtime journal.Runtime, c image.Container) error {
	if err := cmp.Or(j.awaitLayers(ctx, c.Blobs...), j.noteImage(runtime, c.Reference)); err != nil {
		return err
	}
	var err error
	if runtime.Foreign {
		err = j.pullWithCtr(ctx, runtime, c)
	} else {
		err = j.Host.Runtime.PullImage(ctx, c.Reference)
	}
	if err != nil {
		// The mirror does not verify. Reading a damaged chunk makes the next pass fetch it again.
		for _, blob := range c.Blobs {
			j.Store.FindDamage(blob)
		}
	}
	return err
}

// pullWithCtr gets an image that is named by its index through its manifest. Given the
// index, ctr would want the manifest of every platform, and the mirror has only this one's.
func (j job) pullWithCtr(ctx context.Context, runtime journal.Runtime, c image.Container) error {
	repository, pulled := image.Repository(c.Reference), c.Reference
	if c.Reference == repository+"@"+string(c.Index()) {
		pulled = repository + "@" + string(c.Manifest)
		if err := j.noteImage(runtime, pulled); err != nil {
			return err
		}
	}
	_, err := j.Host.Ctr(ctx, runtime, "images", "pull", "--hosts-dir", mirrorOnlyDir, "--snapshotter", runtime.Snapshotter, pulled)
	if err == nil && pulled != c.Reference {
		_, err = j.Host.Ctr(ctx, runtime, "images", "tag", "--force", pulled, c.Reference)
	}
	return err
}

func (j job) noteImage(runtime journal.Runtime, reference string) error {
	if !runtime.Foreign {
		return nil
	}
	return j.Host.Journal.Write(func(e *journal.Entries) { e.Images[reference] = true })
}
