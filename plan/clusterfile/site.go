package clusterfile

import (
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/sealer-seed/sealer/plan"
)

// maxUpstreams is CoreDNS's limit.
const maxUpstreams = 15

var (
	registryHost  = regexp.MustCompile(`^[a-z0-9]([a-z0-9.-]*[a-z0-9])?(:[0-9]{1,5})?$`)
	registryPath  = regexp.MustCompile(`^([a-z0-9][a-z0-9._-]*(/|$))*$`)
	noProxyEntry  = regexp.MustCompile(`^[A-Za-z0-9*._:/\[\]-]+$`)
	cloudMetadata = netip.MustParseAddr("169.254.169.254")
)

func isDNSName(name string) bool { return len(content.IsDNS1123Subdomain(strings.ToLower(name))) == 0 }

func (r *reader) dns(v value, n network) (dns plan.DNS) {
	m := r.fields(v, "domain", "upstreams", "nodeLocal")
	domain := strings.ToLower(strings.TrimSuffix(m.text("domain"), "."))
	if domain != "" && domain != plan.DefaultDomain && r.check(m.get("domain"), isDNSName(domain), "write a DNS name such as cluster.local") {
		dns.Domain = domain
	}
	dns.Upstreams = r.each(
		m.get("upstreams"),
		"write the IP address of a name server that pods can reach, with an optional :port",
		func(text string) bool {
			ip, err := netip.ParseAddr(text)
			if withPort, portErr := netip.ParseAddrPort(text); portErr == nil {
				ip, err = withPort.Addr(), nil
			}
			return err == nil && !ip.IsLoopback() && !ip.IsUnspecified() && ip.Zone() == "" && (!n.SvcCIDR.IsValid() || ip != n.DNSAddress())
		},
	)
	r.check(m.get("upstreams"), len(dns.Upstreams) <= maxUpstreams, "list at most 15 name servers")

	at := r.fields(m.get("nodeLocal"), "ipAddress").get("ipAddress")
	if text := r.text(trimmed(at)); text != "" {
		ip, _ := netip.ParseAddr(text)
		if r.check(
			at,
			ip.Is4() && (ip.IsLinkLocalUnicast() || ip.IsPrivate()) && ip != cloudMetadata,
			"write an unused link-local address, such as 169.254.20.10",
		) &&
			r.checkOutside(n, at, ip) {
			dns.NodeLocal = ip
			r.needs(at, nodeLocalSince)
		}
	}
	return dns
}

func (r *reader) hostAliases(v value) (aliases []plan.HostAlias) {
	for m := range r.listOf(v, "ip", "hostnames") {
		text := r.required(trimmed(m.get("ip")), "give the address")
		ip, err := netip.ParseAddr(text)
		r.check(m.get("ip"), text == "" || (err == nil && ip.Zone() == ""), "write an IP address")
		if m.get("hostnames").empty() {
			r.fail(m.get("hostnames"), "is missing", "list the address's names")
		}
		aliases = append(aliases, plan.HostAlias{IP: ip, Hostnames: r.each(m.get("hostnames"), "write a DNS name", isDNSName)})
	}
	return aliases
}

func (r *reader) proxy(v value) plan.Proxy {
	m := r.fields(v, "httpProxy", "httpsProxy", "noProxy")
	address := func(v value) string {
		text := r.text(v)
		u, err := url.Parse(text)
		r.warnOfHiddenPassword(v, text)
		r.check(v, text == "" || (err == nil && u.Host != "" && slices.Contains([]string{"http", "https", "socks5"}, u.Scheme)),
			"write http://[user:password@]host:port, with punctuation in the password percent-encoded")
		return text
	}
	p := plan.Proxy{HTTP: address(m.get("httpProxy")), HTTPS: address(m.get("httpsProxy"))}
	p.NoProxy = r.each(m.get("noProxy"), "write one name, .domain, address or range in each item", noProxyEntry.MatchString)
	if len(p.NoProxy) > 0 && p.HTTP == "" && p.HTTPS == "" {
		r.warn(m.get("noProxy"), "has no effect without httpProxy or httpsProxy", "remove it")
	}
	return p
}

func (r *reader) registries(v value) (registries []plan.Registry, passwords []Secret) {
	const form = "write host[:port] in lower case"
	// containerd has one way to each host, whatever the path.
	type access struct {
		plainHTTP        bool
		caFile, username string
		password         Secret
	}
	listed, ways := map[string]bool{}, map[string]access{}
	for m := range r.listOf(v, "host", "mirrorFor", "caFile", "username", "password") {
		at := m.get("host")
		registry := plan.Registry{CAFile: m.text("caFile"), Username: m.text("username")}
		text := r.required(trimmed(at), form)
		address, plain := strings.CutPrefix(strings.TrimPrefix(strings.TrimSuffix(text, "/"), "https://"), "http://")
		registry.Host, registry.Path, _ = strings.Cut(address, "/")
		registry.PlainHTTP = plain
		registry.MirrorFor = r.each(m.get("mirrorFor"), form+", with no path", registryHost.MatchString)
		password := r.secret(m.get("password"))
		way := access{plain, registry.CAFile, registry.Username, password}
		valid := registryHost.MatchString(registry.Host) && registryPath.MatchString(registry.Path)
		if text != "" && r.check(at, valid, form+", and for a mirror any /path; http:// before it allows plain HTTP") {
			switch other, shared := ways[registry.Host]; {
			case listed[address]:
				r.fail(at, "is listed twice", "merge the two")
			case registry.Path != "" && m.get("mirrorFor").empty():
				r.fail(at, "has a path, which only a mirror can have", "remove the path, or add mirrorFor")
			case shared && other != way:
				r.fail(m.value, "differs from an earlier item of that host in its scheme, CA or login", "give both the same")
			case password.IsZero() != (registry.Username == ""):
				r.fail(m.value, "has only one of username and password", "give both, or neither")
			case registry.PlainHTTP && registry.CAFile != "":
				r.fail(m.get("caFile"), "has no effect with plain HTTP", "remove it, or the http://")
			}
		}
		listed[address], ways[registry.Host] = true, way
		registries, passwords = append(registries, registry), append(passwords, password)
	}
	return registries, passwords
}
