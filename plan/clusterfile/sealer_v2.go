package clusterfile

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/sealer-seed/sealer/plan"
)

const (
	// sealerDataRoot is what sealer saves when none was given.
	sealerDataRoot = "/var/lib/sealer/data"
)

// fromV2 moves the fields of sealer's second dialect to ours. It reports false if that leaves the hosts in doubt.
func (s *sealerSpec) fromV2(labelled bool) (hostsKnown bool) {
	r := s.r
	s.settingsFromEnv()
	s.launch = plan.Launch{
		Commands: r.commands(s.remove("cmd")),
		Args:     r.variables(s.remove("cmd_args")),
		Apps:     r.appNames(s.remove("appNames")),
	}
	if at := r.section(s.remove("containerRuntime")).take("type"); r.oneOf(at, "containerd", "docker") == "docker" {
		r.warn(at, "has no effect: pods run on containerd", "remove it")
	}
	s.registry(r.section(s.remove("registry")))
	if root := s.get("dataRoot"); root.given() && root.node.Value == sealerDataRoot {
		s.remove("dataRoot")
	}

	hosts := s.remove("hosts")
	switch pooled := !s.get("masters").empty() || !s.get("nodes").empty(); {
	case hosts.empty() && (pooled || (!labelled && hosts.node == nil)):
		return true
	case pooled:
		r.fail(hosts, "is given beside spec.masters or spec.nodes", "list the hosts in one of the two ways")
		return false
	}
	before, listed := len(r.mistakes), int64(0)
	for _, item := range r.items(hosts) {
		listed += s.hostGroup(item, maxHosts-listed)
		if listed > maxHosts {
			r.fail(item, fmt.Sprintf("passes the limit of %d hosts", maxHosts), "check both ends of each range")
			return false
		}
	}
	if len(r.mistakes) == before && s.in("masters").get("ipList").empty() {
		r.fail(hosts, "the cluster has no master", "list hosts as {ips: [192.0.2.11], roles: [master]}")
	}
	return len(r.mistakes) == before
}

// hostGroup returns the number of the group's hosts, and reads no more of them than there is room for.
func (s *sealerSpec) hostGroup(v value, room int64) (size int64) {
	r := s.r
	m := r.fields(v, "ips", "roles", "ssh", "env", "labels", "taints")
	if m.malformed {
		return 0
	}
	pool, roles := s.roles(m.get("roles"))
	taints := slices.DeleteFunc(r.items(m.get("taints")), func(t value) bool { return s.removesTaint(t, r.text(t)) })
	if m.get("ips").empty() {
		r.warn(m.get("ips"), "is empty, so the group has no effect", "list its addresses, or remove the group")
	}
	shared := expansion{aliased: r.aliased}
	for _, name := range []string{"roles", "ssh", "labels", "taints", "env"} {
		if at := m.get(name); at.given() {
			shared.add(at.node, 0)
		}
	}
	for _, item := range r.items(m.get("ips")) {
		addresses, ok := r.span(item)
		size += addresses.size
		if !ok || size > room || !s.mayRepeat(item, addresses.size, shared.values) {
			continue
		}
		s.in(pool).add("ipList", item, item)
		for _, address := range addresses.endpoints() {
			override := func() *draft { return s.overrides.of(address.String(), item) }
			for _, name := range []string{"ssh", "labels", "env"} {
				if at := m.get(name); !at.empty() {
					override().set(name, at, at)
				}
			}
			for _, role := range roles {
				override().in("labels").set(plan.RoleLabel+r.text(role), role, "")
			}
			for _, taint := range taints {
				override().add("taints", taint, taint)
			}
		}
	}
	return size
}

// roles gives the pool of a group, and the roles that become labels.
func (s *sealerSpec) roles(v value) (pool string, custom []value) {
	has := map[plan.Role]bool{}
	for _, item := range s.r.items(v) {
		switch role := plan.Role(strings.ToLower(s.r.text(item))); role {
		case plan.Master, plan.Worker:
			has[role] = true
		case "":
		default:
			if meant := closest(string(role), []string{string(plan.Master)}); meant != "" {
				s.r.fail(item, "is close to a role, and would only become a label", "did you mean "+meant+"?")
			}
			custom = append(custom, item)
		}
	}
	switch {
	case has[plan.Master] && has[plan.Worker]:
		s.in("masters").set("schedulable", v, true)
	case len(has) == 0:
		s.r.warn(v, "holds neither master nor node, so these hosts are nodes", "add one of the two")
	}
	if has[plan.Master] {
		return "masters", custom
	}
	return "nodes", custom
}

// removesTaint reads sealer's form for that. A new Node has only one taint to remove, that of the masters.
func (s *sealerSpec) removesTaint(at value, taint string) bool {
	key, _, _ := strings.Cut(strings.NewReplacer("=", ":").Replace(strings.TrimSuffix(taint, "-")), ":")
	switch {
	case !strings.HasSuffix(taint, "-"):
		return false
	case key == plan.RoleLabel+"master" || key == plan.RoleLabel+"control-plane":
		s.in("masters").set("schedulable", at, true)
	default:
		s.r.warn(at, "has no effect: a taint goes when it leaves the file", "remove it")
	}
	return true
}

// settingsFromEnv takes from the cluster's variables those that sealer itself reads.
func (s *sealerSpec) settingsFromEnv() {
	for _, item := range s.r.items(s.remove("env")) {
		if item.is(yaml.MappingNode) {
			name, _, _ := s.r.variable(item)
			put(&s.env, name, "{{ ."+name+" }}")
			put(&s.secrets, name, true)
			s.add("env", item, item)
			continue
		}
		name, text, _ := strings.Cut(s.r.scalar(item), "=")
		put(&s.env, strings.TrimSpace(name), text)
		delete(s.secrets, strings.TrimSpace(name))
		switch name {
		case "SvcCIDR", "PodCIDR":
			s.setRange(strings.ToLower(name[:1])+name[1:], item, text)
		case "CertSANs":
			for _, san := range commaList(text) {
				s.add("certSANS", item, san)
			}
		default:
			s.add("env", item, item)
		}
	}
}

func commaList(text string) []string {
	return strings.FieldsFunc(text, func(c rune) bool { return c == ',' || c == ' ' })
}

func (s *sealerSpec) registry(registry *section) {
	if at := registry.take("localRegistry"); !at.empty() {
		s.r.warn(at, "has no effect: each host serves the cluster image's containers to itself", "remove it")
	}
	external := registry.sub("externalRegistry")
	if external.empty() {
		return
	}
	host := s.r.required(external.take("domain"), "give the registry's name")
	if port := external.take("port"); !port.blank() {
		host += ":" + s.r.text(port)
	}
	entry := s.addMapping("registries", place(external.value))
	entry.set("host", external.take("domain"), host)
	for _, name := range []string{"username", "password"} {
		if at := external.take(name); at.given() {
			entry.set(name, at, at)
		}
	}
}
