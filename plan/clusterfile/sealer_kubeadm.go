package clusterfile

import (
	"encoding/json"
	"reflect"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	proxy "k8s.io/kube-proxy/config/v1alpha1"
	kubelet "k8s.io/kubelet/config/v1beta1"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/internal/values"
)

// sealerEndpoint is the name under which sealer's hosts reach the API.
const sealerEndpoint = "apiserver.cluster.local"

// clusterFields are those of a ClusterConfiguration that pass to kubeadm as they are.
type clusterFields struct {
	FeatureGates              map[string]bool `json:"featureGates"`
	EncryptionAlgorithm       string          `json:"encryptionAlgorithm"`
	CertificateValidityPeriod metav1.Duration `json:"certificateValidityPeriod"`
}

// shortestValidity outlasts the margin at which the agents renew a certificate.
const shortestValidity = 90 * 24 * time.Hour

const agentsDecide = "the agents settle it for each host"

func (s *sealerSpec) clusterConfiguration(document *section) {
	document.leaveOut("the cluster image decides it", "remove it", "kubernetesVersion", "imageRepository", "dns")
	document.leaveOut("metadata.name of the Cluster decides it", "remove it", "clusterName")
	if at := document.take("controlPlaneEndpoint"); strings.HasPrefix(s.r.text(at), sealerEndpoint) {
		s.r.warn(at, "is left out: each host reaches the API through a proxy of its own", "remove it")
	} else {
		s.setText("controlPlaneEndpoint", at)
	}
	networking := document.sub("networking")
	s.setRange("podCIDR", networking.take("podSubnet"), networking.text("podSubnet"))
	s.setRange("svcCIDR", networking.take("serviceSubnet"), networking.text("serviceSubnet"))
	s.in("dns").setText("domain", networking.take("dnsDomain"))

	api := document.sub("apiServer")
	for _, item := range api.items("certSANs") {
		s.add("certSANS", item, item)
	}
	s.staticPod("apiServer", api)
	s.staticPod("controllerManager", document.sub("controllerManager"))
	s.staticPod("scheduler", document.sub("scheduler"))
	api.leaveOut("the agents wait for as long as it takes", "remove it", "timeoutForControlPlane")
	document.leaveOut(agentsDecide, "remove it", "certificatesDir", "caCertificateValidityPeriod", "proxy", "useHyperKubeImage")

	etcd := document.sub("etcd")
	if at := etcd.take("external"); !at.empty() {
		s.r.fail(at, "is not supported: the agents run and repair etcd on the masters", "remove it")
	}
	local := etcd.sub("local")
	s.staticPod("etcd", local)
	local.leaveOut("spec.dataRoot and spec.kubernetes.systemImages decide it", "remove it", "dataDir", "imageRepository", "imageTag")
	if names := s.r.typedRest(local, reflect.TypeFor[struct {
		Server []string `json:"serverCertSANs"`
		Peer   []string `json:"peerCertSANs"`
	}]()); len(names) > 0 {
		addFields(&s.kubeadm.Cluster, object{"etcd": object{"local": names}})
	}
	rest := s.r.typedRest(document, reflect.TypeFor[clusterFields]())
	if text, given := rest["certificateValidityPeriod"].(string); given {
		validity, _ := time.ParseDuration(text)
		s.r.check(document.take("certificateValidityPeriod"), validity >= shortestValidity, "write 2160h or more")
	}
	for _, name := range []string{"encryptionAlgorithm", "certificateValidityPeriod"} {
		if rest[name] != nil {
			s.r.needs(document.take(name), 31)
		}
	}
	for _, e := range s.r.mapping(document.take("featureGates")).entries {
		s.r.report(e.value, s.r.target.KubeadmGate(e.key))
	}
	addFields(&s.kubeadm.Cluster, rest)
}

// kubeadmConfig reads sealer 0.6's document, whose spec has the fields of all kubeadm's. One that several have goes to the first.
func (s *sealerSpec) kubeadmConfig(document *section) {
	spec := document.sub("spec")
	s.clusterConfiguration(spec)
	s.initConfiguration(spec)
	s.kubeletConfiguration(spec)
	s.proxyConfiguration(spec)
}

func addFields(to *plan.Fields, fields object) {
	for name, value := range fields {
		put(to, name, json.RawMessage(values.Encode(value)))
	}
}

func (s *sealerSpec) staticPod(component string, given *section) {
	s.kubeadmFlags(component, given.take("extraArgs"))
	for _, names := range [][2]string{{"extraEnvs", "extraEnv"}, {"extraVolumes", "extraVolumes"}} {
		for _, item := range given.items(names[0]) {
			s.in("kubernetes", component).add(names[1], item, item)
		}
	}
}

// kubeadmFlags reads a mapping or, as from v1beta4 on, a list of names and values.
func (s *sealerSpec) kubeadmFlags(component string, v value) {
	if v.is(yaml.SequenceNode) {
		for _, item := range s.r.items(v) {
			m := s.r.fields(item, "name", "value")
			s.setFlag(component, m.text("name"), item, m.text("value"))
		}
		return
	}
	for _, e := range s.r.mapping(v).entries {
		s.setFlag(component, e.key, e.value, s.r.text(e.value))
	}
}

// initConfiguration also reads `taints: []`, which tells kubeadm not to taint the master.
func (s *sealerSpec) initConfiguration(document *section) {
	at := new(reader).section(document.take("nodeRegistration")).take("taints")
	if at.given() && at.empty() && !s.in("masters").get("schedulable").given() {
		s.in("masters").set("schedulable", at, true)
		s.untaintedAtInit = true
	}
	s.nodeConfiguration(document)
}

func (s *sealerSpec) nodeConfiguration(document *section) {
	const why, remedy = agentsDecide, "remove it"
	document.leaveOut(
		why,
		remedy,
		"localAPIEndpoint",
		"controlPlane",
		"discovery",
		"bootstrapTokens",
		"caCertPath",
		"certificateKey",
		"skipPhases",
		"patches",
		"timeouts",
		"dryRun",
	)
	registration := document.sub("nodeRegistration")
	registration.leaveOut(why, remedy, "criSocket", "name", "ignorePreflightErrors", "imagePullPolicy", "imagePullSerial")
	registration.leaveOut("it would be one host's", "write it under spec.hostOverrides", "taints")
	if at := registration.take("kubeletExtraArgs"); !at.empty() {
		s.r.warn(at, "applies to every host's kubelet", "write it as spec.kubernetes.kubelet.extraArgs")
		s.kubeadmFlags("kubelet", at)
	}
}

func (s *sealerSpec) kubeletConfiguration(document *section) {
	s.in("dns").setText("domain", document.take("clusterDomain"))
	document.leaveOut(
		agentsDecide,
		"remove it",
		"cgroupDriver",
		"clusterDNS",
		"staticPodPath",
		"healthzPort",
		"healthzBindAddress",
		"containerRuntimeEndpoint",
		"registerWithTaints",
	)
	fields := s.r.typedRest(document, reflect.TypeFor[kubelet.KubeletConfiguration]())
	if fields["featureGates"] != nil {
		s.r.judgeGates(document.take("featureGates"))
	}
	addFields(&s.kubeadm.Kubelet, fields)
}

func (s *sealerSpec) proxyConfiguration(document *section) {
	s.in("network").setText("proxyMode", document.take("mode"))
	document.leaveOut("spec.network decides it", "remove it", "clusterCIDR", "hostnameOverride")
	fields := s.r.typedRest(document, reflect.TypeFor[proxy.KubeProxyConfiguration]())
	if address, given := fields["metricsBindAddress"].(string); given {
		if objection, remedy := objectToFlag("kubeProxy", "metrics-bind-address", address); objection != "" {
			s.r.fail(document.take("metricsBindAddress"), objection, remedy)
		}
	}
	if fields["featureGates"] != nil {
		s.r.judgeGates(document.take("featureGates"))
	}
	s.proxyAt = document.take("kind")
	addFields(&s.kubeadm.Proxy, fields)
}
