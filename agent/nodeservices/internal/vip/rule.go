package vip

import (
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"
)

// Table is the nftables table that leads the VIP's connections to this master's API server.
const Table = "sealer-vip"

var table = &nftables.Table{Name: Table, Family: nftables.TableFamilyIPv4}

// chains gives one for other machines and pods, and one for the host's own programs.
func chains() []*nftables.Chain {
	chain := func(name string, hook *nftables.ChainHook) *nftables.Chain {
		return &nftables.Chain{Table: table, Name: name, Type: nftables.ChainTypeNAT, Hooknum: hook, Priority: nftables.ChainPriorityNATDest}
	}
	return []*nftables.Chain{chain("prerouting", nftables.ChainHookPrerouting), chain("output", nftables.ChainHookOutput)}
}

// nftRules translates only the API's port, so the VIP opens nothing else of the host.
type nftRules struct {
	vip netip.Addr
	api netip.AddrPort
}

func (r nftRules) write(translate bool) error {
	conn := new(nftables.Conn)
	conn.AddTable(table)
	for _, chain := range chains() {
		conn.FlushChain(conn.AddChain(chain))
		if translate {
			conn.AddRule(&nftables.Rule{Table: table, Chain: chain, Exprs: r.translation()})
		}
	}
	if err := conn.Flush(); err != nil {
		return fmt.Errorf("write the nftables table %s: %w", Table, err)
	}
	return nil
}

// translation is `ip daddr VIP tcp dport PORT dnat to HOST`.
func (r nftRules) translation() []expr.Any {
	const addressOffset, portOffset = 16, 2
	return []expr.Any{
		&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseNetworkHeader, Offset: addressOffset, Len: net.IPv4len},
		&expr.Cmp{Op: expr.CmpOpEq, Register: 1, Data: r.vip.AsSlice()},
		&expr.Meta{Key: expr.MetaKeyL4PROTO, Register: 1},
		&expr.Cmp{Op: expr.CmpOpEq, Register: 1, Data: []byte{unix.IPPROTO_TCP}},
		&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseTransportHeader, Offset: portOffset, Len: 2},
		&expr.Cmp{Op: expr.CmpOpEq, Register: 1, Data: binary.BigEndian.AppendUint16(nil, r.api.Port())},
		&expr.Immediate{Register: 1, Data: r.api.Addr().AsSlice()},
		&expr.NAT{Type: expr.NATTypeDestNAT, Family: unix.NFPROTO_IPV4, RegAddrMin: 1},
	}
}

func (nftRules) inPlace() bool {
	rules, err := new(nftables.Conn).GetRules(table, chains()[0])
	return err == nil && len(rules) > 0
}

// remove leaves a failure to the uninstall.
func (nftRules) remove() {
	conn := new(nftables.Conn)
	conn.DelTable(table)
	_ = conn.Flush()
}
