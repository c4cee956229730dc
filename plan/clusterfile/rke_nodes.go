package clusterfile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
)

var rkeRoles = []string{"controlplane", "etcd", "worker"}

// rkeNode is an item of nodes.
type rkeNode struct {
	*section
	address string
	roles   []string
	// login has the values of loginNames.
	login []value
}

var loginNames = []string{"user", "port", "pk", "cert"}

func (n rkeNode) has(role string) bool { return slices.Contains(n.roles, role) }

func (f *rkeFile) nodes(top *section) {
	r, at := f.r, top.take("nodes")
	items := r.items(at)
	if len(items) > maxHosts {
		r.fail(at, fmt.Sprintf("%d hosts are more than the limit of %d", len(items), maxHosts), "split the cluster")
		return
	}
	agent := r.flag(top.take("ssh_agent_auth"), false)
	key := top.take("ssh_key_path")
	if !key.given() {
		key.node = nodeOf(key, "~/.ssh/id_rsa")
	}
	if agent {
		f.in("ssh").set("agent", top.take("ssh_agent_auth"), true)
		top.leaveOut("ssh_agent_auth is on", doWithout, "ssh_key_path")
		key.node = nil
	}
	top.leaveOut("RKE gave it to no host", "give it to each node", "ssh_cert_path")
	f.bastion(top.sub("bastion_host"), key, agent)

	var nodes []rkeNode
	before := len(r.mistakes)
	for _, item := range items {
		if n := f.node(r.section(item), key, agent); n.has("controlplane") || n.has("worker") {
			nodes = append(nodes, n)
		}
	}
	if len(r.mistakes) > before {
		return
	}
	switch {
	case len(items) == 0:
		r.fail(at, "the file has no nodes, as when Rancher exported it", "add them, each with its address, user and role")
	case !slices.ContainsFunc(nodes, func(n rkeNode) bool { return n.has("controlplane") }):
		r.fail(at, "no node has the role controlplane", "give it to one, three or five")
	default:
		f.logins(nodes)
		f.schedule(nodes, at)
	}
}

func (f *rkeFile) node(given *section, defaultKey value, agent bool) rkeNode {
	r, at := f.r, given.take("address")
	n := rkeNode{section: given}
	if given.malformed {
		return n
	}
	address, ok := r.endpoint(at)
	for _, item := range given.items("role") {
		n.roles = append(n.roles, r.oneOf(item, rkeRoles...))
	}
	if len(n.roles) == 0 {
		r.fail(given.take("role"), "is missing", "list some of "+strings.Join(rkeRoles, ", "))
	}
	n.address = address.String()
	if port := given.take("port"); !port.blank() && r.text(port) != fmt.Sprint(defaultSSHPort) {
		// Behind NAT, only the port tells hosts apart.
		n.address = endpoint{address.host, f.integer(port)}.String()
	}
	switch pool := map[bool]string{true: "masters", false: "nodes"}[n.has("controlplane")]; {
	case !ok || (!n.has("controlplane") && !n.has("worker")):
		given.unknown = func(value, string) {}
		r.warn(
			given.value,
			"the host "+n.address+" is left out: it has only etcd, which runs on the masters here",
			"give it the role worker or controlplane to keep it",
		)
		return n
	case n.has("etcd") != n.has("controlplane"):
		r.warn(given.take("role"), "etcd runs on every master here, and on no other host", "check that the masters' disks suit it")
		fallthrough
	default:
		f.in(pool).add("ipList", at, n.address)
	}
	n.login = f.login(given, defaultKey, agent)
	f.describe(n)
	given.take("ssh_agent_auth") // RKE overwrites it with the cluster's
	given.leaveOutUnless("docker_socket", "/var/run/docker.sock", "pods run on containerd, with no Docker", doWithout)
	given.leaveOut("it names one of Rancher's machines", "hostname_override names the Node", "nodeName")
	return n
}

// describe carries over what a node says of its Node.
func (f *rkeFile) describe(n rkeNode) {
	r := f.r
	override := func() *draft { return f.overrides.of(n.address, n.value) }
	if at := n.take("hostname_override"); at.given() {
		override().set("nodeName", at, strings.ToLower(r.text(trimmed(at))))
	}
	// One that equals the address is RKE's default, and may then be a name.
	internal := trimmed(n.take("internal_address"))
	usual := r.text(internal) == r.text(trimmed(n.take("address"))) && !new(reader).internalAddress(internal).IsValid()
	if internal.given() && !usual && r.accepts(internal, func(aside *reader) { aside.internalAddress(internal) }) {
		override().setText("internalAddress", internal)
	}
	for _, e := range r.mapping(n.take("labels")).entries {
		override().in("labels").set(e.key, e.value, r.text(e.value))
	}
	for _, role := range n.roles {
		if f.selected[plan.RoleLabel+role] {
			override().in("labels").set(plan.RoleLabel+role, n.take("role"), "true")
		}
	}
	for _, item := range n.items("taints") {
		taint := r.section(item)
		taint.leaveOut("Kubernetes sets it", doWithout, "timeAdded")
		override().add("taints", item, strings.TrimSuffix(taint.text("key")+"="+taint.text("value"), "=")+":"+taint.text("effect"))
	}
}

// login gives the values of loginNames, of a node or the bastion.
func (f *rkeFile) login(given *section, defaultKey value, agent bool) []value {
	given.leaveOut("a Clusterfile holds no key", "save it in a file, and give the path as pk or cert under ssh", "ssh_key", "ssh_cert")
	login := []value{given.take("user"), given.take("port"), given.take("ssh_key_path"), given.take("ssh_cert_path")}
	if agent {
		given.leaveOut("ssh_agent_auth is on", doWithout, "ssh_key_path", "ssh_cert_path")
		return login[:2]
	}
	if !login[2].given() {
		login[2] = defaultKey
	}
	return login
}

func (f *rkeFile) bastion(given *section, defaultKey value, agent bool) {
	if !given.take("address").given() {
		given.leaveOutRest("there is no address", doWithout)
		return
	}
	bastion := f.in("ssh", "bastion")
	bastion.setText("address", trimmed(given.take("address")))
	if at := given.take("ssh_agent_auth"); f.r.flag(at, false) || agent {
		bastion.set("agent", at, true)
	}
	for i, at := range f.login(given, defaultKey, agent) {
		if !at.blank() {
			bastion.setText(loginNames[i], at)
		}
	}
	given.leaveOut("SSH uses no proxy here", doWithout, "ignore_proxy_env_vars")
}

// logins writes once what all hosts share. Ports are already in the addresses.
func (f *rkeFile) logins(nodes []rkeNode) {
	for i, first := range nodes[0].login {
		if loginNames[i] == "port" {
			continue
		}
		if lists.All(nodes, func(n rkeNode) bool { return f.r.text(n.login[i]) == f.r.text(first) }) {
			f.in("ssh").setText(loginNames[i], first)
			continue
		}
		for _, n := range nodes {
			f.overrides.of(n.address, n.value).in("ssh").setText(loginNames[i], n.login[i])
		}
	}
}

// schedule lets pods run on the masters that are workers too.
func (f *rkeFile) schedule(nodes []rkeNode, at value) {
	works := func(n rkeNode) bool { return n.has("worker") }
	masters := lists.Filter(nodes, func(n rkeNode) bool { return n.has("controlplane") })
	if !slices.ContainsFunc(nodes, works) {
		f.r.warn(at, "no host has the role worker, so the masters run pods", "add a worker, and write masters.schedulable: false")
		f.in("masters").set("schedulable", at, true)
		return
	}
	shared := slices.ContainsFunc(masters, works)
	f.in("masters").set("schedulable", at, shared)
	for _, n := range masters {
		const key, effect = plan.RoleLabel + "control-plane", "NoSchedule"
		tainted := slices.ContainsFunc(n.items("taints"), func(item value) bool {
			return f.r.mapping(item).text("key") == key && f.r.mapping(item).text("effect") == effect
		})
		if shared && !works(n) && !tainted {
			f.overrides.of(n.address, n.value).add("taints", n.take("role"), key+":"+effect)
		}
	}
}
