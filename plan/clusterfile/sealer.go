package clusterfile

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sealer-seed/sealer/plan"
)

// clusterAPIVersions are all that sealer has had. The spec's own fields tell its dialect, since files mix them up.
var clusterAPIVersions = []string{
	apiVersion, "zlink.aliyun.com/v1alpha1", "sealer.aliyun.com/v1", "sealer.com/v1alpha1", "sealer.io/v1",
	"sealer.cloud/v2", "sealer.io/v2", "sealer.aliyun.com/v2alpha1", "cluster.sealer.cool/v2",
}

// sealerSpec is a Cluster's spec, which its file's other documents add to.
type sealerSpec struct {
	*draft
	overrides hostOverrides
	// repeated counts the values that have been written out for each of several hosts.
	repeated int64
	// env has the cluster's variables, and filled counts the bytes that they have put in place of templates.
	env    map[string]string
	filled int
	// secrets are the variables whose values only the seed can read. In env, each has its own template for a value.
	secrets map[string]bool
	// scriptNames counts the scripts that have asked for each name.
	scriptNames map[string]int
	// extras is what has no field in a Cluster.
	extras
}

type extras struct {
	// untaintedAtInit means that masters.schedulable comes from an InitConfiguration.
	untaintedAtInit bool

	scripts   []plan.Script
	snapshots []Snapshot
	configs   []plan.Config
	launch    plan.Launch
	kubeadm   plan.Kubeadm
	// scriptsAt has the place of each script's text.
	scriptsAt []value
	proxyAt   value
}

func (s *sealerSpec) addExtras(f *File) {
	// With no workers, they are schedulable anyway.
	f.SchedulableAtInit = s.untaintedAtInit && f.Workers()+f.Cloud.Scale.Max > 0
	hosts := reachOf(f)
	for i, script := range s.scripts {
		if s.usesVariables(script.Text) {
			s.r.object(s.scriptsAt[i], "is not a template, since a value would become code", `write "$NAME" for {{ .NAME }}`)
		}
		if hosts.misses(script) {
			s.r.warn(s.scriptsAt[i], "runs on no host, since none has the role, address or labels of its on or scope", "correct those")
		}
	}
	f.Scripts, f.Snapshots, f.Configs, f.Launch, f.Kubernetes.Kubeadm = s.scripts, s.snapshots, s.configs, s.launch, s.withKubeletConfig(f)
	for i := range f.Configs {
		f.Configs[i].Data = s.fillIn(value{}, f.Configs[i].Data)
	}
	if len(s.kubeadm.Proxy) > 0 && !f.Network.RunsKubeProxy() {
		s.r.fail(s.proxyAt, noKubeProxy, "remove it")
	}
	if len(s.kubeadm.Proxy) > 0 && len(f.Kubernetes.KubeProxy.Args) > 0 {
		s.r.fail(
			s.proxyAt,
			"has no effect beside spec.kubernetes.kubeProxy.extraArgs, as kube-proxy reads flags or a file",
			"keep one of the two",
		)
	}
}

// mayRepeat keeps a small file from growing past the limit of values.
func (s *sealerSpec) mayRepeat(at value, hosts int64, values int) bool {
	within := s.repeated <= maxValues
	s.repeated += min(hosts, maxValues) * int64(values)
	if within && s.repeated > maxValues {
		s.r.fail(at, fmt.Sprintf("written out for each host, the file passes %d values", maxValues), "check both ends of each range")
	}
	return s.repeated <= maxValues
}

// otherKinds read the documents beside the Cluster.
var otherKinds = map[string]func(*sealerSpec, *section){
	"Plugin":                 (*sealerSpec).plugin,
	"ClusterConfiguration":   (*sealerSpec).clusterConfiguration,
	"InitConfiguration":      (*sealerSpec).initConfiguration,
	"JoinConfiguration":      (*sealerSpec).nodeConfiguration,
	"KubeletConfiguration":   (*sealerSpec).kubeletConfiguration,
	"KubeProxyConfiguration": (*sealerSpec).proxyConfiguration,
	"Config":                 (*sealerSpec).config,
	"Application":            (*sealerSpec).application,
	"KubeadmConfig":          (*sealerSpec).kubeadmConfig,
	"Infra":                  (*sealerSpec).infra,
}

func (s *sealerSpec) infra(document *section) {
	document.unknown = func(value, string) {}
	s.r.fail(document.take("kind"), "is from one of sealer's design documents, and is not read here",
		"give spec.provider, and counts under spec.masters and spec.nodes")
}

// sealerFile reads the one Cluster document, with what the others add to it.
func (r *reader) sealerFile(documents []value) *File {
	top, others := r.findCluster(documents)
	if !top.given() {
		return nil
	}
	const remedy = "write apiVersion: " + apiVersion
	if at := top.get("apiVersion"); !slices.Contains(append(clusterAPIVersions, ""), r.required(at, remedy)) {
		r.fail(at, nameOf(at.node)+" is not one of sealer's", remedy)
		return nil
	}
	r.only(top, []string{"apiVersion", "kind", "metadata", "spec"}, "status")
	name, given := r.clusterName(top.get("metadata")), r.mapping(top.get("spec"))
	if given.malformed {
		return nil
	}
	r.target = targetOf(given.text("image"))
	s := &sealerSpec{draft: r.draftOf(given)}
	s.overrides.spec = s.draft
	hostsKnown := s.fromV2(strings.Contains(top.text("apiVersion"), "/v2"))
	s.fromEarlyNetwork()
	for _, document := range others {
		s.fillInDocument(document)
		kind := document.text("kind")
		r.strict = slices.Contains([]string{"Plugin", "Config", "Application"}, kind)
		otherKinds[kind](s, r.otherDocument(document.value))
	}
	r.strict = false
	r.closeSections()
	if !hostsKnown {
		return nil
	}
	f := r.cluster(name, s.value)
	s.addExtras(f)
	return f
}

// objectMeta names the fields that any of Kubernetes' objects may have under metadata.
var objectMeta = []string{
	"name", "namespace", "labels", "annotations", "creationTimestamp",
	"generateName", "uid", "resourceVersion", "generation", "selfLink", "finalizers", "ownerReferences", "managedFields",
}

// otherDocument takes the fields that all kinds have.
func (r *reader) otherDocument(document value) *section {
	fields := r.section(document)
	for _, name := range []string{"apiVersion", "kind", "metadata", "status"} {
		fields.take(name)
	}
	if r.strict {
		metadata := fields.sub("metadata")
		for _, name := range objectMeta {
			metadata.take(name)
		}
	}
	return fields
}

func (r *reader) findCluster(documents []value) (cluster mapping, others []mapping) {
	kinds := append([]string{"Cluster"}, slices.Sorted(maps.Keys(otherKinds))...)
	before := len(r.mistakes)
	for _, document := range documents {
		top := r.mapping(document)
		at := top.get("kind")
		kind := r.text(at)
		if top.malformed {
			continue
		}
		switch {
		case !at.given() && converterFor(top) != nil:
			r.fail(at, "is missing, and the file looks like RKE's or GKE's", "`sealer-seed convert -f FILE` prints a Clusterfile for it")
		case !at.given():
			// It is read all the same, so that its other mistakes are found too.
			r.fail(at, "is missing", "a Clusterfile has kind: Cluster")
			if top.get("spec").given() && !cluster.given() {
				cluster = top
			}
		case kind == "Cluster" && cluster.given():
			r.fail(at, fmt.Sprintf("a second Cluster follows the one at line %d", cluster.line), "keep one cluster in each file")
		case kind == "Cluster":
			cluster = top
		case otherKinds[kind] != nil:
			others = append(others, top)
		case kind == "":
			continue
		case closest(kind, kinds) != "":
			r.fail(at, "is not a known kind", "did you mean "+closest(kind, kinds)+"?")
		default:
			r.fail(at, "a document of kind "+nameOf(at.node)+" does not belong in a Clusterfile", "put Kubernetes' own objects under spec.manifests")
		}
	}
	if !cluster.given() && len(r.mistakes) == before {
		r.fail(value{line: 1}, "the file holds no document of kind Cluster", "write one with apiVersion: "+apiVersion+" and kind: Cluster")
	}
	return cluster, others
}

// fromEarlyNetwork reads the fields of sealer's first releases.
func (s *sealerSpec) fromEarlyNetwork() {
	given := new(reader).mapping(s.get("network"))
	if !slices.ContainsFunc(
		[]string{"withoutCNI", "cniName", "ipip", "interface"},
		func(name string) bool { return given.get(name).node != nil },
	) {
		return
	}
	network := s.in("network")
	if at := network.remove("withoutCNI"); s.r.flag(at, false) {
		network.set("plugin", at, "none")
	}
	for _, name := range []string{"cniName", "ipip"} {
		if at := network.remove(name); !at.blank() && at.node.Value != "flannel" {
			s.r.warn(at, "has no effect: the pod network is flannel's VXLAN", ownNetworkRemedy)
		}
	}
	if at := network.remove("interface"); !at.blank() {
		s.r.warn(at, "has no effect", interfaceRemedy)
	}
}

const (
	ownNetworkRemedy = "to run another, write network.plugin: none and list it under manifests or charts"
	interfaceRemedy  = "choose the interface by its range, in network.nodeCIDR"
)
