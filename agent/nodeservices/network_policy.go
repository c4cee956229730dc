package nodeservices

import (
	"context"
	"path/filepath"

	"github.com/containernetworking/cni/libcni"

	"github.com/sealer-seed/sealer/agent/nodeservices/internal/netpol"
	"github.com/sealer-seed/sealer/agent/nodeservices/internal/probe"
	"github.com/sealer-seed/sealer/plan"
)

// applyNetworkPolicy removes the rules only for a pod network that is declared without them.
// They stay when the services stop, and when the file is lost.
func (s *services) applyNetworkPolicy(ctx context.Context, c Config) {
	network := c.PodNetwork
	if network == nil {
		s.policySlot.stop()
		return
	}
	o := netpol.Options{
		NodeName: network.NodeName, IP: network.IP, DNSCache: c.DNSAddress, Kubeconfig: network.Kubeconfig,
		LeaseDir: network.LeaseDir(), CacheDir: libcni.CacheDir, StateFile: filepath.Join(network.StateDir, "policy.json"),
		CRISocket: plan.CRISocket, Log: s.policySlot.log,
	}
	if c.NetworkPolicy {
		s.policySlot.ensure(ctx, o, func(ctx context.Context, started func()) error {
			return netpol.Run(ctx, o, func(check probe.Check) {
				s.policySlot.setCheck(check)
				started()
			})
		})
		return
	}
	s.policySlot.stop()
	if err := netpol.Remove(o.StateFile); err != nil {
		o.Log.Error("network.policy is off, and its rules may still be in force; restart sealer-node", "error", err)
	}
}

// TryNetworkPolicy says why this kernel cannot enforce policies, and why it cannot tie pods' addresses to their links. It changes nothing.
func TryNetworkPolicy() (filter, links error) { return netpol.TryKernel() }
