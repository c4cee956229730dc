package teardown

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"github.com/sealer-seed/sealer/internal/sleep"
)

// ipvsLink holds the addresses of Services. kube-proxy makes it only in its ipvs mode.
const ipvsLink = "kube-ipvs0"

// policySet matches the ipsets of kube-router, which may run on when kube-proxy goes.
var policySet = regexp.MustCompile(`^KUBE-(SRC|DST)-`)

// virtualServer is a line of /proc/net/ip_vs.
type virtualServer struct {
	protocol string
	address  netip.AddrPort
}

var ipProtocols = map[string]uint16{"TCP": unix.IPPROTO_TCP, "UDP": unix.IPPROTO_UDP, "SCTP": unix.IPPROTO_SCTP}

// removeIPVS removes what kube-proxy leaves in its ipvs mode, where a virtual server would go on taking
// a NodePort's traffic. The chains must be gone, since they hold the ipsets. The link goes last, so that
// an interrupted run is resumed.
func removeIPVS(ctx context.Context) error {
	link, err := netlink.LinkByName(ipvsLink)
	if errors.As(err, new(netlink.LinkNotFoundError)) {
		return nil
	} else if err != nil {
		return err
	}
	addresses, err := netlink.AddrList(link, netlink.FAMILY_ALL)
	if err != nil {
		return fmt.Errorf("list the addresses of %s: %w", ipvsLink, err)
	}
	sets, err := netlink.IpsetListAll()
	if err != nil {
		return fmt.Errorf("list ipsets: %w", err)
	}
	table, err := os.ReadFile("/proc/net/ip_vs")
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	for _, server := range proxyServers(string(table), addresses, sets) {
		if err := server.remove(); err != nil {
			return fmt.Errorf("remove the IPVS virtual server %s %s: %w", server.protocol, server.address, err)
		}
	}
	for _, set := range sets {
		if strings.HasPrefix(set.SetName, "KUBE-") && !policySet.MatchString(set.SetName) {
			if err := destroySet(ctx, set.SetName); err != nil {
				return fmt.Errorf("remove the ipset %s: %w", set.SetName, err)
			}
		}
	}
	return netlink.LinkDel(link)
}

// proxyServers picks kube-proxy's from the kernel's table: those at a Service's address, and those on a NodePort.
// Others may be keepalived's, which kube-proxy spares when ipvs.excludeCIDRs names them.
func proxyServers(table string, services []netlink.Addr, sets []netlink.IPSetResult) (ours []virtualServer) {
	for line := range strings.Lines(table) {
		server, ok := parseServer(line)
		if !ok {
			continue
		}
		address, port, nodePorts := server.address.Addr(), server.address.Port(), "KUBE-NODE-PORT-"
		if address.Is6() {
			nodePorts = "KUBE-6-NODE-PORT-"
		}
		atService := slices.ContainsFunc(services, func(a netlink.Addr) bool { return a.IP.Equal(address.AsSlice()) })
		onNodePort := slices.ContainsFunc(sets, func(set netlink.IPSetResult) bool {
			return strings.HasPrefix(set.SetName, nodePorts+server.protocol) &&
				slices.ContainsFunc(set.Entries, func(e netlink.IPSetEntry) bool { return e.Port != nil && *e.Port == port })
		})
		if atService || onNodePort {
			ours = append(ours, server)
		}
	}
	return ours
}

// parseServer reads a line that has a hexadecimal IPv4 address, or an IPv6 address in brackets.
func parseServer(line string) (_ virtualServer, ok bool) {
	fields := strings.Fields(line)
	if len(fields) < 2 || ipProtocols[fields[0]] == 0 {
		return virtualServer{}, false
	}
	raw, err := hex.DecodeString(strings.NewReplacer("[", "", "]", "", ":", "").Replace(fields[1]))
	if err != nil || len(raw) < 2 {
		return virtualServer{}, false
	}
	address, ok := netip.AddrFromSlice(raw[:len(raw)-2])
	return virtualServer{fields[0], netip.AddrPortFrom(address, binary.BigEndian.Uint16(raw[len(raw)-2:]))}, ok
}

func (s virtualServer) remove() error {
	// From linux/ip_vs.h.
	const (
		version, commandDeleteService, attributeService             = 1, 3, 1
		serviceFamily, serviceProtocol, serviceAddress, servicePort = 1, 2, 3, 4
	)
	family, err := netlink.GenlFamilyGet("IPVS")
	if err != nil {
		return err
	}
	service := nl.NewRtAttr(attributeService|unix.NLA_F_NESTED, nil)
	addressFamily := uint16(unix.AF_INET)
	if s.address.Addr().Is6() {
		addressFamily = unix.AF_INET6
	}
	service.AddRtAttr(serviceFamily, nl.Uint16Attr(addressFamily))
	service.AddRtAttr(serviceProtocol, nl.Uint16Attr(ipProtocols[s.protocol]))
	// The field has room for an IPv6 address.
	service.AddRtAttr(serviceAddress, append(s.address.Addr().AsSlice(), make([]byte, 12)...)[:16])
	service.AddRtAttr(servicePort, binary.BigEndian.AppendUint16(nil, s.address.Port()))
	request := nl.NewNetlinkRequest(int(family.ID), unix.NLM_F_ACK)
	// Generic netlink's header: the command, the version, and two reserved bytes.
	request.AddRawData(append([]byte{commandDeleteService, version, 0, 0}, service.Serialize()...))
	_, err = request.Execute(unix.NETLINK_GENERIC, 0)
	return err
}

// destroySet waits while the set is in use, since nftables lets go of it some time after its rule is deleted.
func destroySet(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	for {
		err := netlink.IpsetDestroy(name)
		// A large set is listed in several parts, so it may be gone already.
		if errors.Is(err, unix.ENOENT) {
			return nil
		}
		if !errors.Is(err, nl.IPSetError(nl.IPSET_ERR_BUSY)) || !sleep.For(ctx, 100*time.Millisecond) {
			return err
		}
	}
}
