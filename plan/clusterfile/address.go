package clusterfile

import (
	"cmp"
	"encoding/binary"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/sealer-seed/sealer/plan"
)

const maxPort = 65535

var (
	// hostName allows underscores, which aliases in ~/.ssh/config often have.
	hostName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]{0,252}$`)
	// numeric is text that was meant as an IPv4 address or range, never as a name.
	numeric = regexp.MustCompile(`^[0-9][0-9.-]*$`)
)

// endpoint is a host with the port written after it, or zero.
type endpoint struct {
	host string
	port int
}

func (e endpoint) String() string {
	switch {
	case e.port == 0:
		return e.host
	case strings.Contains(e.host, ":"):
		return "[" + e.host + "]:" + strconv.Itoa(e.port)
	}
	return e.host + ":" + strconv.Itoa(e.port)
}

// endpoint reads a required address or name, with an optional port.
func (r *reader) endpoint(v value) (endpoint, bool) {
	e, ok := r.splitPort(v)
	if ok {
		e.host, ok = r.host(v, e.host)
	}
	return e, ok
}

func (r *reader) splitPort(v value) (endpoint, bool) {
	s := r.required(trimmed(v), "give an IP address or a host name")
	switch {
	case s == "":
		return endpoint{}, false
	case strings.Contains(s, "://"):
		r.fail(v, "is a URL", "write only the host, or host:port")
		return endpoint{}, false
	case strings.Contains(s, "@"):
		r.fail(v, "holds a login", "write only the host here, and the user under ssh")
		return endpoint{}, false
	}
	if ap, err := netip.ParseAddrPort(s); err == nil && ap.Port() != 0 {
		return endpoint{ap.Addr().String(), int(ap.Port())}, true
	}
	if strings.Count(s, ":") != 1 {
		return endpoint{host: s}, true
	}
	host, digits, _ := strings.Cut(s, ":")
	port, err := strconv.ParseUint(digits, 10, 16)
	if err != nil || port == 0 {
		r.fail(v, "what follows the colon is not a port", "write a number from 1 to 65535, and give each host an item of its own")
		return endpoint{}, false
	}
	return endpoint{host, int(port)}, true
}

// host returns a name as typed, or an IP address in its canonical form.
func (r *reader) host(at value, s string) (string, bool) {
	ip, err := netip.ParseAddr(s)
	ip = ip.Unmap()
	switch {
	case err == nil && (ip.IsUnspecified() || ip.IsMulticast() || ip.Zone() != "" || ip == netip.AddrFrom4([4]byte{255, 255, 255, 255})):
		r.fail(at, "is an unspecified, multicast, broadcast or zoned address", "give the address of one machine")
	case err == nil:
		return ip.String(), true
	case numeric.MatchString(s):
		r.fail(at, "is not an IP address", "write four numbers from 0 to 255, with no leading zeros")
	case !hostName.MatchString(s) || strings.Contains(s, ".."):
		r.fail(at, "is not an IP address or a host name", "write one host, with no spaces, commas, /mask or leading dash")
	default:
		return s, true
	}
	return "", false
}

// span is one item of an ipList: first, and for a range the addresses after it.
type span struct {
	at    value
	first endpoint
	size  int64
}

func (r *reader) span(v value) (span, bool) {
	e, ok := r.splitPort(v)
	if !ok {
		return span{}, false
	}
	from, to, dashed := strings.Cut(e.host, "-")
	if !dashed || !strings.Contains(from, ".") || !numeric.MatchString(e.host) {
		e.host, ok = r.host(v, e.host)
		return span{v, e, 1}, ok
	}
	first, firstErr := netip.ParseAddr(from)
	last, lastErr := netip.ParseAddr(to)
	if firstErr != nil || lastErr != nil {
		r.fail(v, "is not a range of IPv4 addresses", "write both ends in full, as in 192.0.2.1-192.0.2.9")
		return span{}, false
	}
	if last.Less(first) {
		r.fail(v, "the range ends before it starts", "put the lower address first")
		return span{}, false
	}
	for _, end := range []string{from, to} {
		if _, ok := r.host(v, end); !ok {
			return span{}, false
		}
	}
	number := func(ip netip.Addr) int64 { return int64(binary.BigEndian.Uint32(ip.AsSlice())) }
	return span{v, endpoint{from, e.port}, number(last) - number(first) + 1}, true
}

// endpoints expands the span, whose size the caller has checked.
func (s span) endpoints() []endpoint {
	all := []endpoint{s.first}
	ip, _ := netip.ParseAddr(s.first.host) // a name has size 1
	for range s.size - 1 {
		ip = ip.Next()
		all = append(all, endpoint{ip.String(), s.first.port})
	}
	return all
}

// certificateName returns an IP address or DNS name as a certificate holds it, or "".
func certificateName(s string) string {
	if ip, err := netip.ParseAddr(s); err == nil && ip.Zone() == "" {
		return ip.Unmap().String()
	}
	s = strings.ToLower(s)
	name := strings.TrimPrefix(s, "*.")
	tooLong := func(label string) bool { return len(label) > content.DNS1123LabelMaxLength }
	if numeric.MatchString(name) || len(s) > content.DNS1123SubdomainMaxLength ||
		len(content.IsDNS1123Subdomain(name)) > 0 || slices.ContainsFunc(strings.Split(name, "."), tooLong) {
		return ""
	}
	return s
}

func (r *reader) certSANs(v value) []string {
	const remedy = "write one IP address, DNS name or '*.wildcard' in each item, with no scheme or port"
	var names []string
	seen := map[string]bool{}
	for _, item := range r.list(v) {
		text := r.required(trimmed(item), remedy)
		name := certificateName(text)
		if text != "" && name == "" {
			r.fail(item, "is not a name that a certificate can hold", remedy)
		}
		if name != "" && !seen[name] {
			seen[name] = true
			names = append(names, name)
		}
	}
	return names
}

func (r *reader) controlPlaneEndpoint(v value) string {
	if !v.given() {
		return ""
	}
	e, ok := r.endpoint(v)
	if !ok {
		return ""
	}
	name := certificateName(e.host)
	if name == "" {
		r.fail(v, "is not a name that a certificate can hold", "write the balancer's IP address or DNS name")
		return ""
	}
	return endpoint{name, cmp.Or(e.port, plan.APIServerPort)}.String()
}
