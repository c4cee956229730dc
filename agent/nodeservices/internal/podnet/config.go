// Package podnet holds the pod network's settings, its CNI configuration, and
// the child process that it runs in. Package flannel does the work there.
package podnet

import (
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/sealer-seed/sealer/agent/nodeservices/internal/metadata"
)

// RulesInterval is how soon flushed iptables rules come back.
const RulesInterval = 20 * time.Second

// VXLANOverhead is what encapsulation adds to each packet, in bytes.
const VXLANOverhead = 50

// The bounds of a pod interface's MTU: IPv4's least, and the most that VXLAN can wrap.
const (
	minMTU = 68
	maxMTU = 65535 - VXLANOverhead
)

// Config mirrors nodeservices.PodNetwork, which documents the fields.
type Config struct {
	NodeName   string
	IP         netip.Addr
	PodCIDR    netip.Prefix
	SvcCIDR    netip.Prefix
	MTU        int
	Kubeconfig string
	CNIConfig  string
	StateDir   string
	// MetadataGuard has a chain in the table that the pod network replaces as a whole.
	MetadataGuard metadata.Guard
}

// Validate refuses settings that cannot work.
func (c Config) Validate() error {
	switch {
	case c.NodeName == "" || c.Kubeconfig == "" || c.CNIConfig == "" || c.StateDir == "":
		return errors.New("nodeName, kubeconfig, cniConfig and stateDir must all be set")
	case !c.IP.Is4() || !c.PodCIDR.IsValid() || !c.PodCIDR.Addr().Is4():
		return fmt.Errorf("ip (%s) and podCIDR (%s) must be IPv4; for IPv6 set network.plugin to none and bring a plugin", c.IP, c.PodCIDR)
	case c.MTU != 0 && (c.MTU < minMTU || c.MTU > maxMTU):
		return fmt.Errorf("mtu %d is outside %d to %d", c.MTU, minMTU, maxMTU)
	}
	return nil
}

// PodMTU is the MTU of pod interfaces on a host whose link has the given one.
func (c Config) PodMTU(link int) (int, error) {
	most := link - VXLANOverhead
	if c.MTU > most {
		return 0, fmt.Errorf(
			"network.mtu is %d, but the link of %s carries %d and VXLAN takes %d; set it to %d or less",
			c.MTU,
			c.IP,
			link,
			VXLANOverhead,
			most,
		)
	}
	if c.MTU == 0 {
		return most, nil
	}
	return c.MTU, nil
}
