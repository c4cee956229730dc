package netpol

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/internal/sleep"
)

const (
	// A transaction is one datagram, and the kernel queues its answers to all of it before the first is read. This is only a limit.
	socketBuffer = 256 << 20
	// elementsPerMessage keeps their list within the 64 KiB of a netlink attribute, beyond which the library would cut it silently.
	elementsPerMessage = 1000
	// answerTimeout ends the library's wait for answers that a refused transaction never gets.
	answerTimeout = time.Minute
	// stampChain is on no hook. Its one rule tells the tables as they were last written from an older copy, or from empty ones.
	stampChain = "stamp"
)

// packetFilter is where the rules go.
type packetFilter interface {
	// write replaces the rules at once. With nil it removes them.
	write(*Ruleset) error
	// intact reports whether it holds what was last written. Before the first write, it reports whether it holds any rules.
	intact() bool
}

// kernel is the host's packetFilter, for one goroutine.
type kernel struct {
	log *slog.Logger
	// tried means that this kernel can enforce policies, and noLinks that it cannot have the table of links.
	tried, noLinks bool
	// changed gets a signal when another program may have changed the rules.
	changed chan<- struct{}
	events  *netlink.Conn

	removed bool
	stamp   []byte
	written []*table
}

func connect() *nftables.Conn {
	// Only a lasting connection can fail here.
	conn, _ := nftables.New(nftables.WithSockOptions(func(socket *netlink.Conn) error {
		return errors.Join(
			socket.SetReadBuffer(socketBuffer),
			socket.SetWriteBuffer(socketBuffer),
			socket.SetDeadline(time.Now().Add(answerTimeout)),
		)
	}))
	return conn
}

// commit gives the first of the errors, of which there may be one for each rule.
func commit(conn *nftables.Conn) error {
	if err := conn.Flush(); err != nil {
		first, _, _ := strings.Cut(err.Error(), "\n")
		return errors.New(first)
	}
	return nil
}

// try runs before the first write, also of no rules, so that a kernel which cannot serve is named before a policy needs it.
func (k *kernel) try() error {
	if k.tried {
		return nil
	}
	filter, links := TryKernel()
	k.tried, k.noLinks = filter == nil, links != nil && stampIn(nftables.TableFamilyBridge) == nil
	if k.tried && k.noLinks {
		k.log.Warn("pods' addresses are not tied to their links", "reason", links)
	}
	return filter
}

func (k *kernel) write(rules *Ruleset) error {
	if err := k.try(); err != nil {
		return err
	}
	if rules == nil {
		k.stopListening()
		k.removed, k.stamp, k.written = true, nil, nil
		return removeTables()
	}
	tables := []*table{filterTable(host.PolicyFilter, rules)}
	if !k.noLinks {
		tables = append(tables, linkTable(host.PolicyFilter, rules))
	}
	trusted := k.written != nil && k.intact()
	conn, stamp := connect(), comment(rand.Text())
	for i, t := range tables {
		t.add(t.chain(stampChain), match{&expr.Verdict{Kind: expr.VerdictReturn}}).UserData = stamp
		var held map[string]set
		if trusted {
			held = k.written[i].sets
		}
		if err := errors.Join(t.clear(conn, held), t.fill(conn, held)); err != nil {
			return fmt.Errorf("prepare the nftables table %s: %w", t.Name, err)
		}
	}
	// For a listener the kernel would make a message of every element.
	k.stopListening()
	if err := commit(conn); err != nil {
		k.written = nil
		return fmt.Errorf("write the nftables table %s: %w", host.PolicyFilter, err)
	}
	k.removed, k.stamp, k.written = false, stamp, tables
	return k.listen()
}

// clear takes out what the table is not to keep. The base chains stay on their hooks:
// a packet could pass a new one before the transaction, and the old one after it.
func (t *table) clear(conn *nftables.Conn, held map[string]set) error {
	chains, err := conn.ListChainsOfTableFamily(t.Family)
	chains = slices.DeleteFunc(chains, func(c *nftables.Chain) bool { return c.Table.Name != t.Name })
	if err != nil || len(chains) == 0 {
		return err
	}
	sets, err := conn.GetSets(t.Table)
	conn.FlushTable(t.Table)
	for _, s := range sets {
		if !s.Anonymous && (held[s.Name].Set == nil || t.sets[s.Name].Set == nil) {
			conn.DelSet(s)
		}
	}
	for _, old := range chains {
		if !slices.ContainsFunc(t.chains, func(c *nftables.Chain) bool { return c.Name == old.Name }) {
			conn.DelChain(old)
		}
	}
	return err
}

// fill adds all but the sets that the kernel holds.
func (t *table) fill(conn *nftables.Conn, held map[string]set) (err error) {
	conn.AddTable(t.Table)
	for _, chain := range t.chains {
		conn.AddChain(chain)
	}
	for name, s := range t.sets {
		if held[name].Set == nil {
			err = errors.Join(err, conn.AddSet(s.Set, nil))
			for elements := range slices.Chunk(s.elements(), elementsPerMessage) {
				err = errors.Join(err, conn.SetAddElements(s.Set, elements))
			}
		}
		// From here on only its name is needed.
		t.sets[name] = set{Set: s.Set}
	}
	for _, rule := range t.rules {
		conn.AddRule(rule)
	}
	t.rules = nil
	return err
}

func stampIn(family nftables.TableFamily) []byte {
	t := &nftables.Table{Name: host.PolicyFilter, Family: family}
	rules, _ := connect().GetRules(t, &nftables.Chain{Table: t, Name: stampChain}) // what cannot be read is written again
	if len(rules) == 0 {
		return nil
	}
	return rules[0].UserData
}

func (k *kernel) intact() bool {
	stamp := stampIn(nftables.TableFamilyINet)
	if k.stamp == nil {
		return (stamp == nil) == k.removed
	}
	return bytes.Equal(stamp, k.stamp) && (k.noLinks || bytes.Equal(stampIn(nftables.TableFamilyBridge), k.stamp))
}

// listen signals after every transaction on the host, and once at the start for any that it has missed.
func (k *kernel) listen() error {
	events, err := netlink.Dial(unix.NETLINK_NETFILTER, &netlink.Config{Groups: 1 << (unix.NFNLGRP_NFTABLES - 1)})
	if err != nil {
		return fmt.Errorf("listen for changes of nftables: %w", err)
	}
	k.events = events
	go func() {
		// The library's monitor would decode every message, and end when a large transaction overflows its socket.
		for err := error(nil); err == nil || errors.Is(err, unix.ENOBUFS); _, err = events.Receive() {
			sleep.Wake(k.changed)
		}
	}()
	return nil
}

func (k *kernel) stopListening() {
	if k.events != nil {
		k.events.Close()
		k.events = nil
	}
}

func removeTables() error {
	conn := connect()
	// A kernel without nftables fails here, and holds no tables.
	tables, _ := conn.ListTables()
	for _, t := range tables {
		if t.Name == host.PolicyFilter {
			conn.DelTable(t)
		}
	}
	if err := commit(conn); err != nil {
		return fmt.Errorf("remove the nftables table %s: %w", host.PolicyFilter, err)
	}
	return nil
}

// TryKernel says why this kernel cannot enforce policies, and why it cannot tie addresses to links, without which it still can.
// It changes nothing: the transaction that makes a sample table also deletes it.
func TryKernel() (filter, links error) {
	pods := []netip.Addr{netip.MustParseAddr("192.0.2.2"), netip.MustParseAddr("2001:db8::2")}
	sample := &Ruleset{
		Host: addressesOf(pods...), Subnets: Addresses{rangeOf(netip.PrefixFrom(pods[0], 24))},
		Links:   map[netip.Addr]string{pods[0]: "sample", pods[1]: "sample"},
		Ingress: Filter{Policies: []Policy{{Pods: addressesOf(pods...), Rules: probeRules}}},
	}
	try := func(t *table, needs string) error {
		conn := connect()
		_, err := conn.ListTables()
		if err == nil {
			err = t.fill(conn, nil)
		}
		if err == nil {
			conn.DelTable(t.Table)
			err = commit(conn)
		}
		if err != nil {
			return fmt.Errorf("the kernel lacks %s (%w)", needs, err)
		}
		return nil
	}
	const name = host.PolicyFilter + "-trial"
	return try(filterTable(name, sample), "nftables with the inet family and connection tracking: nf_tables, nft_ct"),
		try(linkTable(name, sample), "the bridge family of nftables: CONFIG_NF_TABLES_BRIDGE")
}
