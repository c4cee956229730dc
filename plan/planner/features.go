package planner

import (
	"slices"

	"github.com/sealer-seed/sealer/plan"
)

// featuresOf names what the spec turns on, of the things that the status shows otherwise only when they fail.
func featuresOf(s plan.Spec) (names []string) {
	hasFiles := len(s.Files) > 0 || slices.ContainsFunc(s.Pools, func(p plan.Pool) bool { return len(p.Files) > 0 })
	for _, feature := range []struct {
		on   bool
		name string
	}{
		{s.Network.Policy, "NetworkPolicy"},
		{s.Network.DualStack(), "dual stack"},
		{!s.Network.RunsKubeProxy(), "no kube-proxy"},
		{len(s.LoadBalancer.Addresses) > 0, "load balancers"},
		{s.Storage.Local.Enabled, "local volumes in " + s.VolumesPath()},
		{hasFiles, "files"},
		{s.Kubernetes.CIS(), "the profile cis"},
		{len(s.Trust.Keys) > 0, "signed images only"},
	} {
		if feature.on {
			names = append(names, feature.name)
		}
	}
	return names
}
