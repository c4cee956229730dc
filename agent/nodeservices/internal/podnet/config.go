// Package podnet holds the pod network's settings, its CNI configuration, and
// the child process that it runs in. Package flannel does the work there.
package podnet

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/sealer-seed/sealer/agent/nodeservices/internal/metadata"
	"github.com/sealer-seed/sealer/plan"
)

// RulesInterval is how soon flushed iptables rules come back.
const RulesInterval = 20 * time.Second

// The bounds of a pod interface's MTU: IPv4's least, and the most that VXLAN can wrap.
const (
	minMTU = 68
	maxMTU = 65535 - plan.VXLANOverhead
)

// Config is the pod network's part of the node services' file.
type Config struct {
	NodeName string `json:"nodeName"`
	// IP is the host's address; VXLAN runs on the interface that holds it.
	IP netip.Addr `json:"ip"`
	// PodCIDR and SvcCIDR are the whole cluster's ranges.
	PodCIDR netip.Prefix `json:"podCIDR"`
	SvcCIDR netip.Prefix `json:"svcCIDR,omitzero"`
	// PodCIDRv6 and SvcCIDRv6 are valid with dual stack.
	PodCIDRv6 netip.Prefix `json:"podCIDRv6,omitzero"`
	SvcCIDRv6 netip.Prefix `json:"svcCIDRv6,omitzero"`
	// MTU is that of pod interfaces; zero means the link's, less VXLAN's 50.
	MTU int `json:"mtu,omitempty"`
	// Kubeconfig is a path. The file may appear, or be replaced, at any time.
	Kubeconfig string `json:"kubeconfig"`
	// CNIConfig is the path of the conflist to write.
	CNIConfig string `json:"cniConfig"`
	// StateDir holds flannel's configuration and the pods' address leases.
	StateDir string `json:"stateDir"`
	// MetadataGuard has a chain in the table that the pod network replaces as a whole. It is set only for the child process.
	MetadataGuard metadata.Guard `json:"metadataGuard,omitzero"`
}

// Validate refuses settings that cannot work.
func (c Config) Validate() error {
	switch {
	case c.NodeName == "" || c.Kubeconfig == "" || c.CNIConfig == "" || c.StateDir == "":
		return errors.New("nodeName, kubeconfig, cniConfig and stateDir must all be set")
	case !c.IP.Is4() || !c.PodCIDR.IsValid() || !c.PodCIDR.Addr().Is4():
		return fmt.Errorf("ip (%s) and podCIDR (%s) must be IPv4", c.IP, c.PodCIDR)
	case (c.DualStack() || c.SvcCIDRv6.IsValid()) && (!c.PodCIDRv6.Addr().Is6() || !c.SvcCIDRv6.Addr().Is6()):
		return fmt.Errorf("podCIDRv6 (%s) and svcCIDRv6 (%s) must both be IPv6", c.PodCIDRv6, c.SvcCIDRv6)
	case c.MTU != 0 && (c.MTU < minMTU || c.MTU > maxMTU):
		return fmt.Errorf("mtu %d is outside %d to %d", c.MTU, minMTU, maxMTU)
	}
	return nil
}

// DualStack reports whether pods have IPv6 addresses too.
func (c Config) DualStack() bool { return c.PodCIDRv6.IsValid() }

// PodMTU is the MTU of pod interfaces on a host whose link has the given one.
func (c Config) PodMTU(link int) (int, error) {
	most := link - plan.VXLANOverhead
	if c.MTU > most {
		return 0, fmt.Errorf(
			"network.mtu is %d, but the link of %s carries %d and VXLAN takes %d; set it to %d or less",
			c.MTU,
			c.IP,
			link,
			plan.VXLANOverhead,
			most,
		)
	}
	if c.DualStack() && most < plan.MinIPv6MTU {
		return 0, fmt.Errorf("the link of %s carries %d, and IPv6 in VXLAN needs %d", c.IP, link, plan.MinIPv6MTU+plan.VXLANOverhead)
	}
	return cmp.Or(c.MTU, most), nil
}
