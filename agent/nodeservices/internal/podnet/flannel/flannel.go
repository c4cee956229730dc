// Package flannel drives flannel's VXLAN backend as a library. That library may
// exit, panic and leak goroutines, so Run is called once in a process of its own.
package flannel

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"os/exec"
	"path/filepath"
	"sync"

	"github.com/flannel-io/flannel/pkg/backend"
	"github.com/flannel-io/flannel/pkg/backend/vxlan"
	"github.com/flannel-io/flannel/pkg/subnet"
	"github.com/flannel-io/flannel/pkg/subnet/kube"
	"k8s.io/klog/v2"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/agent/nodeservices/internal/podnet"
	"github.com/sealer-seed/sealer/plan"
)

const (
	annotationPrefix = "flannel.alpha.coreos.com"
	vni              = 1
	overlayLink      = host.OverlayLink
)

// Run waits for the API and this host's Node, brings the pod network up and
// keeps it so. It returns an error when it must be started afresh. It removes
// nothing on the way out, so pods keep talking while it is down.
func Run(ctx context.Context, c podnet.Config, log *slog.Logger) error {
	klog.SetSlogLogger(log)
	// Flannel would only log their absence, and run without its rules.
	for _, tool := range ruleTools(c) {
		for _, program := range []string{tool, tool + "-restore"} {
			if _, err := exec.LookPath(program); err != nil {
				return fmt.Errorf("the pod network needs the host's iptables package: %w", err)
			}
		}
	}
	node, err := awaitNode(ctx, c, log)
	if err != nil {
		return err
	}
	// Watching starts now: flannel retries stale credentials for ten minutes.
	ended := make(chan error, 2)
	go func() { ended <- node.awaitChange(ctx) }()
	go func() { ended <- serve(ctx, c, node.subnetV6, log) }()
	return <-ended
}

// serve is given a valid subnetV6 only with dual stack.
func serve(ctx context.Context, c podnet.Config, subnetV6 netip.Prefix, log *slog.Logger) error {
	link, err := host.LinkHolding(c.IP)
	if err != nil {
		return err
	}
	if link == nil {
		return fmt.Errorf("no network interface holds this host's address %s; restore it, or apply a Clusterfile with the new one", c.IP)
	}
	mtu, err := c.PodMTU(link.MTU)
	if err != nil {
		return err
	}
	manager, config, err := newManager(ctx, c, mtu)
	if err != nil {
		return err
	}
	address := c.IP.AsSlice()
	overlay, err := vxlan.New(manager, &backend.ExternalInterface{Iface: link, IfaceName: link.Name, IfaceAddr: address, ExtAddr: address})
	if err != nil {
		return fmt.Errorf("set up VXLAN on %s: %w", link.Name, err)
	}
	var background sync.WaitGroup
	network, err := overlay.RegisterNetwork(ctx, &background, config)
	if err != nil {
		return fmt.Errorf("set up VXLAN on %s: %w", link.Name, err)
	}
	if err := errors.Join(setOverlayMTU(mtu), routeOwnRanges(c)); err != nil {
		return err
	}
	if err := setOverlayOffload(); err != nil {
		log.Error("on VMware, pods may not reach those of other hosts", "error", err)
	}
	stopped := make(chan error, 3)
	if c.DualStack() {
		ipv6 := overlayV6{c, subnetV6}
		if err := ipv6.setUp(); err != nil {
			return err
		}
		go func() { stopped <- ipv6.maintain(ctx, log) }()
	}
	go maintainFilter(ctx, c, log)
	go func() { stopped <- awaitLostRoutes(ctx, c, overlayRoutes) }()
	go func() {
		network.Run(ctx)
		stopped <- errors.New("flannel's VXLAN backend stopped")
	}()
	own := network.Lease()
	if err := maintainRules(ctx, c, *own, subnetV6, log); err != nil {
		return fmt.Errorf("set up masquerading: %w", err)
	}
	ownSubnet, err := netip.ParsePrefix(own.Subnet.String())
	if err != nil {
		return fmt.Errorf("the subnet of Node %s: %w", c.NodeName, err)
	}
	subnets := plan.RangesOf(ownSubnet, subnetV6)
	if err := c.WriteConflist(subnets, mtu); err != nil {
		return err
	}
	if err := manager.CompleteLease(ctx, own, &background); err != nil {
		return fmt.Errorf("mark the network of Node %s available: %w", c.NodeName, err)
	}
	log.Info("pod network is up", "subnet", subnets.String(), "link", link.Name, "mtu", mtu)
	return <-stopped
}

func newManager(ctx context.Context, c podnet.Config, mtu int) (subnet.Manager, *subnet.Config, error) {
	path := filepath.Join(c.StateDir, "net-conf.json")
	err := podnet.WriteJSON(path, map[string]any{
		"Network": c.PodCIDR.Masked(),
		// Flannel's MTU is the link's: it takes the overhead off by itself.
		"Backend": map[string]any{"Type": "vxlan", "VNI": vni, "Port": plan.VXLANPort, "MTU": mtu + plan.VXLANOverhead},
	})
	if err != nil {
		return nil, nil, err
	}
	manager, err := kube.NewSubnetManager(ctx, "", c.Kubeconfig, annotationPrefix, path, true)
	if err != nil {
		return nil, nil, fmt.Errorf("watch the Nodes: %w", err)
	}
	config, err := manager.GetNetworkConfig(ctx)
	if err != nil {
		return nil, nil, fmt.Errorf("read %s: %w", path, err)
	}
	return manager, config, nil
}
