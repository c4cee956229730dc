package clusterfile

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/distribution/reference"
	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/sealer-seed/sealer/plan"
)

var flagName = regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9._-]*$`)

// managedFlags are those on which the agents depend, by component.
var managedFlags = map[string][]string{
	"apiServer": {
		"advertise-address",
		"secure-port",
		"service-cluster-ip-range",
		"etcd-servers",
		"etcd-prefix",
		"tls-cert-file",
		"tls-private-key-file",
	},
	"controllerManager": {"cluster-cidr", "service-cluster-ip-range", "secure-port", "kubeconfig"},
	"scheduler":         {"secure-port", "kubeconfig"},
	"etcd": {
		"name", "data-dir", "wal-dir", "force-new-cluster", "initial-cluster", "initial-cluster-state", "initial-cluster-token",
		"initial-advertise-peer-urls", "listen-peer-urls", "listen-client-urls", "advertise-client-urls",
	},
	"kubelet": {
		"config",
		"kubeconfig",
		"root-dir",
		"node-ip",
		"hostname-override",
		"healthz-port",
		"healthz-bind-address",
		"cluster-dns",
		"cluster-domain",
	},
	"kubeProxy": {"config", "kubeconfig", "hostname-override", "proxy-mode", "cluster-cidr"},
}

// localPorts are flags that may widen an address at which the agent looks, but not move it.
var localPorts = map[[2]string]*regexp.Regexp{
	{"etcd", "listen-metrics-urls"}:       regexp.MustCompile(`(^|,)http://(0\.0\.0\.0|127\.0\.0\.1):2381(,|$)`),
	{"kubeProxy", "metrics-bind-address"}: regexp.MustCompile(`^(0\.0\.0\.0|127\.0\.0\.1)(:10249)?$`),
	{"controllerManager", "bind-address"}: regexp.MustCompile(`^(0\.0\.0\.0|127\.0\.0\.1)$`),
	{"scheduler", "bind-address"}:         regexp.MustCompile(`^(0\.0\.0\.0|127\.0\.0\.1)$`),
}

func (r *reader) kubernetes(v value) (k plan.Kubernetes) {
	m := r.fields(v, "apiServer", "controllerManager", "scheduler", "etcd", "kubelet", "kubeProxy", "systemImages")
	component := func(name string, more ...string) (plan.Component, mapping) {
		fields := r.fields(m.get(name), append([]string{"extraArgs"}, more...)...)
		c := plan.Component{
			Args:    r.args(name, fields.get("extraArgs")),
			Env:     r.env(fields.get("extraEnv")),
			Volumes: r.volumes(fields.get("extraVolumes")),
		}
		r.checkFiles(name, fields, c)
		return c, fields
	}
	var api mapping
	k.APIServer, api = component("apiServer", "extraEnv", "extraVolumes", "auditLog", "encryptSecrets", "podSecurity")
	ensureNodeRestriction(k.APIServer.Args)
	_, ownKeys := k.APIServer.Args["encryption-provider-config"]
	k.AuditLog, k.EncryptSecrets = r.auditLog(api), r.flag(api.get("encryptSecrets"), !ownKeys)
	if ownKeys && k.EncryptSecrets {
		r.fail(api.get("encryptSecrets"), "has no effect beside the flag encryption-provider-config", "keep one of the two")
	}
	if level := r.oneOf(api.get("podSecurity"), podSecurityLevels...); level != podSecurityLevels[0] {
		k.PodSecurity = level
		r.needs(api.get("podSecurity"), 23)
	}
	if _, own := k.APIServer.Args["admission-control-config-file"]; own && k.PodSecurity != "" {
		r.fail(api.get("podSecurity"), "has no effect beside the flag admission-control-config-file", "keep one of the two")
	}
	r.applyProfile(&k, api)
	k.ControllerManager, _ = component("controllerManager", "extraEnv", "extraVolumes")
	k.Scheduler, _ = component("scheduler", "extraEnv", "extraVolumes")
	k.Etcd, _ = component("etcd", "extraEnv")
	var kubelet mapping
	k.Kubelet, kubelet = component("kubelet", "config")
	k.Kubeadm.Kubelet = r.kubeletConfig(kubelet.get("config"))
	r.checkOutranked(kubelet.get("config"), k.Kubelet.Args)
	k.KubeProxy, _ = component("kubeProxy")
	images := r.fields(m.get("systemImages"), "etcd", "coredns", "pause")
	for _, e := range images.entries {
		if why := outdated(e.key, r.text(e.value)); why != "" {
			r.warn(e.value, why, "remove it, to run the cluster image's own")
		}
	}
	k.SystemImages = plan.SystemImages{
		Etcd:    r.containerImage(images.get("etcd")),
		CoreDNS: r.containerImage(images.get("coredns")),
		Pause:   r.containerImage(images.get("pause")),
	}
	return k
}

// podSecurityLevels start with Kubernetes' default.
var podSecurityLevels = []string{"privileged", "baseline", "restricted"}

// ensureNodeRestriction adds back the one plugin that kubeadm enables, since the flag replaces kubeadm's list.
// Without it any kubelet may change every Node and pod. The planner leaves it alone, so that no stored spec restarts an API server.
func ensureNodeRestriction(args map[string]string) {
	const flag, plugin = "enable-admission-plugins", "NodeRestriction"
	if enabled, given := args[flag]; given && !slices.Contains(commaList(enabled+","+args["disable-admission-plugins"]), plugin) {
		args[flag] = strings.Join(append([]string{plugin}, commaList(enabled)...), ",")
	}
}

func (r *reader) args(component string, v value) (args map[string]string) {
	given := r.mapping(v)
	for _, e := range given.entries {
		text := r.text(e.value)
		if objection, remedy := objectToFlag(component, e.key, text); objection != "" {
			r.fail(e.value, objection, remedy)
		} else {
			put(&args, e.key, text)
		}
	}
	r.judgeFlags(component, given, args)
	return args
}

// objectToFlag says why a component cannot be given a flag, if it cannot.
func objectToFlag(component, name, text string) (objection, remedy string) {
	switch local := localPorts[[2]string{component, name}]; {
	case !flagName.MatchString(name):
		return "is not the name of a flag", "write the name without its leading dashes"
	case slices.Contains(managedFlags[component], name):
		return "is set by the installer", "remove it; spec.network, spec.dns and spec.dataRoot have what can be chosen"
	case local != nil && !local.MatchString(text):
		return "moves an address at which the agent checks this component", "keep its usual port, on 127.0.0.1 or 0.0.0.0"
	// kubeadm writes the kubelet's flags into one variable, which systemd splits.
	case component == "kubelet" && strings.ContainsAny(text, " \"'\\$`"):
		return "holds a space, a quote, a backslash or a dollar sign", "write the value without them"
	}
	return "", ""
}

// env reads NAME=value, or {name, value}.
func (r *reader) env(v value) (env []string) {
	for _, item := range r.list(v) {
		var entry string
		if item.is(yaml.MappingNode) {
			m := r.fields(item, "name", "value")
			entry = m.text("name") + "=" + m.text("value")
		} else {
			entry = r.text(item)
		}
		if name, _, ok := strings.Cut(entry, "="); r.check(item, ok && variableName.MatchString(name), "write NAME=value") {
			env = append(env, entry)
		}
	}
	return env
}

// volumes reads kubeadm's form, or HOST:CONTAINER[:ro].
func (r *reader) volumes(v value) (volumes []plan.Volume) {
	const remedy = "write /host/path:/pod/path[:ro], or {hostPath, mountPath, readOnly, name, pathType}, with absolute paths and a lower-case name"
	taken := map[string]bool{}
	for i, item := range r.list(v) {
		var volume plan.Volume
		if item.is(yaml.MappingNode) {
			m := r.fields(item, "name", "hostPath", "mountPath", "readOnly", "pathType")
			volume = plan.Volume{
				Name:      m.text("name"),
				HostPath:  m.text("hostPath"),
				MountPath: m.text("mountPath"),
				ReadOnly:  r.flag(m.get("readOnly"), false),
			}
			volume.PathType = r.oneOf(
				m.get("pathType"),
				"",
				"Directory",
				"DirectoryOrCreate",
				"File",
				"FileOrCreate",
				"Socket",
				"CharDevice",
				"BlockDevice",
			)
		} else if parts := strings.Split(r.text(item), ":"); len(parts) == 2 || (len(parts) == 3 && (parts[2] == "ro" || parts[2] == "rw")) {
			volume = plan.Volume{HostPath: parts[0], MountPath: parts[1], ReadOnly: parts[len(parts)-1] == "ro"}
		}
		volume.Name = cmp.Or(volume.Name, fmt.Sprint("extra-", i+1))
		if !r.check(item, path.IsAbs(volume.HostPath) && path.IsAbs(volume.MountPath) && len(content.IsDNS1123Label(volume.Name)) == 0, remedy) {
			continue
		}
		if taken[volume.Name] || taken[volume.MountPath] {
			r.fail(item, "repeats the name or the mount path of an earlier volume", "keep one of the two")
			continue
		}
		volumes, taken[volume.Name], taken[volume.MountPath] = append(volumes, volume), true, true
	}
	return volumes
}

// containerImage gives a reference as containerd names it.
func (r *reader) containerImage(v value) string {
	text := r.text(v)
	named, err := reference.ParseDockerRef(text)
	if text == "" || !r.check(v, err == nil, "write a container image as registry.example.com/name:tag") {
		return ""
	}
	return named.String()
}
