package host

import (
	"strconv"
	"strings"
)

// IPv6Remedy goes with WhyNoIPv6.
const IPv6Remedy = "turn IPv6 on, now and for the next boot; the host needs no IPv6 address"

// WhyNoIPv6 says what keeps new links, such as the pod network's, from carrying IPv6. It is empty if nothing does.
func (r Root) WhyNoIPv6() string {
	if !r.Exists("/proc/sys/net/ipv6") {
		return "the kernel has no IPv6, as with ipv6.disable=1 on its command line"
	}
	for _, name := range []string{"net.ipv6.conf.all.disable_ipv6", "net.ipv6.conf.default.disable_ipv6"} {
		if r.Sysctl(name) == "1" {
			return "IPv6 is disabled by the sysctl " + name
		}
	}
	return ""
}

// AdvertisedLinks names, once for each route, the links on which the kernel itself has learnt routes from router advertisements.
// Routes that systemd-networkd or NetworkManager has learnt are not among them, and forwarding leaves those alone.
func (r Root) AdvertisedLinks() (links []string) {
	// A line ends with the route's flags and its link. The flag is RTF_ADDRCONF, of linux/ipv6_route.h.
	const columns, learnt = 10, 0x40000
	table, _ := r.ReadFile("/proc/net/ipv6_route") // a kernel without it has no routes
	for line := range strings.Lines(string(table)) {
		fields := strings.Fields(line)
		if len(fields) != columns {
			continue
		}
		if flags, _ := strconv.ParseUint(fields[columns-2], 16, 32); flags&learnt != 0 {
			links = append(links, fields[columns-1])
		}
	}
	return links
}
