package flannel

import (
	"fmt"
	"net"
	"slices"

	"github.com/safchain/ethtool"
)

const checksumOffload = "tx-checksum-ip-generic"

// devices is the part of ethtool that avoidBrokenOffload needs.
type devices interface {
	DriverName(link string) (string, error)
	Change(link string, features map[string]bool) error
}

// setOverlayOffload runs avoidBrokenOffload on this host's links.
func setOverlayOffload() error {
	links, err := net.Interfaces()
	if err != nil {
		return fmt.Errorf("list the network interfaces: %w", err)
	}
	tool, err := ethtool.NewEthtool()
	if err != nil {
		return fmt.Errorf("open a socket for ethtool: %w", err)
	}
	defer tool.Close()
	return avoidBrokenOffload(tool, links)
}

// avoidBrokenOffload has the kernel compute the overlay's checksums on VMware, where vmxnet3 may send VXLAN packets
// with wrong ones. Any link counts, since the cluster's address may be on a bond or a VLAN above it.
func avoidBrokenOffload(tool devices, links []net.Interface) error {
	if !slices.ContainsFunc(links, func(link net.Interface) bool {
		driver, _ := tool.DriverName(link.Name) // loopback has none
		return driver == "vmxnet3"
	}) {
		return nil
	}
	if err := tool.Change(overlayLink, map[string]bool{checksumOffload: false}); err != nil {
		return fmt.Errorf("turn off %s on %s: %w", checksumOffload, overlayLink, err)
	}
	return nil
}
