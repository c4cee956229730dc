package fsm

import (
	"maps"
	"slices"

	"github.com/sealer-seed/sealer/plan"
)

// Domains lists the DNS domains in use. During a change, pods on some hosts still have the old one.
func (s State) Domains() []string {
	domains := []string{s.Spec.DNS.ClusterDomain()}
	for _, p := range s.Plans {
		if pods, ok := plan.InputOf[plan.PodsInput](p, plan.RefreshPods); ok && !slices.Contains(domains, pods.Domain) {
			domains = append(domains, pods.Domain)
		}
	}
	slices.Sort(domains)
	return domains
}

// ProxyFlags gives kube-proxy's flags, if it has extra ones. It ignores most flags beside a configuration file, so it then runs with none.
func (s State) ProxyFlags() map[string]string {
	extra := s.Spec.Kubernetes.KubeProxy.Args
	if len(extra) == 0 {
		return nil
	}
	flags := map[string]string{"proxy-mode": s.Spec.Network.ProxyMode, "cluster-cidr": s.Spec.Network.PodRanges().String()}
	if s.Spec.SharedKernel() {
		flags["conntrack-max-per-core"], flags["conntrack-tcp-timeout-established"], flags["conntrack-tcp-timeout-close-wait"] = "0", "0s", "0s"
	}
	if s.Spec.NeedsStrictARP() {
		flags["ipvs-strict-arp"] = "true"
	}
	maps.Copy(flags, extra)
	return flags
}

// NewestOnMasters is the newest version of Kubernetes that may have written to etcd.
func (s State) NewestOnMasters() string {
	newest := s.AddonImage.Kubernetes
	for _, h := range s.Spec.Masters() {
		if runs := s.Plans[h.ID].Image.Kubernetes; plan.MayFollowVersion(newest, runs, plan.WorkerSkew) == nil {
			newest = runs
		}
	}
	return newest
}
