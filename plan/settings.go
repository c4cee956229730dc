package plan

import (
	"cmp"
	"encoding/json"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/sealer-seed/sealer/plan/internal/kubeadm"
)

// Settings is what a Clusterfile says beyond its hosts, image and network. Texts that
// it only points to, such as a manifest's, are filled in by the seed.
type Settings struct {
	Kubernetes  Kubernetes  `json:"kubernetes,omitzero"`
	DNS         DNS         `json:"dns,omitzero"`
	HostAliases []HostAlias `json:"hostAliases,omitempty"`
	Proxy       Proxy       `json:"proxy,omitzero"`
	Registries  []Registry  `json:"registries,omitempty"`
	// BuiltIns holds the addons that are enabled, by their names in AddonImages.
	BuiltIns    map[string]Placement `json:"builtIns,omitempty"`
	Manifests   []Manifest           `json:"manifests,omitempty"`
	Charts      []Chart              `json:"charts,omitempty"`
	AutoUpgrade bool                 `json:"autoUpgrade,omitempty"`
	Window      Window               `json:"window,omitzero"`
	Reboot      RebootPolicy         `json:"reboot,omitzero"`
	Upgrade     Upgrade              `json:"upgrade,omitzero"`
	Backup      Backup               `json:"backup,omitzero"`
	Storage     Storage              `json:"storage,omitzero"`
	Files       []File               `json:"files,omitempty"`
	Pools       []Pool               `json:"pools,omitempty"`
	Trust       Trust                `json:"trust,omitzero"`
	// ControlPlaneVIP, when valid, is held by one master at a time.
	ControlPlaneVIP netip.Addr   `json:"controlPlaneVIP,omitzero"`
	LoadBalancer    LoadBalancer `json:"loadBalancer,omitzero"`
	// EnvFrom names those of Env that are secrets.
	EnvFrom EnvSources `json:"envFrom,omitempty"`
	// The rest comes from sealer's fields and documents.
	Env      map[string]string `json:"env,omitempty"`
	Scripts  []Script          `json:"scripts,omitempty"`
	Configs  []Config          `json:"configs,omitempty"`
	Launch   Launch            `json:"launch,omitzero"`
	Rendered Rendered          `json:"rendered,omitzero"`
}

// Kubernetes holds the settings of its components.
type Kubernetes struct {
	APIServer         Component    `json:"apiServer,omitzero"`
	ControllerManager Component    `json:"controllerManager,omitzero"`
	Scheduler         Component    `json:"scheduler,omitzero"`
	Etcd              Component    `json:"etcd,omitzero"`
	Kubelet           Component    `json:"kubelet,omitzero"`
	KubeProxy         Component    `json:"kubeProxy,omitzero"`
	AuditLog          bool         `json:"auditLog,omitempty"`
	EncryptSecrets    bool         `json:"encryptSecrets,omitempty"`
	PodSecurity       string       `json:"podSecurity,omitempty"`
	SystemImages      SystemImages `json:"systemImages,omitzero"`
	Kubeadm           Kubeadm      `json:"kubeadm,omitzero"`
	// Profile is the Clusterfile's spec.profile: empty or ProfileCIS.
	Profile string `json:"profile,omitempty"`
}

// Kubeadm holds the fields of kubeadm's documents for which there is no setting. They are merged over the installer's.
type Kubeadm struct {
	Cluster Fields `json:"cluster,omitempty"`
	Kubelet Fields `json:"kubelet,omitempty"`
	Proxy   Fields `json:"proxy,omitempty"`
}

// Fields is a document's top level.
type Fields = map[string]json.RawMessage

// Component is what one program is given beyond kubeadm's defaults.
type Component struct {
	// Args is by flag name, without dashes.
	Args map[string]string `json:"extraArgs,omitempty"`
	// Env holds NAME=value.
	Env     []string `json:"extraEnv,omitempty"`
	Volumes []Volume `json:"extraVolumes,omitempty"`
}

// Volume is a path of the host in a control-plane pod, as kubeadm writes it.
type Volume = kubeadm.Volume

// SystemImages are references that stand in for those of the cluster image.
type SystemImages struct {
	Etcd    string `json:"etcd,omitempty"`
	CoreDNS string `json:"coredns,omitempty"`
	Pause   string `json:"pause,omitempty"`
}

const systemRegistry = "registry.k8s.io/"

// Or fills what is not overridden from a cluster image.
func (s SystemImages) Or(img Image) SystemImages {
	return SystemImages{
		Etcd:    cmp.Or(s.Etcd, systemRegistry+"etcd:"+img.EtcdTag),
		CoreDNS: cmp.Or(s.CoreDNS, systemRegistry+"coredns/coredns:"+img.CoreDNSTag),
		Pause:   cmp.Or(s.Pause, systemRegistry+"pause:"+img.PauseTag),
	}
}

// DefaultDomain is the cluster's DNS domain unless the Clusterfile gives another.
const DefaultDomain = "cluster.local"

// DNS is how pods resolve names.
type DNS struct {
	// Domain is empty for DefaultDomain.
	Domain string `json:"domain,omitempty"`
	// Upstreams, as address or address:port, replace the hosts' name servers.
	Upstreams []string `json:"upstreams,omitempty"`
	// NodeLocal, when valid, is where a cache on each host answers that host's pods.
	NodeLocal netip.Addr `json:"nodeLocal,omitzero"`
}

// ClusterDomain is the domain in effect.
func (d DNS) ClusterDomain() string { return cmp.Or(d.Domain, DefaultDomain) }

// HostAlias gives an address names, on hosts and in pods.
type HostAlias struct {
	IP        netip.Addr `json:"ip"`
	Hostnames []string   `json:"hostnames"`
}

// String is its line of a hosts file.
func (a HostAlias) String() string { return a.IP.String() + " " + strings.Join(a.Hostnames, " ") }

// Proxy is the way to registries outside the site. Its URLs may hold a password.
type Proxy struct {
	HTTP    string   `json:"httpProxy,omitempty"`
	HTTPS   string   `json:"httpsProxy,omitempty"`
	NoProxy []string `json:"noProxy,omitempty"`
}

// EffectiveProxy also exempts the cluster's own ranges. It names no host, so adding one restarts nothing.
func (s Spec) EffectiveProxy() Proxy {
	p := s.Proxy
	if p.HTTP == "" && p.HTTPS == "" {
		return Proxy{}
	}
	p.NoProxy = slices.Concat(p.NoProxy, []string{"localhost", "127.0.0.0/8", ".svc", "." + s.DNS.ClusterDomain()})
	for _, own := range []netip.Prefix{s.Network.PodCIDR, s.Network.SvcCIDR, s.Network.NodeCIDR, s.Network.PodCIDRv6, s.Network.SvcCIDRv6} {
		if own.IsValid() {
			p.NoProxy = append(p.NoProxy, own.String())
		}
	}
	return p
}

// Registry is how hosts reach one container registry.
type Registry struct {
	// Host is host[:port].
	Host      string `json:"host"`
	PlainHTTP bool   `json:"plainHTTP,omitempty"`
	// Path is the prefix, such as a project of Harbor's, under which a mirror keeps the images.
	Path      string   `json:"path,omitempty"`
	MirrorFor []string `json:"mirrorFor,omitempty"`
	// CAFile is the path as typed, and CA its PEM.
	CAFile   string `json:"caFile,omitempty"`
	CA       string `json:"ca,omitempty"`
	Username string `json:"username,omitempty"`
	Password string `json:"password,omitempty"`
}

// URL is the registry's scheme and host.
func (r Registry) URL() string {
	if r.PlainHTTP {
		return "http://" + r.Host
	}
	return "https://" + r.Host
}

// Upgrade says how many workers change at once, and how a Node is drained.
type Upgrade struct {
	// MaxUnavailableWorker is a number or a percentage.
	MaxUnavailableWorker string `json:"maxUnavailableWorker,omitempty"`
	Drain                Drain  `json:"drain,omitzero"`
}

// Drain has the meanings of `kubectl drain`. Times are in seconds.
type Drain struct {
	// Enabled, when false, only cordons a Node for an upgrade.
	Enabled          bool `json:"enabled"`
	Force            bool `json:"force"`
	IgnoreDaemonSets bool `json:"ignoreDaemonSets"`
	DeleteLocalData  bool `json:"deleteLocalData"`
	// GracePeriod is -1 for each pod's own.
	GracePeriod int `json:"gracePeriod"`
	Timeout     int `json:"timeout"`
}

// DefaultUpgrade applies where the Clusterfile is silent.
var DefaultUpgrade = Upgrade{
	MaxUnavailableWorker: "10%",
	Drain:                Drain{Enabled: true, IgnoreDaemonSets: true, GracePeriod: -1, Timeout: 120},
}

// Backup is the masters' schedule. Each keeps archives of its own.
type Backup struct {
	// Interval is zero for no schedule.
	Interval time.Duration `json:"interval,omitempty"`
	// Retention is how many archives of each kind stay.
	Retention int    `json:"retention,omitempty"`
	Dir       string `json:"dir,omitempty"`
	// Recipients are age public keys.
	Recipients []string `json:"recipients,omitempty"`
	// S3 gets one more in each interval, from the leader.
	S3 S3 `json:"s3,omitzero"`
}

// DefaultBackup applies where the Clusterfile is silent.
var DefaultBackup = Backup{Interval: 12 * time.Hour, Retention: 6, Dir: AgentDir + "/backups"}

// Window is when automatic upgrades and reboots may begin to change a host. The zero Window is always open.
type Window struct {
	// Days are those on which it opens; none means all.
	Days []time.Weekday `json:"days,omitempty"`
	// Start is in minutes after midnight.
	Start    int           `json:"start,omitempty"`
	Duration time.Duration `json:"duration,omitempty"`
	TimeZone string        `json:"timeZone,omitempty"`
}

// Open reports whether a time, which must be in the window's zone, lies in the window.
func (w Window) Open(now time.Time) bool {
	for daysAgo := range 8 {
		opens := time.Date(now.Year(), now.Month(), now.Day()-daysAgo, 0, w.Start, 0, 0, now.Location())
		if (len(w.Days) == 0 || slices.Contains(w.Days, opens.Weekday())) && !now.Before(opens) && now.Sub(opens) < w.Duration {
			return true
		}
	}
	return w.Duration == 0
}
