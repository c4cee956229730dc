package source

import (
	"slices"
	"testing"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/image/imagetest"
	"github.com/sealer-seed/sealer/plan"
)

func answering(t *testing.T, img *image.Image, arch, ref string) image.Container {
	t.Helper()
	qualified, err := qualify(ref)
	check(t, err)
	containers := img.Containers(arch, plan.Master)
	i := slices.IndexFunc(containers, func(c image.Container) bool { return c.Answers(qualified) })
	if i < 0 {
		t.Fatalf("nothing for %s answers to %s among %v", arch, ref, img.Describe("").Extras)
	}
	return containers[i]
}

func TestPodsFindExtraImagesByTheDigestsOfTheirIndexes(t *testing.T) {
	u := newServer(t)
	push := func(repo string, more ...string) string {
		return "@" + u.pushIndex("library/"+repo, append(more, "linux/amd64", "linux/arm64")...).String()
	}
	older, newer := push("app:1", "linux/s390x"), push("app:1")
	moved, untagged, inBase := push("moved:1"), push("untagged:1"), push("busybox:lab")
	push("moved:1", "linux/s390x")
	store := newStore(t)
	base := imagetest.New(t, store, 1)
	o := BuildOptions{
		RegistryMirrors: map[string]string{"docker.io": u.host},
		ExtraImages:     []string{"app:1" + older, "docker://app:1", "moved:1" + moved, "untagged" + untagged, "busybox:lab" + inBase},
	}
	img, err := Complete(t.Context(), store, base.Contents(base.Architectures), o)
	check(t, err)
	wantAllLayers(t, store, img)
	for _, arch := range img.Architectures {
		for ref, index := range map[string]string{
			"app:1": newer, "app:1" + newer: newer, "app:1" + older: older, "moved:1": moved, "moved" + moved: moved,
			"untagged" + untagged: untagged, "busybox:lab" + inBase: inBase, "busybox:lab": "@",
		} {
			if got := answering(t, img, arch, ref).Index(); "@"+string(got) != index {
				t.Errorf("%s has the index %s", ref, got)
			}
		}
	}
	if img.Describe("").Core != base.Describe("").Core {
		t.Error("extra images have changed the core")
	}

	o.RegistryMirrors["docker.io"] = u.host + "/nothing"
	again, err := Complete(t.Context(), store, img.Contents(img.Architectures), o)
	if err != nil || again.Digest != img.Digest {
		t.Errorf("on a base that has them all: %v, %v", again, err)
	}
}

func TestABuiltInAddonKeepsNoIndex(t *testing.T) {
	u, store := newServer(t), newStore(t)
	base, ref := imagetest.New(t, store, 1), plan.AddonImages[plan.Ingress]
	u.pushIndex(ref[len("docker.io/"):], "linux/amd64", "linux/arm64")
	o := BuildOptions{RegistryMirrors: map[string]string{"docker.io": u.host}, Addons: []string{plan.Ingress}}
	img, err := Complete(t.Context(), store, base.Contents(base.Architectures), o)
	check(t, err)
	if index := answering(t, img, "amd64", ref).Index(); index != "" {
		t.Errorf("it keeps %s, which changes the digest of what apply builds", index)
	}
}
