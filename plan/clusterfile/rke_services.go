package clusterfile

import (
	"cmp"
	"net/netip"
	"strings"
	"time"

	"github.com/sealer-seed/sealer/plan"
)

const (
	rkePodCIDR = "10.42.0.0/16"
	rkeSvcCIDR = "10.43.0.0/16"
	ownFile    = "list its file under spec.files, and name it in kubernetes.apiServer.extraArgs"
)

func (f *rkeFile) services(all *section) {
	api, controller, kubelet, etcd := all.sub("kube-api"), all.sub("kube-controller"), all.sub("kubelet"), all.sub("etcd")
	f.cidr("podCIDR", controller.take("cluster_cidr"))
	f.cidr("svcCIDR", controller.take("service_cluster_ip_range"))
	f.cidr("svcCIDR", api.take("service_cluster_ip_range"))
	f.apiServer(api)
	f.kubelet(kubelet)
	f.etcd(etcd)

	// Flags come last, since they outrank the fields.
	f.service("apiServer", api)
	f.service("controllerManager", controller)
	f.service("scheduler", all.sub("scheduler"))
	f.service("etcd", etcd)
	f.service("kubelet", kubelet)
	f.service("kubeProxy", all.sub("kubeproxy"))

	network := f.in("network")
	for _, usual := range [][2]string{{"podCIDR", rkePodCIDR}, {"svcCIDR", rkeSvcCIDR}} {
		if !network.get(usual[0]).given() {
			network.set(usual[0], all.value, usual[1])
		}
	}
	primary, _, _ := strings.Cut(network.get("svcCIDR").node.Value, ",")
	services, err := netip.ParsePrefix(primary)
	at := kubelet.take("cluster_dns_server")
	if at.given() && err == nil && f.r.text(at) != (plan.Network{SvcCIDR: services}).DNSAddress().String() {
		f.r.warn(at, "is left out: DNS has the tenth address of the service range", doWithout)
	}
	if at := api.take("always_pull_images"); f.r.flag(at, false) {
		f.enablePlugin(at, "AlwaysPullImages")
	}
	f.admission(api)
	f.kernelDefaults()
}

func (f *rkeFile) cidr(name string, at value) { f.setRange(name, at, f.r.text(trimmed(at))) }

// service reads what all six have in common.
func (f *rkeFile) service(component string, given *section) {
	r := f.r
	switch component {
	case "kubelet":
		given.leaveOut("the kubelet runs on the host itself", doWithout, "extra_binds", "extra_env")
	case "kubeProxy":
		given.leaveOut("kube-proxy takes only flags here", doWithout, "extra_binds", "extra_env")
	case "etcd":
		given.leaveOut("etcd takes no volumes here", doWithout, "extra_binds")
	default:
		for _, item := range given.items("extra_binds") {
			f.bind(component, item)
		}
	}
	for _, e := range r.mapping(given.take("extra_args")).entries {
		f.flag(component, e.key, e.value)
	}
	for _, e := range r.mapping(given.take("extra_args_array")).entries {
		if values := r.items(e.value); len(values) == 1 {
			f.flag(component, e.key, values[0])
		} else if len(values) > 1 {
			r.warn(e.value, "is left out: a flag is given once here", "give it under extraArgs, with commas if it takes them")
		}
	}
	for _, item := range given.items("extra_env") {
		if component != "kubelet" && component != "kubeProxy" && r.accepts(item, func(aside *reader) { aside.env(listOfOne(item)) }) {
			f.in("kubernetes", component).add("extraEnv", item, r.text(item))
		}
	}
	given.leaveOut("hosts run Linux", doWithout, "win_extra_args", "win_extra_args_array", "win_extra_binds", "win_extra_env")
	given.leaveOut("RKE did not use it either", doWithout, "image")
}

func (f *rkeFile) apiServer(given *section) {
	r, api := f.r, f.in("kubernetes", "apiServer")
	pass := func(at value, flag string) {
		// For the audit log's limits, zero is none.
		if at.given() {
			f.setFlag("apiServer", flag, at, r.text(at))
		}
	}
	audit := given.sub("audit_log")
	// It is on when it is absent, and off when it is there and not enabled.
	audits := r.flag(audit.take("enabled"), audit.empty())
	api.set("auditLog", audit.value, audits)
	if configuration := audit.sub("configuration"); audits {
		f.mounts["apiServer"][plan.AuditLogDir] = true
		for _, name := range []string{"max_age", "max_backup", "max_size", "format"} {
			pass(configuration.take(name), "audit-log-"+fold(name))
		}
		if at := configuration.take("path"); r.text(at) == "-" || strings.HasPrefix(r.text(at), plan.AuditLogDir+"/") {
			pass(at, "audit-log-path")
		} else {
			configuration.leaveOut("the log is kept in "+plan.AuditLogDir, doWithout, "path")
		}
		f.auditPolicy(configuration.take("policy"))
	} else {
		configuration.leaveOutRest("the audit log is not enabled", doWithout)
	}

	encryption := given.sub("secrets_encryption_config")
	if at := encryption.take("enabled"); r.flag(at, false) {
		api.set("encryptSecrets", at, true)
	}
	encryption.refuseLoss("the masters encrypt only Secrets, with a key of their own", ownFile, "custom_config")
	pass(given.take("service_node_port_range"), "service-node-port-range")
}

func (f *rkeFile) kubelet(given *section) {
	f.in("dns").setText("domain", given.take("cluster_domain"))
	f.systemImage("pause", given.take("infra_container_image"))
	if at := given.take("fail_swap_on"); f.r.flag(at, false) {
		f.setFlag("kubelet", "fail-swap-on", at, "true")
	}
	given.take("generate_serving_certificate") // every kubelet has one here
}

// etcd writes out the schedule of RKE's snapshots, as that of whole backups.
func (f *rkeFile) etcd(given *section) {
	r, backup := f.r, f.in("backup")
	given.leaveOut(
		"etcd runs on the masters here",
		"the new cluster starts with no data of the old one",
		"external_urls",
		"ca_cert",
		"cert",
		"key",
		"path",
	)
	f.etcdUser(given)
	config := given.sub("backup_config")
	f.s3(config.sub("s3backupconfig"))
	config.leaveOut("backups here have no such setting", doWithout, "timeout", "safe_timestamp")

	intervalAt, countAt := given.take("creation"), given.take("retention")
	interval := r.duration(intervalAt, time.Second, 52*week, 12*time.Hour)
	if interval < time.Minute {
		r.warn(intervalAt, "becomes 1m, the least here", "check that this is enough")
		interval = time.Minute
	}
	count := int((r.duration(countAt, time.Second, 520*week, 72*time.Hour) + interval - 1) / interval)
	configured := r.flag(config.take("enabled"), !config.blank())
	if hours, kept := config.take("interval_hours"), config.take("retention"); configured || !hours.blank() || !kept.blank() {
		given.leaveOut("backup_config outranks it", doWithout, "creation", "retention")
		intervalAt, interval = hours, time.Duration(cmp.Or(r.number(hours, 0, 52*7*24, 0), 12))*time.Hour
		countAt, count = kept, cmp.Or(f.integer(kept), 6)
	}
	// Rancher's exports turn the old snapshots off, and these on.
	if at := given.take("snapshot"); !r.flag(at, true) && !r.flag(config.take("enabled"), false) {
		intervalAt, interval = at, 0
	}
	backup.set("interval", intervalAt, shortDuration(interval))
	backup.set("retention", countAt, f.atMost(countAt, count, maxRetention))
}
