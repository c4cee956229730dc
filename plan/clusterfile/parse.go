package clusterfile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/api/validate/content"
)

// MaxSize is the largest Clusterfile that Parse reads, in bytes.
const MaxSize = 1 << 20

const (
	apiVersion       = "sealer.aliyun.com/v1alpha1"
	legacyAPIVersion = "zlink.aliyun.com/v1alpha1"
	maxNameLength    = 40
)

// unsupportedSpecFields belong to the format but have no effect in this release.
var unsupportedSpecFields = []string{"env", "alicloud"}

// Parse reads a Clusterfile; filename only labels the problems. On mistakes the
// error is an *InvalidError that holds all of them. A file that is too large or
// is not YAML gives just that one.
func Parse(filename string, data []byte) (*File, error) {
	r := &reader{filename: filename, aliased: map[*yaml.Node]bool{}}
	var file *File
	if documents, ok := r.documents(data); ok {
		file = r.onlyCluster(documents)
	}
	if len(r.mistakes) > 0 {
		return nil, &InvalidError{Problems: inLineOrder(r.mistakes)}
	}
	file.Warnings = inLineOrder(r.warnings)
	return file, nil
}

// reader collects one file's problems. Its methods report a bad value and
// return a zero one, so that reading goes on.
//
// A slip in YAML can move a password into any value or key, so messages point
// at a rejected value by line and field instead of repeating it.
type reader struct {
	filename           string
	mistakes, warnings []Problem
	// aliased holds the nodes that some alias refers to.
	aliased map[*yaml.Node]bool
}

func (r *reader) fail(at value, message, remedy string) {
	r.mistakes = append(r.mistakes, Problem{r.filename, at.line, at.path, message, remedy})
}

func (r *reader) warn(at value, message, remedy string) {
	r.warnings = append(r.warnings, Problem{r.filename, at.line, at.path, message, remedy})
}

func inLineOrder(problems []Problem) []Problem {
	slices.SortStableFunc(problems, func(a, b Problem) int { return cmp.Compare(a.Line, b.Line) })
	return slices.Compact(problems)
}

// onlyCluster reads the one Cluster document and refuses every other.
func (r *reader) onlyCluster(documents []value) *File {
	if len(documents) == 0 {
		r.fail(value{line: 1}, "the file holds no document", "write one with apiVersion: "+apiVersion+" and kind: Cluster")
	}
	var file *File
	firstLine := 0
	for _, document := range documents {
		top := r.mapping(document)
		if top.malformed || !r.isCluster(top) {
			continue
		}
		if firstLine != 0 {
			r.fail(top.get("kind"), fmt.Sprintf("a second Cluster follows the one at line %d", firstLine), "keep one cluster in each file")
			continue
		}
		firstLine = document.line
		if r.isV1alpha1(top.get("apiVersion")) {
			file = r.cluster(top)
		}
	}
	return file
}

// isCluster reports whether to read a document as a Cluster. One that only
// lacks its kind is read, so that its other mistakes are found too.
func (r *reader) isCluster(top mapping) bool {
	kind := top.get("kind")
	if !kind.given() {
		r.fail(kind, "is missing", "a Clusterfile has kind: Cluster")
		return top.get("spec").given()
	}
	switch text := r.text(kind); {
	case text == "Cluster":
		return true
	case text == "":
	case closest(text, []string{"Cluster"}) != "":
		r.fail(kind, "is not a known kind", "did you mean Cluster?")
	default:
		r.fail(kind, "a document of kind "+nameOf(kind.node)+" is not supported by this release", "remove the document; only kind: Cluster is read")
	}
	return false
}

// isV1alpha1 is false for another dialect, whose fields would all be mistakes.
func (r *reader) isV1alpha1(v value) bool {
	const remedy = "write apiVersion: " + apiVersion
	switch text := r.required(v, remedy); {
	case text == "", text == apiVersion, text == legacyAPIVersion:
		return true
	case strings.Contains(text, "/v2"):
		r.fail(v, nameOf(v.node)+" is sealer's v2 dialect, which is not supported by this release",
			remedy+" and list the hosts under spec.masters.ipList and spec.nodes.ipList")
	default:
		r.fail(v, nameOf(v.node)+" is not supported by this release", remedy)
	}
	return false
}

func (r *reader) cluster(top mapping) *File {
	r.only(top, []string{"apiVersion", "kind", "metadata", "spec"}, "status")
	f := &File{Name: r.clusterName(top.get("metadata"))}
	spec := r.fields(top.get("spec"), []string{
		"image", "provider", "ssh", "network", "certSANS", "masters", "nodes",
		"hostOverrides", "dataRoot", "controlPlaneEndpoint", "management",
		"hostAliases", "proxy", "registries", "kubernetes", "dns", "addons", "manifests", "charts", "upgrade", "backup",
	}, append([]string{"status"}, unsupportedSpecFields...)...)
	if spec.malformed {
		return f
	}
	f.Image = r.required(spec.get("image"), "name a cluster image, such as kubernetes:v1.34.3")
	f.Provider = Provider(r.oneOf(spec.get("provider"), string(BareMetal), string(Container), string(AliCloud)))
	if f.Provider == AliCloud {
		r.warn(spec.get("provider"), "this release validates ALI_CLOUD but cannot apply it", "create the machines yourself and list them with provider: BAREMETAL")
	}
	f.SSH = r.ssh(spec.get("ssh"))
	if f.Provider == Container && f.SSH.Port != 0 {
		r.warn(r.mapping(spec.get("ssh")).get("port"), "has no effect with provider CONTAINER, which picks each host's port", "remove it")
		f.SSH.Port = 0
	}
	f.CertSANs = r.certSANs(spec.get("certSANS"))
	f.DataRoot = r.dataRoot(spec.get("dataRoot"))
	f.ControlPlaneEndpoint = r.controlPlaneEndpoint(spec.get("controlPlaneEndpoint"))
	r.management(f, spec.get("management"))

	network := r.network(spec.get("network"))
	f.Network = network.Network
	f.Kubernetes, f.DNS = r.kubernetes(spec.get("kubernetes")), r.dns(spec.get("dns"), network)
	f.HostAliases, f.Proxy = r.hostAliases(spec.get("hostAliases")), r.proxy(spec.get("proxy"))
	f.Registries, f.RegistryPasswords = r.registries(spec.get("registries"))
	f.BuiltIns, f.Manifests, f.Charts = r.builtIns(spec.get("addons")), r.manifests(spec.get("manifests")), r.charts(spec.get("charts"))
	f.Upgrade, f.Backup = r.upgrade(spec.get("upgrade")), r.backup(spec.get("backup"), f.DataRoot)
	hosts := r.pools(f, spec)
	r.applyOverrides(hosts, spec.get("hostOverrides"))
	r.checkAddresses(hosts, network)
	r.checkNodeNames(hosts)
	f.Hosts, f.overrides = hosts.split()
	r.checkPodCapacity(network, f.Masters.Count+f.Nodes.Count)
	return f
}

func (r *reader) clusterName(v value) string {
	metadata := r.fields(v, []string{"name"}, "creationTimestamp", "namespace", "labels", "annotations")
	if metadata.malformed {
		return ""
	}
	at := metadata.get("name")
	name := r.required(at, "name the cluster, such as my-cluster")
	if name != "" && (len(name) > maxNameLength || len(content.IsDNS1123Label(name)) > 0) {
		r.fail(at, "is not a valid cluster name",
			fmt.Sprintf("use at most %d characters from a-z, 0-9 and -, with no dash at either end", maxNameLength))
		return ""
	}
	return name
}
