package seeding

import (
	"slices"
	"strings"

	"github.com/sealer-seed/sealer/plan"
)

// askAboutConfigs stands between a mistyped path and the image's default that its Config was to replace.
// A file that the cluster's Configs already make was asked about before.
func (s *Session) askAboutConfigs(committed plan.Spec, confirm func(what string) error) error {
	paths := slices.DeleteFunc(slices.Clone(s.madeByConfigs), func(path string) bool {
		return slices.ContainsFunc(committed.Configs, func(c plan.Config) bool { return c.Path == path })
	})
	if len(paths) == 0 {
		return nil
	}
	return confirm("write a Config to " + strings.Join(paths, ", ") + ", which replaces no file of the image")
}
