// Package metadata keeps pods from a cloud's metadata service, which gives the keys of the host's role to whoever asks.
package metadata

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"time"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/internal/sleep"
)

// recheckInterval is how soon the rule comes back after a flush, as by a firewall's reload.
const recheckInterval = time.Second

// Guard keeps all but the host itself from the service. The zero value guards nothing.
type Guard struct {
	Service netip.Addr `json:"service"`
	// Host is the only source address that passes.
	Host netip.Addr `json:"host"`
}

// Batch is the part of an nftables.Conn that gathers changes.
type Batch interface {
	AddTable(*nftables.Table) *nftables.Table
	AddChain(*nftables.Chain) *nftables.Chain
	FlushChain(*nftables.Chain)
	AddRule(*nftables.Rule) *nftables.Rule
}

// newChain comes after a Service's address is translated, and before masquerading hides the source. So it
// sees forwarded packets and IPVS's alike, whatever the pod network.
func newChain() *nftables.Chain {
	return &nftables.Chain{
		Table: &nftables.Table{Name: host.OverlayFilter, Family: nftables.TableFamilyIPv4},
		Name:  "metadata", Type: nftables.ChainTypeFilter, Hooknum: nftables.ChainHookPostrouting, Priority: nftables.ChainPriorityRaw,
	}
}

// AddTo gives the guard's chain its one rule, `ip daddr SERVICE ip saddr != HOST counter drop`, and leaves the rest of the table.
func (g Guard) AddTo(batch Batch) {
	if g == (Guard{}) {
		return
	}
	// The offsets of the addresses in an IPv4 header.
	const source, destination = 12, 16
	chain := newChain()
	batch.AddTable(chain.Table)
	batch.FlushChain(batch.AddChain(chain))
	batch.AddRule(&nftables.Rule{Table: chain.Table, Chain: chain, Exprs: []expr.Any{
		&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseNetworkHeader, Offset: destination, Len: net.IPv4len},
		&expr.Cmp{Op: expr.CmpOpEq, Register: 1, Data: g.Service.AsSlice()},
		&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseNetworkHeader, Offset: source, Len: net.IPv4len},
		&expr.Cmp{Op: expr.CmpOpNeq, Register: 1, Data: g.Host.AsSlice()},
		&expr.Counter{},
		&expr.Verdict{Kind: expr.VerdictDrop},
	}})
}

// InPlace reports whether the kernel holds the rule.
func InPlace() bool {
	chain := newChain()
	rules, err := new(nftables.Conn).GetRules(chain.Table, chain)
	return err == nil && len(rules) > 0
}

// Maintain holds the rule in place until ctx ends, and leaves it there, since pods go on running.
func (g Guard) Maintain(ctx context.Context, started func()) error {
	for first := true; first || sleep.For(ctx, recheckInterval); first = false {
		if !first && InPlace() {
			continue
		}
		conn := new(nftables.Conn)
		g.AddTo(conn)
		if err := conn.Flush(); err != nil {
			return fmt.Errorf("write the rule that keeps pods from %s, in the nftables table %s: %w", g.Service, host.OverlayFilter, err)
		}
		started()
	}
	return ctx.Err()
}
