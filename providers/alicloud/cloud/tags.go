package cloud

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sealer-seed/sealer/plan/lists"
)

const (
	clusterTag  = "sealer-cluster"
	lifetimeTag = "sealer-lifetime"
	nameTag     = "sealer-host"
	shapeTag    = "sealer-shape"
	// formatTag holds the version of these tags, and of the names.
	formatTag, format = "sealer-format", "1"
)

// tagged is a resource's tags, which ECS and VPC spell in two ways.
type tagged struct {
	Tags struct {
		Tag []struct{ Key, Value, TagKey, TagValue string }
	}
}

func (t tagged) tag(key string) string {
	for _, tag := range t.Tags.Tag {
		if cmp.Or(tag.Key, tag.TagKey) == key {
			return cmp.Or(tag.Value, tag.TagValue)
		}
	}
	return ""
}

func ours[T interface{ tag(string) string }](a *Account, all []T) []T {
	return lists.Filter(all, func(item T) bool { return item.tag(clusterTag) == a.Cluster })
}

func (a *Account) tags(more ...string) params {
	p := params{}
	for i, pair := range slices.Collect(slices.Chunk(append([]string{clusterTag, a.Cluster, formatTag, format}, more...), 2)) {
		p[fmt.Sprintf("Tag.%d.Key", i+1)], p[fmt.Sprintf("Tag.%d.Value", i+1)] = pair[0], pair[1]
	}
	return p
}
