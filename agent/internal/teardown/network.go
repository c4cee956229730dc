package teardown

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/google/nftables"
	"github.com/vishvananda/netlink"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/agent/nodeservices"
	"github.com/sealer-seed/sealer/internal/command"
	"github.com/sealer-seed/sealer/plan"
)

func removeNetwork(ctx context.Context, entries journal.Entries) error {
	var links []string
	// The overlay is up before containerd is given its configuration.
	services, _ := nodeservices.Load(plan.NodeServices)
	if services.PodNetwork != nil ||
		(entries.Runtime != nil && entries.Owned[filepath.Join(entries.Runtime.CNIConfDir, host.CNIConfigName)] != "") {
		links = append(links, host.OverlayLink, host.PodBridge)
	}
	var errs []error
	for _, name := range links {
		if link, err := netlink.LinkByName(name); err == nil {
			errs = append(errs, netlink.LinkDel(link))
		}
	}
	// A foreign containerd has removed its pods' namespaces itself, and may have others.
	if entries.Runtime != nil && !entries.Runtime.Foreign {
		const podNamespaces = "/run/netns/cni-"
		errs = append(errs, unmountAll(podNamespaces))
		namespaces, _ := filepath.Glob(podNamespaces + "*")
		for _, path := range namespaces {
			errs = append(errs, os.Remove(path))
		}
	}
	return errors.Join(append(errs, removeChains(ctx, ourChain), removeTables(ourTable), removeIPVS(ctx))...)
}

// RemoveProxyRules removes what kube-proxy has written in any of its modes, and leaves the rest of the network as it is.
func RemoveProxyRules(ctx context.Context) error {
	return errors.Join(removeChains(ctx, proxyChain), removeTables(proxyTable), removeIPVS(ctx))
}

func removeChains(ctx context.Context, chains *regexp.Regexp) (err error) {
	for _, tool := range []string{"iptables", "ip6tables", "iptables-legacy", "ip6tables-legacy", "iptables-nft", "ip6tables-nft"} {
		err = errors.Join(err, removeChainsWith(ctx, tool, chains))
	}
	return err
}

func removeChainsWith(ctx context.Context, tool string, chains *regexp.Regexp) error {
	if _, err := exec.LookPath(tool + "-save"); err != nil {
		return nil //nolint:nilerr // without the tool, no rule was written with it
	}
	// A backend that the kernel lacks fails here, and holds no rules.
	saved, _ := command.Run(ctx, tool+"-save")
	undo := undoRules(saved, chains)
	if undo == "" {
		return nil
	}
	_, err := command.Feed(ctx, undo, tool+"-restore", "--noflush", "--wait")
	return err
}

// ourChain matches the chains of the kubelet, kube-proxy, flannel and the portmap plugin.
var ourChain = regexp.MustCompile(`^(KUBE-|FLANNEL-|CNI-HOSTPORT-|CNI-DN-)`)

// proxyChain matches only kube-proxy's. The kubelet and kube-router have others that start with KUBE-.
var proxyChain = regexp.MustCompile(`^KUBE-((SVC|SVL|SEP|EXT|XLB|FW|PROXY|IPVS)-.+|` +
	`SERVICES|EXTERNAL-SERVICES|NODEPORTS|NODE-PORT|LOAD-BALANCER|SOURCE-RANGES-FIREWALL|FORWARD|POSTROUTING|MARK-MASQ)$`)

// undoRules turns a dump of iptables into the input that removes these chains and the jumps to them.
func undoRules(saved string, chains *regexp.Regexp) string {
	var undo, flush, unlink, drop strings.Builder
	table := ""
	for line := range strings.Lines(saved) {
		fields := strings.Fields(line)
		if len(fields) == 0 {
			continue
		}
		switch {
		case strings.HasPrefix(line, "*"):
			table = line
		case strings.HasPrefix(line, ":") && chains.MatchString(fields[0][1:]):
			fmt.Fprintf(&flush, "-F %s\n", fields[0][1:])
			fmt.Fprintf(&drop, "-X %s\n", fields[0][1:])
		case fields[0] == "-A" && len(fields) > 3 && !chains.MatchString(fields[1]):
			if verb := fields[len(fields)-2]; (verb == "-j" || verb == "-g") && chains.MatchString(fields[len(fields)-1]) {
				unlink.WriteString("-D" + strings.TrimPrefix(line, "-A"))
			}
		case fields[0] == "COMMIT" && drop.Len() > 0:
			undo.WriteString(table + unlink.String() + flush.String() + drop.String() + "COMMIT\n")
			flush.Reset()
			unlink.Reset()
			drop.Reset()
		}
	}
	return undo.String()
}

// proxyTable is true of what kube-proxy writes in its nftables mode.
func proxyTable(table *nftables.Table) bool { return table.Name == "kube-proxy" }

// ourTable is true of the node services' tables too.
func ourTable(table *nftables.Table) bool {
	ofOneFamily := table.Family == nftables.TableFamilyIPv4 || table.Family == nftables.TableFamilyIPv6
	overlayFilter := table.Name == host.OverlayFilter && ofOneFamily
	return proxyTable(table) || overlayFilter || table.Name == host.PolicyFilter || table.Name == nodeservices.VIPTable
}

func removeTables(matches func(*nftables.Table) bool) error {
	conn := &nftables.Conn{}
	// A kernel without nftables fails here, and holds no tables.
	tables, _ := conn.ListTables()
	for _, table := range tables {
		if matches(table) {
			conn.DelTable(table)
		}
	}
	return conn.Flush()
}

// releaseDNSAddress takes away what the node services gave the DNS cache.
func releaseDNSAddress() error {
	addresses, _ := netlink.AddrList(nil, netlink.FAMILY_V4) // with no list, there is none to remove
	for _, address := range addresses {
		if address.Label == nodeservices.DNSAddressLabel {
			if err := netlink.AddrDel(nil, &address); err != nil {
				return fmt.Errorf("remove the address %s: %w", address.IP, err)
			}
		}
	}
	return nil
}
