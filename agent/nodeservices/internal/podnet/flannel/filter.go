package flannel

import (
	"context"
	"encoding/binary"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/agent/internal/upgrade"
	"github.com/sealer-seed/sealer/agent/nodeservices/internal/metadata"
	"github.com/sealer-seed/sealer/agent/nodeservices/internal/podnet"
	"github.com/sealer-seed/sealer/internal/sleep"
	"github.com/sealer-seed/sealer/plan"
)

// settleTime lets a burst of new routes end, so that the filter is written once for all of them.
const settleTime = 100 * time.Millisecond

const inputChain, preroutingChain = "input", "prerouting"

// maintainFilter shuts other machines out of the pod network until ctx ends. VXLAN has no authentication,
// and the host's firewall trusts the pod range on any link.
func maintainFilter(ctx context.Context, c podnet.Config, log *slog.Logger) {
	var written []host.OverlayPeer
	var complaint string
	var routes chan netlink.RouteUpdate
	for first := true; ctx.Err() == nil; first = false {
		// Flannel adds a Node's route last. Without these events, a new Node waits for the next look.
		if routes == nil {
			routes = make(chan netlink.RouteUpdate, 256)
			if netlink.RouteSubscribe(routes, ctx.Done()) != nil {
				routes = nil
			}
		}
		peers, err := host.OverlayPeers()
		outdated := first || complaint != "" || !slices.Equal(peers, written)
		if exists := filterExists(); err == nil && ((exists && outdated) || (!exists && !mayRollBack())) {
			written, err = peers, writeFilter(new(nftables.Conn), c, peers)
		}
		if err == nil {
			complaint = ""
		} else if err.Error() != complaint {
			complaint = err.Error()
			log.Error("the filter that keeps other machines out of the pod network is not up to date", "error", err)
		}
		select {
		case _, open := <-routes:
			if !open {
				routes = nil
			}
			for sleep.For(ctx, settleTime); len(routes) > 0; {
				<-routes
			}
		case <-time.After(recheckInterval):
		case <-ctx.Done():
		}
	}
}

// mayRollBack is true during an upgrade of the agent. An earlier agent may not know the table, which would then shut out every new Node.
func mayRollBack() bool {
	pending, _ := upgrade.Host{Dir: plan.AgentDir, Binary: plan.AgentBinary}.Pending()
	return pending != nil
}

// filterExists asks for a chain, as the metadata guard may have made the table.
func filterExists() bool {
	_, err := new(nftables.Conn).ListChain(&nftables.Table{Name: host.OverlayFilter, Family: nftables.TableFamilyIPv4}, inputChain)
	return err == nil
}

// batch is the part of an nftables.Conn that writes a table.
type batch interface {
	metadata.Batch
	DelTable(*nftables.Table)
	AddSet(*nftables.Set, []nftables.SetElement) error
	Flush() error
}

// writeFilter replaces the table. Its rules only drop, so they open nothing that another firewall shuts.
func writeFilter(conn batch, c podnet.Config, peers []host.OverlayPeer) error {
	table := &nftables.Table{Name: host.OverlayFilter, Family: nftables.TableFamilyIPv4}
	// Only a table that exists can be deleted.
	conn.DelTable(conn.AddTable(table))
	conn.AddTable(table)
	c.MetadataGuard.AddTo(conn)
	nodes := &nftables.Set{Table: table, Name: "nodes", KeyType: nftables.TypeIPAddr}
	var addresses []nftables.SetElement
	for _, peer := range peers {
		addresses = append(addresses, nftables.SetElement{Key: peer.IP.AsSlice()})
	}
	if err := conn.AddSet(nodes, addresses); err != nil {
		return err
	}
	input := addChain(conn, table, inputChain, nftables.ChainHookInput)
	prerouting := addChain(conn, table, preroutingChain, nftables.ChainHookPrerouting)
	drop(
		conn,
		input,
		isVXLAN(),
		[]expr.Any{loadAddress(source), &expr.Lookup{SourceRegister: 1, SetName: nodes.Name, SetID: nodes.ID, Invert: true}},
	)
	// Masquerading would give a pod's own VXLAN the address of its Node.
	drop(
		conn,
		prerouting,
		cameBy(expr.CmpOpEq, host.PodBridge),
		isVXLAN(),
		[]expr.Any{loadAddress(destination), &expr.Lookup{SourceRegister: 1, SetName: nodes.Name, SetID: nodes.ID}},
	)
	if err := conn.Flush(); err != nil {
		return fmt.Errorf("write the nftables table %s: %w", table.Name, err)
	}
	// This one goes apart, since a kernel may lack fib.
	return dropForged(conn, prerouting, c.PodCIDR)
}

// dropForged shuts out pod addresses that come by another link. It spares one to which the operator has routed part of the range.
func dropForged(conn batch, prerouting *nftables.Chain, pods netip.Prefix) error {
	drop(
		conn,
		prerouting,
		comesFrom(pods),
		cameBy(expr.CmpOpNeq, host.PodBridge),
		cameBy(expr.CmpOpNeq, host.OverlayLink),
		cameBy(expr.CmpOpNeq, "lo"),
		noRouteBack(),
	)
	if err := conn.Flush(); err != nil {
		return fmt.Errorf("add the rule against forged pod addresses: %w", err)
	}
	return nil
}

func addChain(conn batch, table *nftables.Table, name string, hook *nftables.ChainHook) *nftables.Chain {
	return conn.AddChain(
		&nftables.Chain{Table: table, Name: name, Type: nftables.ChainTypeFilter, Hooknum: hook, Priority: nftables.ChainPriorityRaw},
	)
}

func drop(conn batch, chain *nftables.Chain, conditions ...[]expr.Any) {
	verdict := []expr.Any{&expr.Counter{}, &expr.Verdict{Kind: expr.VerdictDrop}}
	conn.AddRule(&nftables.Rule{Table: chain.Table, Chain: chain, Exprs: append(slices.Concat(conditions...), verdict...)})
}

// The offsets of the addresses in an IPv4 header, and that of the source in an IPv6 header.
const source, destination, sourceV6 = 12, 16, 8

func loadAddress(offset uint32) expr.Any {
	return &expr.Payload{DestRegister: 1, Base: expr.PayloadBaseNetworkHeader, Offset: offset, Len: net.IPv4len}
}

// isVXLAN is `udp dport 8472`.
func isVXLAN() []expr.Any {
	return []expr.Any{
		&expr.Meta{Key: expr.MetaKeyL4PROTO, Register: 1},
		&expr.Cmp{Op: expr.CmpOpEq, Register: 1, Data: []byte{unix.IPPROTO_UDP}},
		&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseTransportHeader, Offset: 2, Len: 2},
		&expr.Cmp{Op: expr.CmpOpEq, Register: 1, Data: binary.BigEndian.AppendUint16(nil, plan.VXLANPort)},
	}
}

// cameBy is `iifname LINK`, or its opposite.
func cameBy(op expr.CmpOp, link string) []expr.Any {
	name := make([]byte, unix.IFNAMSIZ)
	copy(name, link)
	return []expr.Any{&expr.Meta{Key: expr.MetaKeyIIFNAME, Register: 1}, &expr.Cmp{Op: op, Register: 1, Data: name}}
}

// comesFrom is `ip saddr RANGE`, or the same for ip6.
func comesFrom(network netip.Prefix) []expr.Any {
	offset, prefix := uint32(source), ipNet(network)
	if network.Addr().Is6() {
		offset = sourceV6
	}
	size := uint32(len(prefix.IP))
	return []expr.Any{
		&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseNetworkHeader, Offset: offset, Len: size},
		&expr.Bitwise{SourceRegister: 1, DestRegister: 1, Len: size, Mask: prefix.Mask, Xor: make([]byte, size)},
		&expr.Cmp{Op: expr.CmpOpEq, Register: 1, Data: prefix.IP},
	}
}

// noRouteBack is `fib saddr . iif oif 0`.
func noRouteBack() []expr.Any {
	return []expr.Any{
		&expr.Fib{Register: 1, FlagSADDR: true, FlagIIF: true, ResultOIF: true},
		&expr.Cmp{Op: expr.CmpOpEq, Register: 1, Data: make([]byte, 4)},
	}
}
