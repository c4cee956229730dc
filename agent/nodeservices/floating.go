package nodeservices

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/sealer-seed/sealer/agent/nodeservices/internal/announce"
	"github.com/sealer-seed/sealer/agent/nodeservices/internal/balancer"
	"github.com/sealer-seed/sealer/agent/nodeservices/internal/vip"
	"github.com/sealer-seed/sealer/plan"
)

// VIPTable is the nftables table of a master that may hold controlPlaneVIP.
const VIPTable = vip.Table

// Floating is the addresses that move between hosts. The VIP and the allocator are only for a host whose API proxy has a local server.
type Floating struct {
	ClusterID    string             `json:"clusterID"`
	NodeName     string             `json:"nodeName"`
	VIP          netip.Addr         `json:"vip,omitzero"`
	LoadBalancer plan.AddressRanges `json:"loadBalancer,omitempty"`
	// Kubeconfig is the path of the Node's. The file may appear, or be replaced, at any time.
	Kubeconfig string `json:"kubeconfig"`
}

// floating runs the services of the floating addresses. Each has a slot, so a change of one moves no address of another.
type floating struct {
	configPath string
	reachesAPI func() bool
	announcer  *announce.Announcer
	keeper     *vip.Keeper
	// active is what a report is made from.
	active atomic.Pointer[activeFloating]

	announcerSlot, vipSlot, offerSlot, followSlot, allocatorSlot slot
}

// activeFloating lacks the parts that are off.
type activeFloating struct {
	on        bool
	vip       netip.Addr
	speaker   *balancer.Speaker
	allocator *balancer.Allocator
}

func newFloating(o Options, reachesAPI func() bool) *floating {
	f := &floating{configPath: o.Path, reachesAPI: reachesAPI}
	f.announcerSlot.log = o.Log.With("service", "announcer")
	f.vipSlot.log = o.Log.With("service", "control-plane-vip")
	f.offerSlot.log = o.Log.With("service", "load-balancer-offers")
	f.followSlot.log = o.Log.With("service", "load-balancer-watch")
	f.allocatorSlot.log = o.Log.With("service", "load-balancer-allocator")
	f.announcer = announce.New(f.announcerSlot.log)
	f.keeper = &vip.Keeper{Announcer: f.announcer}
	f.active.Store(&activeFloating{})
	return f
}

func (f *floating) apply(ctx context.Context, c Config) {
	var wanted Floating
	if c.Floating != nil {
		wanted = *c.Floating
		f.announcerSlot.ensure(ctx, [2]string{wanted.ClusterID, wanted.NodeName}, atOnce(func(ctx context.Context) error {
			f.announcer.Run(ctx, wanted.ClusterID, wanted.NodeName)
			return ctx.Err()
		}))
	} else {
		f.announcerSlot.stop()
	}
	master := c.APIProxy != nil && c.APIProxy.Local.IsValid()
	active := *f.active.Load()
	active.on, active.vip = c.Floating != nil, netip.Addr{}
	if master && wanted.VIP.IsValid() {
		config := vip.Config{VIP: wanted.VIP, API: c.APIProxy.Local, CACert: c.APIProxy.CACert}
		f.vipSlot.ensure(ctx, config, atOnce(func(ctx context.Context) error { return f.keeper.Run(ctx, config) }))
		active.vip = wanted.VIP
	} else {
		f.vipSlot.stop()
	}
	if len(wanted.LoadBalancer) > 0 {
		f.startBalancer(ctx, wanted, master, &active)
	} else {
		active.speaker, active.allocator = nil, nil
		f.stopBalancer(ctx, master)
	}
	f.active.Store(&active)
}

// stateFile also marks a master that has yet to take back the addresses, once the load balancer is off.
func (f *floating) stateFile() string {
	return filepath.Join(filepath.Dir(f.configPath), "load-balancer.json")
}

func (f *floating) startBalancer(ctx context.Context, c Floating, master bool, active *activeFloating) {
	key := fmt.Sprint(c.NodeName, c.LoadBalancer, c.Kubeconfig, master)
	if active.speaker != nil && f.offerSlot.key == key {
		return
	}
	speaker := balancer.NewSpeaker(balancer.SpeakerConfig{
		NodeName: c.NodeName, Kubeconfig: c.Kubeconfig, Master: master, Ranges: c.LoadBalancer, StateFile: f.stateFile(),
		Announcer: f.announcer, ReachesAPI: f.reachesAPI, Log: f.followSlot.log,
	})
	f.offerSlot.ensure(ctx, key, atOnce(func(ctx context.Context) error {
		speaker.KeepOffering(ctx)
		return ctx.Err()
	}))
	f.followSlot.ensure(ctx, key, atOnce(speaker.Follow))
	active.speaker, active.allocator = speaker, nil
	if !master {
		f.allocatorSlot.stop()
		return
	}
	active.allocator = &balancer.Allocator{NodeName: c.NodeName, Kubeconfig: plan.AdminConfig, Ranges: c.LoadBalancer, Announcer: f.announcer}
	f.allocatorSlot.ensure(ctx, key, atOnce(active.allocator.Run))
}

func (f *floating) stopBalancer(ctx context.Context, master bool) {
	f.offerSlot.stop()
	f.followSlot.stop()
	f.announcer.Offer(balancer.OfferName, nil)
	_, err := os.Stat(f.stateFile())
	// When the node services stop, nothing has been turned off.
	if errors.Is(err, fs.ErrNotExist) || ctx.Err() != nil {
		f.allocatorSlot.stop()
		return
	}
	f.allocatorSlot.ensure(ctx, master, atOnce(func(ctx context.Context) error {
		if master {
			if err := balancer.Retire(ctx, plan.AdminConfig, f.stateFile()); err != nil {
				return err
			}
		}
		if err := os.RemoveAll(f.stateFile()); err != nil {
			return err
		}
		<-ctx.Done()
		return ctx.Err()
	}))
}

// SurveyAddresses picks the ranges that are on this host's networks, and asks those networks who has the addresses to probe.
func SurveyAddresses(
	ctx context.Context,
	ranges plan.AddressRanges,
	probe []netip.Addr,
) (onLink plan.AddressRanges, inUse map[netip.Addr]string, _ error) {
	networks, err := announce.FindNetworks()
	if err != nil {
		return nil, nil, err
	}
	inUse, err = networks.InUse(ctx, probe)
	return networks.OnLink(ranges), inUse, err
}
