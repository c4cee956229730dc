package flannel

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"time"

	"github.com/google/nftables"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/agent/nodeservices/internal/apiclient"
	"github.com/sealer-seed/sealer/agent/nodeservices/internal/podnet"
	"github.com/sealer-seed/sealer/internal/sleep"
)

// This file carries the pods' IPv6 in the IPv4 tunnels. Flannel itself would make a second overlay, between IPv6 addresses that every
// host must then have. A tunnel carries Ethernet, so all that IPv6 lacks is a route and a neighbour entry for each other Node.

// backendData is the annotation in which flannel publishes the MAC address of a Node's end of the overlay.
const backendData = annotationPrefix + "/backend-data"

// overlayV6 is this host's side of that.
type overlayV6 struct {
	config podnet.Config
	// subnet is this Node's share of the IPv6 range.
	subnet netip.Prefix
}

// peersV6 gives, by IPv6 subnet, the MAC address behind which it lies.
type peersV6 map[netip.Prefix]net.HardwareAddr

// subnetV6 gives a Node's share of the IPv6 range. It is not valid if the Node has none.
func subnetV6(node *v1.Node, pods netip.Prefix) netip.Prefix {
	for _, text := range node.Spec.PodCIDRs {
		subnet, err := netip.ParsePrefix(text)
		if err == nil && pods.Contains(subnet.Addr()) && subnet.Bits() >= pods.Bits() {
			return subnet.Masked()
		}
	}
	return netip.Prefix{}
}

// peers passes over a Node on which flannel has not started yet.
func (o overlayV6) peers(nodes []any) peersV6 {
	peers := peersV6{}
	for _, item := range nodes {
		node := item.(*v1.Node)
		var tunnel struct{ VtepMAC string }
		_ = json.Unmarshal([]byte(node.Annotations[backendData]), &tunnel) // the address is then empty
		mac, err := net.ParseMAC(tunnel.VtepMAC)
		if subnet := subnetV6(node, o.config.PodCIDRv6); err == nil && subnet.IsValid() && !subnet.Overlaps(o.subnet) {
			peers[subnet] = mac
		}
	}
	return peers
}

// trimNode keeps only what peers reads.
func trimNode(item any) (any, error) {
	node, ok := item.(*v1.Node)
	if !ok {
		return item, nil
	}
	return &v1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name: node.Name, ResourceVersion: node.ResourceVersion, Annotations: map[string]string{backendData: node.Annotations[backendData]},
		},
		Spec: v1.NodeSpec{PodCIDRs: node.Spec.PodCIDRs},
	}, nil
}

// maintain follows the Nodes, and puts back what is taken from the kernel. It returns when it has to start again.
func (o overlayV6) maintain(ctx context.Context, log *slog.Logger) error {
	return apiclient.Run(ctx, o.config.Kubeconfig, func(ctx context.Context, client kubernetes.Interface) error {
		changed := make(chan struct{}, 1)
		notify := func(any) {
			select {
			case changed <- struct{}{}:
			default:
			}
		}
		nodes, informer := cache.NewInformerWithOptions(cache.InformerOptions{
			ListerWatcher: cache.NewListWatchFromClient(client.CoreV1().RESTClient(), "nodes", "", fields.Everything()),
			ObjectType:    &v1.Node{},
			Transform:     trimNode,
			Handler: cache.ResourceEventHandlerFuncs{AddFunc: notify, DeleteFunc: notify, UpdateFunc: func(before, after any) {
				if was, is := before.(*v1.Node), after.(*v1.Node); was.Annotations[backendData] != is.Annotations[backendData] {
					notify(after)
				}
			}},
		})
		go informer.RunWithContext(ctx)
		// Until all Nodes are known, a route would be taken for that of one which is gone.
		cache.WaitForCacheSync(ctx.Done(), informer.HasSynced)
		for complaint := ""; ctx.Err() == nil; {
			if err := errors.Join(o.setUp(), routePeers(o.peers(nodes.List())), o.ensureFilter()); err == nil {
				complaint = ""
			} else if err.Error() != complaint {
				complaint = err.Error()
				log.Error("the pod network's IPv6 is not up to date", "error", err)
			}
			select {
			case <-changed:
				sleep.For(ctx, settleTime)
			case <-time.After(recheckInterval):
			case <-ctx.Done():
			}
		}
		return ctx.Err()
	})
}

// setUp gives the overlay the address that the bridge has too, so that a host with no IPv6 address of its own reaches pods and
// Services. Like routeOwnRanges, it ends on the overlay what no narrower route takes.
func (o overlayV6) setUp() error {
	link, err := netlink.LinkByName(overlayLink)
	if err != nil {
		return fmt.Errorf("find the link %s: %w", overlayLink, err)
	}
	own := host.PodGatewayV6(o.subnet)
	errs := []error{o.dropOldAddresses()}
	errs = append(errs, netlink.AddrReplace(link, &netlink.Addr{IPNet: ipNet(netip.PrefixFrom(own, 128)), Flags: unix.IFA_F_NODAD}))
	for _, all := range []netip.Prefix{o.config.PodCIDRv6, o.config.SvcCIDRv6} {
		errs = append(errs, netlink.RouteReplace(&netlink.Route{LinkIndex: link.Attrs().Index, Dst: ipNet(all), Priority: ownRangeMetric}))
	}
	if err := errors.Join(errs...); err != nil {
		return fmt.Errorf("set up IPv6 on %s; see that the sysctl disable_ipv6 is 0 for it and for new links: %w", overlayLink, err)
	}
	return nil
}

// dropOldAddresses removes those of the subnet that this Node had before it was made anew, which may be another's by now.
// The bridge plugin does so only for IPv4.
func (o overlayV6) dropOldAddresses() (err error) {
	for _, name := range []string{overlayLink, host.PodBridge} {
		link, missing := netlink.LinkByName(name)
		if missing != nil {
			continue // the bridge comes with the first pod
		}
		addresses, _ := netlink.AddrList(link, netlink.FAMILY_V6) // the next look tries again
		for _, address := range addresses {
			if ip, _ := netip.AddrFromSlice(address.IP); o.config.PodCIDRv6.Contains(ip) && !o.subnet.Contains(ip) {
				err = errors.Join(err, netlink.AddrDel(link, &address))
			}
		}
	}
	return err
}

// routePeers writes the routes and neighbour entries that differ, and removes those of Nodes that are gone.
func routePeers(peers peersV6) error {
	link, err := netlink.LinkByName(overlayLink)
	if err != nil {
		return fmt.Errorf("find the link %s: %w", overlayLink, err)
	}
	index := link.Attrs().Index
	routes, routeErr := netlink.RouteList(link, netlink.FAMILY_V6)
	neighbours, neighbourErr := netlink.NeighList(index, netlink.FAMILY_V6)
	if err := errors.Join(routeErr, neighbourErr); err != nil {
		return fmt.Errorf("list the IPv6 peers of %s: %w", overlayLink, err)
	}
	// What is left in these two at the end belongs to no Node.
	routeTo, neighbourAt := map[string]netlink.Route{}, map[string]netlink.Neigh{}
	for _, route := range routes {
		if route.Gw != nil && route.Flags&unix.RTNH_F_ONLINK != 0 {
			routeTo[route.Dst.String()] = route
		}
	}
	for _, neighbour := range neighbours {
		if neighbour.State == netlink.NUD_PERMANENT {
			neighbourAt[neighbour.IP.String()] = neighbour
		}
	}
	var errs []error
	for subnet, mac := range peers {
		gateway := net.IP(host.PodGatewayV6(subnet).AsSlice())
		if !bytes.Equal(neighbourAt[gateway.String()].HardwareAddr, mac) {
			errs = append(errs, netlink.NeighSet(&netlink.Neigh{LinkIndex: index, State: netlink.NUD_PERMANENT, IP: gateway, HardwareAddr: mac}))
		}
		if !routeTo[subnet.String()].Gw.Equal(gateway) {
			errs = append(errs, netlink.RouteReplace(&netlink.Route{LinkIndex: index, Dst: ipNet(subnet), Gw: gateway, Flags: unix.RTNH_F_ONLINK}))
		}
		delete(neighbourAt, gateway.String())
		delete(routeTo, subnet.String())
	}
	for _, route := range routeTo {
		errs = append(errs, netlink.RouteDel(&route))
	}
	for _, neighbour := range neighbourAt {
		errs = append(errs, netlink.NeighDel(&neighbour))
	}
	if err := errors.Join(errs...); err != nil {
		return fmt.Errorf("route the IPv6 subnets of other Nodes: %w", err)
	}
	return nil
}

func ipNet(p netip.Prefix) *net.IPNet {
	return &net.IPNet{IP: p.Masked().Addr().AsSlice(), Mask: net.CIDRMask(p.Bits(), p.Addr().BitLen())}
}

// ensureFilter keeps the rule against forged pod addresses. The tunnels themselves are IPv4, and writeFilter guards them.
func (o overlayV6) ensureFilter() error {
	conn, table := new(nftables.Conn), &nftables.Table{Name: host.OverlayFilter, Family: nftables.TableFamilyIPv6}
	if rules, err := conn.GetRules(table, &nftables.Chain{Name: preroutingChain}); err == nil && len(rules) > 0 {
		return nil
	}
	return writeFilterV6(conn, table, o.config.PodCIDRv6)
}

func writeFilterV6(conn batch, table *nftables.Table, pods netip.Prefix) error {
	// Only a table that exists can be deleted.
	conn.DelTable(conn.AddTable(table))
	conn.AddTable(table)
	return dropForged(conn, addChain(conn, table, preroutingChain, nftables.ChainHookPrerouting), pods)
}
