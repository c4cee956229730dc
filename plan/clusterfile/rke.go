package clusterfile

import (
	"cmp"
	"fmt"
	"net/netip"
	"path"
	"strings"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/internal/kubeadm"
)

// rancherWrapper holds RKE's settings in what Rancher exports.
const rancherWrapper = "rancher_kubernetes_engine_config"

const doWithout = "check that you can do without it"

// rkeFile is the conversion of one cluster.yml.
type rkeFile struct {
	*conversion
	overrides hostOverrides
	// selected holds the labels by which addons choose their hosts.
	selected map[string]bool
	// mounts has, by component, the paths that its pod gets beyond kubeadm's.
	mounts map[string]map[string]bool
}

func (c *conversion) rke(top *section) {
	if top.take(rancherWrapper).given() {
		top.leaveOutRest("they are Rancher's own", doWithout)
		top = top.sub(rancherWrapper)
	}
	if cmp.Or(c.Provider, BareMetal) != BareMetal {
		c.r.fail(value{path: "--provider"}, "an RKE file lists its hosts, which makes it BAREMETAL", "leave the flag out")
	}
	f := &rkeFile{conversion: c, overrides: hostOverrides{spec: c.draft}, selected: map[string]bool{}, mounts: map[string]map[string]bool{}}
	for component := range plan.KubeadmMounts {
		f.mounts[component] = map[string]bool{}
	}
	f.name(top.take("cluster_name"), "local")
	images := top.sub("system_images")
	version, hyperkube := top.take("kubernetes_version"), images.take("kubernetes")
	if hyperkube.given() {
		top.leaveOut("system_images.kubernetes outranks it", doWithout, "kubernetes_version")
		version = hyperkube
	}
	f.image(version)
	f.set("provider", top.value, string(BareMetal))
	// These fix the order of the output.
	for _, name := range []string{"ssh", "masters", "nodes", "network"} {
		f.in(name)
	}
	f.network(top.sub("network"))
	f.services(top.sub("services"))
	f.systemImages(images)
	f.access(top)
	f.registries(top.take("private_registries"))
	f.addons(top)
	f.upgrade(top.sub("upgrade_strategy"))
	f.nodes(top)
	f.widenPods(len(top.items("nodes")))
	f.dataRoot(trimmed(top.take("prefix_path")))

	top.leaveOut("pods run on containerd, with no Docker", doWithout, "ignore_docker_version", "enable_cri_dockerd")
	top.leaveOut("hosts run Linux", doWithout, "win_prefix_path")
	top.leaveOut("an addon has five minutes to come up", doWithout, "addon_job_timeout")
	top.leaveOut("restoring is a command", "use `sealer-seed restore`, with a backup that sealer-seed took", "restore")
	top.leaveOut("the key that encrypts Secrets is not rotated", doWithout, "rotate_encryption_key")
	if at := top.take("rotate_certificates"); at.given() {
		f.r.warn(at, "is left out: the agents renew certificates before they end", "`sealer-seed certs --renew` does so at once")
	}
	if at := top.take("cloud_provider"); !at.blank() && !strings.EqualFold(f.r.mapping(at).text("name"), "none") {
		f.r.warn(
			at,
			"is left out: Kubernetes no longer has cloud providers inside it",
			"list the cloud's own controller under manifests or charts",
		)
	}
}

// widenPods replaces a range that served only with shares smaller than ours.
func (f *rkeFile) widenPods(hosts int) {
	at := f.in("network").get("podCIDR")
	ranges := commaList(at.node.Value)
	for i, item := range ranges {
		prefix, err := netip.ParsePrefix(item)
		share, wider := hostPodBits, rkePodCIDR
		if prefix.Addr().Is6() {
			share = kubeadm.NarrowestHostBitsV6
			wider = netip.PrefixFrom(prefix.Addr(), share-kubeadm.MostShareBits).Masked().String()
		}
		if err == nil && prefix.Bits() > podBitsFor(hosts, share) {
			f.r.warn(at, fmt.Sprintf("is too small to give a /%d to each host, and becomes %s", share, wider), "check network.podCIDR")
			ranges[i] = wider
			f.in("network").set("podCIDR", at, strings.Join(ranges, ","))
		}
	}
}

// dataRoot cleans the path, as RKE did by joining it.
func (f *rkeFile) dataRoot(at value) {
	dir := path.Clean(cmp.Or(f.r.text(at), "/"))
	at.node = nodeOf(at, dir)
	if dir != "/" && f.r.accepts(at, func(aside *reader) { aside.dataRoot(at) }) {
		f.set("dataRoot", at, dir)
	}
}

func (f *rkeFile) network(network *section) {
	r, at := f.r, network.take("plugin")
	switch plugin := r.oneOf(at, "canal", "flannel", "calico", "weave", "aci", "none"); plugin {
	case "none":
		f.in("network").set("plugin", at, plugin)
	case "canal":
		f.in("network").set("plugin", at, "flannel")
	case "flannel":
		f.in("network").set("plugin", at, plugin)
		r.warn(at, "NetworkPolicy is enforced here, where RKE's flannel ignored it", "to ignore it still, write network.policy: false")
	default:
		f.in("network").set("plugin", at, "flannel")
		r.warn(
			at,
			"the pod network here is flannel, which enforces NetworkPolicy, but none of "+plugin+"'s own kinds of policy",
			ownNetworkRemedy,
		)
	}
	if mtu := network.take("mtu"); !mtu.blank() && r.text(at) != "none" {
		f.in("network").set("mtu", mtu, f.integer(mtu))
	} else {
		network.leaveOut("there is no pod network to give it to", doWithout, "mtu")
	}
	options := network.sub("options")
	options.leaveOutUnless("flannel_backend_type", "vxlan", "flannel uses VXLAN here", ownNetworkRemedy)
	options.leaveOut("interfaces are not chosen by name", interfaceRemedy, "canal_iface", "flannel_iface")
	options.leaveOutRest("the pod network has no such options", ownNetworkRemedy)
	network.leaveOut("interfaces are not chosen by name", interfaceRemedy, "canal_network_provider", "flannel_network_provider")
	network.leaveOut(
		"that plugin is not installed",
		ownNetworkRemedy,
		"calico_network_provider",
		"weave_network_provider",
		"aci_network_provider",
	)
	network.leaveOut("the pod network runs on every host, and not in pods", doWithout, "node_selector", "tolerations", "update_strategy")
}

// integer leaves the range to be checked where the Clusterfile is read.
func (f *rkeFile) integer(at value) int {
	const far = 1 << 30
	return f.r.number(at, -far, far, 0)
}

func (f *rkeFile) systemImages(images *section) {
	f.systemImage("etcd", images.take("etcd"))
	f.systemImage("coredns", images.take("coredns"))
	f.systemImage("pause", images.take("pod_infra_container"))
	images.leaveOutRest("the cluster image holds what runs here", doWithout)
}

func (f *rkeFile) systemImage(name string, at value) {
	if reference := f.r.text(at); strings.Contains("/"+reference, "/rancher/") {
		f.r.warn(at, "is left out: it is RKE's own build, and the cluster image has one for its version", doWithout)
	} else if why := outdated(name, reference); why != "" {
		f.r.warn(at, "is left out, as it "+why, doWithout)
	} else {
		f.in("kubernetes", "systemImages").setText(name, at)
	}
}

func (f *rkeFile) access(top *section) {
	authentication, authorization := top.sub("authentication"), top.sub("authorization")
	for _, item := range authentication.items("sans") {
		if f.r.accepts(item, func(aside *reader) { aside.certSANs(listOfOne(item)) }) {
			f.add("certSANS", item, f.r.text(trimmed(item)))
		}
	}
	authentication.leaveOutUnless("strategy", "x509", "only certificates and tokens are accepted", ownFile)
	authentication.leaveOut("no file is written for the API server", ownFile, "webhook", "options")
	authorization.leaveOutUnless("mode", "rbac", "RBAC is always on", "grant what is needed with roles")
	authorization.leaveOut("RBAC takes none", doWithout, "options")
}

// registries gives each host one item, with the first login that it has.
func (f *rkeFile) registries(v value) {
	r, items, logins := f.r, map[string]*draft{}, map[string][2]string{}
	for _, item := range r.items(v) {
		given := r.section(item)
		at, user, password := trimmed(given.take("url")), given.take("user"), given.take("password")
		address, plain := strings.CutPrefix(strings.TrimPrefix(strings.ToLower(r.text(at)), "https://"), "http://")
		host, below, _ := strings.Cut(address, "/")
		if below != "" {
			r.warn(at, "loses its path: the login serves the whole registry", doWithout)
		}
		host = cmp.Or(host, "docker.io")
		if items[host] == nil {
			items[host] = f.addMapping("registries", place(item))
			items[host].set("host", at, map[bool]string{true: "http://"}[plain]+host)
		}
		login := [2]string{r.text(user), r.secret(password).Text}
		switch earlier, has := logins[host]; {
		case (login[0] == "") != (login[1] == ""):
			r.warn(item, "loses its login, which has only one of user and password", "give both under registries, if it needs them")
		case has && login[0] != "" && login != earlier:
			r.warn(item, "loses its login: a registry has one here, and an earlier item gives another", "see that the first may pull all")
		case !has && login[0] != "":
			logins[host] = login
			items[host].set("username", user, login[0])
			items[host].set("password", password, login[1])
		}
		given.leaveOut(
			"Kubernetes' own images come from the cluster image",
			"to pull others through this registry, give it mirrorFor",
			"is_default",
		)
		given.leaveOut("no credential helper is installed", "give a username and a password", "ecr_credential_plugin")
	}
}

// upgrade writes RKE's defaults out, since it does not drain unless it is told to.
func (f *rkeFile) upgrade(given *section) {
	upgrade := f.in("upgrade")
	upgrade.setText("maxUnavailableWorker", given.take("max_unavailable_worker"))
	upgrade.setText("maxUnavailableControlplane", given.take("max_unavailable_controlplane"))
	drain, input := upgrade.in("drain"), given.sub("node_drain_input")
	drain.set("enabled", given.take("drain"), f.r.flag(given.take("drain"), false))
	for _, names := range [][2]string{{"force", "force"}, {"ignore_daemonsets", "ignoreDaemonSets"}, {"delete_local_data", "deleteLocalData"}} {
		if at := input.take(names[0]); at.given() {
			drain.set(names[1], at, f.r.flag(at, false))
		}
	}
	if at := input.take("grace_period"); at.given() {
		drain.set("gracePeriod", at, max(f.atMost(at, f.integer(at), maxSeconds), -1))
	}
	if at := input.take("timeout"); at.given() {
		// Zero is no limit.
		drain.set("timeout", at, f.atMost(at, cmp.Or(max(f.integer(at), 0), maxSeconds+1), maxSeconds))
	}
}

// atMost lowers a number to our limit, with a warning.
func (f *rkeFile) atMost(at value, n, limit int) int {
	if n > limit {
		f.r.warn(at, fmt.Sprintf("asks for more than the limit here, and becomes %d", limit), "check that this is enough")
	}
	return min(n, limit)
}
