package clusterfile

import (
	"cmp"
	"fmt"
	"net/netip"
	"strings"

	"github.com/sealer-seed/sealer/plan"
)

const defaultSSHPort = 22

// hostList is every host of the cluster, listed or to be made, masters first.
type hostList struct {
	members []*member
	// made means that the provider makes the hosts, and Address is a host's name.
	made bool
	// partial means that a mistake, already reported, hides some hosts.
	partial bool
}

// member is a host with the places in the file that describe it.
type member struct {
	Host
	// listedPort is the port written in ipList, or zero.
	listedPort int
	at         value
	// override has no node unless the host has one.
	override mapping
}

// login is what makes two listed hosts the same.
func (m *member) login() endpoint {
	return endpoint{foldHost(m.Address), cmp.Or(m.SSH.Port, defaultSSHPort)}
}

func foldHost(host string) string { return strings.ToLower(strings.TrimSuffix(host, ".")) }

func (r *reader) hostList(f *File, pools ...declaredPool) *hostList {
	hosts := &hostList{made: f.Provider == Container || f.Provider == AliCloud}
	hosts.partial = hosts.made && f.Name == ""
	for _, p := range pools {
		hosts.partial = hosts.partial || p.partial
		for _, s := range p.spans {
			for _, e := range s.endpoints() {
				host := Host{Address: e.host, Role: p.role, SSH: f.SSH.overlay(SSH{Port: e.port})}
				hosts.members = append(hosts.members, &member{Host: host, listedPort: e.port, at: s.at})
			}
		}
		for n := 1; hosts.made && n <= p.Count; n++ {
			host := Host{Address: plan.InstanceName{Role: p.role, Number: n}.In(f.Name), Role: p.role}
			hosts.members = append(hosts.members, &member{Host: host, at: p.sizeAt})
		}
	}
	for _, p := range f.Pools {
		for n := 1; n <= p.Count; n++ {
			name := plan.InstanceName{Role: plan.Worker, Pool: p.Name, Number: n}
			hosts.members = append(hosts.members, &member{Host: Host{Address: name.In(f.Name), Role: plan.Worker, Pool: p.Name}})
		}
	}
	r.dropRepeats(hosts)
	return hosts
}

func (h *hostList) byAddress() map[string][]*member {
	byHost := map[string][]*member{}
	for _, m := range h.members {
		byHost[foldHost(m.Address)] = append(byHost[foldHost(m.Address)], m)
	}
	return byHost
}

// dropRepeats refuses hosts that are listed twice, once for each item of ipList.
func (r *reader) dropRepeats(hosts *hostList) {
	first := map[endpoint]*member{}
	reported := map[value]bool{}
	var kept []*member
	for _, m := range hosts.members {
		earlier, repeated := first[m.login()]
		if !repeated {
			first[m.login()] = m
			kept = append(kept, m)
		} else if !reported[m.at] {
			reported[m.at] = true
			host := "the host"
			if _, err := netip.ParseAddr(m.Address); err == nil {
				host = m.Address
			}
			r.fail(m.at, fmt.Sprintf("%s is listed twice, first at line %d (%s)", host, earlier.at.line, earlier.at.path),
				"list each host once; to run pods on masters, set spec.masters.schedulable: true")
		}
	}
	hosts.members = kept
}

func (r *reader) checkAddresses(hosts *hostList, n network) {
	reported := map[value]bool{}
	internalLine := map[netip.Addr]int{}
	for _, m := range hosts.members {
		if ip, err := netip.ParseAddr(m.Address); err == nil && !reported[m.at] {
			reported[m.at] = !r.checkOutside(n, m.at, ip)
		}
		ip, at := m.InternalAddress, m.override.get("internalAddress")
		if !ip.IsValid() {
			continue
		}
		r.checkOutside(n, at, ip)
		if n.node.IsValid() && !n.node.Contains(ip) {
			r.fail(at, fmt.Sprintf("%s is outside %s", ip, n.node.describe()), "correct one of the two")
		}
		if line, taken := internalLine[ip]; taken {
			r.fail(at, fmt.Sprintf("%s is also given to the host at line %d", ip, line), "give each host its own address")
		}
		internalLine[ip] = at.line
	}
}

func (r *reader) checkNodeNames(hosts *hostList) {
	owner := map[string]string{}
	for _, m := range hosts.members {
		if hosts.made && m.NodeName == "" {
			owner[m.Address] = "another of the provider's hosts"
		}
	}
	for _, m := range hosts.members {
		if m.NodeName == "" {
			continue
		}
		at := m.override.get("nodeName")
		if other, taken := owner[m.NodeName]; taken {
			r.fail(at, "is also the name of "+other, "give each host its own name")
		}
		owner[m.NodeName] = fmt.Sprintf("the host at line %d", at.line)
	}
}

// split returns the listed hosts, or the overrides of those to be made.
func (h *hostList) split() (listed []Host, overrides map[string]Host) {
	overrides = map[string]Host{}
	for _, m := range h.members {
		if !h.made {
			listed = append(listed, m.Host)
		} else if m.override.given() || m.Pool != "" {
			overrides[m.Address] = m.Host
		}
	}
	return listed, overrides
}
