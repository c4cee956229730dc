package clusterfile

import (
	"cmp"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/sealer-seed/sealer/plan/compat"
)

// MaxSize is the largest Clusterfile that Parse reads, in bytes.
const MaxSize = 1 << 20

const (
	apiVersion    = "sealer.aliyun.com/v1alpha1"
	maxNameLength = 40
)

// Parse reads a Clusterfile; filename only labels the problems. On mistakes the
// error is an *InvalidError that holds all of them. A file that is too large or
// is not YAML gives just that one.
func Parse(filename string, data []byte) (*File, error) { return Validate(filename, data, nil) }

// Validate is Parse, and also warns of an image that cannot be built. installable is as in ConvertOptions.
func Validate(filename string, data []byte, installable func(version string) error) (*File, error) {
	r := newReader(filename)
	r.installable = installable
	var file *File
	if documents, ok := r.documents(data); ok {
		file = r.sealerFile(documents)
	}
	if err := r.err(); err != nil {
		return nil, err
	}
	file.Warnings, file.Objections = inLineOrder(r.warnings), inLineOrder(r.objections)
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
	// objections are among the warnings too.
	objections []Problem
	// target is the Kubernetes that the image's name gives.
	target      compat.Release
	installable func(version string) error
	// inline measures the manifests that the file holds.
	inline expansion
	// pluginLines are those on which a plugin names hosts, which need not exist.
	pluginLines map[int]bool
	// volumesDir is where new local volumes are made, if they are on.
	volumesDir string
	// profile is as in plan.Kubernetes.
	profile string
	// aliased holds the nodes that some alias refers to.
	aliased map[*yaml.Node]bool
	// origins gives the keys and list items of a draft the fields that they were made from.
	origins  map[*yaml.Node]string
	sections []*section
	// strict is set within a document that runs scripts or changes files, where a field that is left out widens or voids that.
	strict bool
	// mastersFiles holds the paths of the listed files that some master may get.
	mastersFiles map[string]bool
	// usage is set only while the schema is derived.
	usage fieldUsage
}

func newReader(filename string) *reader {
	return &reader{filename: filename, aliased: map[*yaml.Node]bool{}, origins: map[*yaml.Node]string{}, pluginLines: map[int]bool{}}
}

func (r *reader) err() error {
	if len(r.mistakes) == 0 {
		return nil
	}
	return &InvalidError{Problems: inLineOrder(r.mistakes)}
}

func (r *reader) fail(at value, message, remedy string) {
	r.mistakes = append(r.mistakes, Problem{r.filename, at.line, at.path, message, remedy})
}

func (r *reader) warn(at value, message, remedy string) {
	r.warnings = append(r.warnings, Problem{r.filename, at.line, at.path, message, remedy})
}

// accepts reports whether a value of another tool's would pass one of our readers. If not, it warns that the value is left out.
func (r *reader) accepts(at value, read func(aside *reader)) bool {
	aside := newReader(r.filename)
	read(aside)
	if len(aside.mistakes) > 0 {
		r.warn(at, "is left out, as it "+aside.mistakes[0].Message, aside.mistakes[0].Remedy)
	}
	return len(aside.mistakes) == 0
}

// inLineOrder also drops repeats, since a value may be read more than once.
func inLineOrder(problems []Problem) []Problem {
	slices.SortStableFunc(problems, func(a, b Problem) int { return cmp.Compare(a.Line, b.Line) })
	seen := map[Problem]bool{}
	return slices.DeleteFunc(problems, func(p Problem) (repeated bool) {
		repeated, seen[p] = seen[p], true
		return repeated
	})
}

// cluster reads a spec in our own dialect.
func (r *reader) cluster(name string, v value) *File {
	f := &File{Name: name}
	spec := r.mapping(v)
	r.only(spec, []string{
		"image", "provider", "ssh", "network", "certSANS", "masters", "nodes",
		"hostOverrides", "dataRoot", "controlPlaneEndpoint", "management", "controlPlaneVIP", "loadBalancer",
		"hostAliases", "proxy", "registries", "kubernetes", "dns", "addons", "manifests", "charts", "upgrade", "backup", "env", "alicloud",
		"files", "pools", "storage", "trust", "profile",
		"certificateAuthority",
	}, "status")
	if spec.malformed {
		return f
	}
	f.Image = r.required(spec.get("image"), "name a cluster image, such as kubernetes:v1.37.2")
	r.checkBuildable(spec.get("image"), f.Image)
	f.Provider = Provider(r.oneOf(spec.get("provider"), string(BareMetal), string(Container), string(AliCloud)))
	f.SSH = r.ssh(spec.get("ssh"))
	if f.Provider == Container && f.SSH.Port != 0 {
		r.warn(r.mapping(spec.get("ssh")).get("port"), "has no effect with provider CONTAINER, which picks each host's port", "remove it")
		f.SSH.Port = 0
	}
	f.CertSANs = r.certSANs(spec.get("certSANS"))
	f.OwnCA = r.ownCA(spec.get("certificateAuthority"))
	f.DataRoot = r.dataRoot(spec.get("dataRoot"))
	f.ControlPlaneEndpoint = r.controlPlaneEndpoint(spec.get("controlPlaneEndpoint"))
	r.management(f, spec.get("management"))
	f.Trust = r.trust(spec.get("trust"))

	f.Storage = r.storage(spec.get("storage"), f.DataRoot)
	f.Files = r.files(spec.get("files"), f.DataRoot, nil)
	pools := r.namedPools(f, spec.get("pools"))

	network := r.network(spec.get("network"))
	f.Network, f.PluginChosen = network.Network, network.pluginChosen
	f.Env, f.EnvFrom = r.variablesAndSecrets(spec.get("env"))
	r.readProfile(spec.get("profile"))
	f.Kubernetes, f.DNS = r.kubernetes(spec.get("kubernetes")), r.dns(spec.get("dns"), network)
	r.checkComponents(network, spec.get("kubernetes"))
	f.HostAliases, f.Proxy = r.hostAliases(spec.get("hostAliases")), r.proxy(spec.get("proxy"))
	f.Registries, f.RegistryPasswords = r.registries(spec.get("registries"))
	f.BuiltIns, f.Manifests, f.Charts = r.builtIns(spec.get("addons")), r.manifests(spec.get("manifests")), r.charts(spec.get("charts"))
	f.Upgrade, f.Backup = r.upgrade(spec.get("upgrade")), r.backup(spec.get("backup"), f.DataRoot)
	r.s3(f, spec.get("backup"))
	hosts := r.pools(f, spec)
	r.applyOverrides(hosts, spec.get("hostOverrides"))
	r.checkAddresses(hosts, network)
	r.checkNodeNames(hosts)
	r.floatingAddresses(f, spec, network, hosts)
	r.alicloud(f, spec, network, hosts)
	r.applyPools(f, hosts, pools)
	f.Hosts, f.Overrides = hosts.split()
	r.checkPodCapacity(network, f.MostHosts())
	return f
}

func (r *reader) clusterName(v value) string {
	notes := []string{"creationTimestamp", "namespace", "labels", "annotations"}
	metadata := r.fields(v, append([]string{"name"}, notes...)...)
	if metadata.malformed {
		return ""
	}
	for _, note := range notes {
		if at := metadata.get(note); !at.empty() {
			r.warn(at, "has no effect", "remove it")
		}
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
