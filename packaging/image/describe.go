package image

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sealer-seed/sealer/plan"
)

// Describe gives what the planner needs to know of an image.
func (i *Image) Describe(reference string) plan.Image {
	described := plan.Image{
		Reference: reference, Digest: string(i.Digest), Size: i.Size(), Architectures: i.Architectures,
		Kubernetes: i.Kubernetes, EtcdTag: i.EtcdTag, CoreDNSTag: i.CoreDNSTag, PauseTag: i.PauseTag, Product: i.Product,
	}
	// Contents count, not how they are packed.
	var core []string
	extras, charts := map[string]bool{}, map[string]string{}
	for _, arch := range i.Architectures {
		for _, p := range i.parts[arch] {
			switch {
			case p.container != nil && p.container.Extra:
				extras[p.container.Reference] = true
			case p.container != nil:
				core = append(core, p.container.Reference, string(p.container.ID()))
			case p.file.Component == Chart:
				charts[strings.TrimSuffix(p.file.Name, ".tgz")] = string(p.file.Digest)
			case p.file.Component == Rootfs:
				described.Rootfs = string(DigestOf(fmt.Append(nil, described.Rootfs, p.file.Digest)))
			case p.file.Component != Helm:
				core = append(core, p.file.Name, string(p.file.Digest))
			}
		}
	}
	described.Core, described.Extras = string(DigestOf(fmt.Append(nil, core))), slices.Sorted(maps.Keys(extras))
	if len(charts) > 0 {
		described.Charts = charts
	}
	return described
}

// ID is the digest of the container image's config, by which a runtime knows it.
func (c Container) ID() Digest { return c.Blobs[1].Digest }

// PathInHub is a fully qualified reference as sealer's registry knows it, which drops where it came from.
func PathInHub(reference string) string {
	_, path, _ := strings.Cut(reference, "/")
	return strings.TrimPrefix(path, "library/")
}
