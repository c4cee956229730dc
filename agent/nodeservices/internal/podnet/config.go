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

// Config is the pod network's part of the node services' file.
type Config struct {
	NodeName string `json:"nodeName"`
	// IP is the host's address; VXLAN runs on the interface that holds it.
	IP netip.Addr `json:"ip"`
	// PodCIDR and SvcCIDR are the whole cluster's ranges.
	PodCIDR netip.Prefix `json:"podCIDR"`
	SvcCIDR netip.Prefix `json:"svcCIDR,omitzero"`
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
	return cmp.Or(c.MTU, most), nil
}
