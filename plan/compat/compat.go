// Package compat knows which flags, feature gates, admission plugins and APIs each minor of Kubernetes, and of etcd, has.
// It errs towards silence: it finds no fault with a name of a minor for which it has no data.
package compat

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sealer-seed/sealer/plan"
)

// Fault is what is wrong with a setting. Its message follows the setting's name.
type Fault struct {
	Message, Remedy string
	// Fatal means that the program is known to exit. Otherwise it is only likely to.
	Fatal bool
}

// Release is a version of Kubernetes or of etcd. The zero Release finds no fault.
type Release struct {
	etcd         bool
	minor, patch int
	// altered means that the programs may be a vendor's, and emulating that they are told to act as another minor's.
	altered, emulating bool
}

var (
	versionText = regexp.MustCompile(`^v?1\.(\d{1,3})\.(\d{1,3})(.*)$`)
	// A tag of etcd's image may end in the image's revision.
	etcdTag = regexp.MustCompile(`^v?3\.(\d{1,3})\.(\d{1,3})(?:-\d+)?(.*)$`)
)

// Of gives the release of a version such as v1.34.3. With a suffix, it may be a vendor's build, and no fault is fatal.
func Of(version string) Release { return parse(versionText, version) }

// OfEtcd is Of for a tag of etcd's image, such as 3.6.14-0.
func OfEtcd(tag string) Release { return parse(etcdTag, tag) }

func parse(form *regexp.Regexp, version string) Release {
	match := form.FindStringSubmatch(version)
	if match == nil {
		return Release{}
	}
	minor, _ := strconv.Atoi(match[1])
	patch, _ := strconv.Atoi(match[2])
	return Release{etcd: form == etcdTag, minor: minor, patch: patch, altered: match[3] != ""}
}

// String gives the minor, as in "Kubernetes 1.34".
func (r Release) String() string {
	if r.etcd {
		return "etcd " + r.number(r.minor)
	}
	return "Kubernetes " + r.number(r.minor)
}

// number spells a minor of the same program, as in "1.34".
func (r Release) number(minor int) string {
	if r.etcd {
		return fmt.Sprint("3.", minor)
	}
	return fmt.Sprint("1.", minor)
}

// Before reports whether the release is known, and older than a minor.
func (r Release) Before(minor int) bool { return r.minor != 0 && r.minor < minor }

// Given is the release as a program with these flags acts.
func (r Release) Given(flags map[string]string) Release {
	r.emulating = flags["emulated-version"] != "" || flags["min-compatibility-version"] != ""
	return r
}

// Flag judges a flag of a component, which has its name in the Clusterfile. It also gives the value without
// the items that are fatal, and keep is false if nothing of the flag is left. Only a release of etcd judges etcd.
func (r Release) Flag(component, name, value string) (sound string, keep bool, faults []Fault) {
	if r.etcd != (component == "etcd") {
		return value, true, nil
	}
	// Kubernetes' programs take one for the other.
	if !r.etcd {
		name = strings.ReplaceAll(name, "_", "-")
	}
	if faults = r.lacks(component, name, "is no flag of this program in"); len(faults) > 0 {
		return value, !faults[0].Fatal, faults
	}
	var kept []string
	for item := range strings.SplitSeq(value, ",") {
		found := r.item(component, name, strings.TrimSpace(item))
		if len(found) == 0 || !found[0].Fatal {
			kept = append(kept, item)
		}
		faults = append(faults, found...)
	}
	return strings.Join(kept, ","), len(kept) > 0, faults
}

// item judges one of the values between a flag's commas.
func (r Release) item(component, flag, item string) []Fault {
	name, value, _ := strings.Cut(item, "=")
	name = strings.TrimSpace(name)
	switch {
	case !plainName.MatchString(name):
		return nil
	case flag == "feature-gates":
		on, err := strconv.ParseBool(strings.TrimSpace(value))
		if err != nil {
			return []Fault{{"gives the gate " + name + " neither true nor false", "write " + name + "=true", r.minor != 0}}
		}
		return r.Gate(strings.TrimPrefix(name, "kube:"), on)
	case slices.Contains([]string{"enable-admission-plugins", "disable-admission-plugins", "admission-control"}, flag):
		return r.lacks("admission", name, "names "+name+", which is no admission plugin of")
	case component == "kubelet" && flag == "node-labels" && strings.HasPrefix(name, plan.RoleLabel):
		return []Fault{{"names " + name + ", which a kubelet may not give itself", "give it under hostOverrides[].labels", r.minor != 0}}
	}
	return nil
}

// plainName matches what may be repeated in a message.
var plainName = regexp.MustCompile(`^[\w:./-]{1,100}$`)

// Gate judges a feature gate of any program but kubeadm.
func (r Release) Gate(name string, on bool) []Fault {
	if r.etcd {
		return r.lacks("etcdGate", name, "names "+shown(name)+", which is no feature gate of")
	}
	if r.emulating || !slices.Contains(names()[fmt.Sprintf("locked %s=%t", name, !on)], r.minor) {
		return r.lacks("gate", name, "names "+shown(name)+", which is no feature gate of")
	}
	return []Fault{{fmt.Sprintf("changes the gate %s, which is always %t in %s", name, !on, r), "remove it", !r.altered}}
}

// KubeadmGate judges one of kubeadm's own feature gates.
func (r Release) KubeadmGate(name string) []Fault {
	return r.lacks("kubeadmGate", name, "names "+shown(name)+", which is no feature gate of kubeadm in")
}

func shown(name string) string {
	if plainName.MatchString(name) {
		return name
	}
	return "something"
}

// lacks finds fault with a name that the release does not have.
func (r Release) lacks(kind, name, message string) []Fault {
	read, known := r.patchRead()
	minors := names()[kind+" "+name]
	if !known || slices.Contains(minors, r.minor) {
		return nil
	}
	// A patch that is newer than the data may have gained a name, but not one that an earlier minor has lost.
	fault := Fault{message + " " + r.String(), "check its spelling, or remove it", !r.altered && r.patch <= read}
	switch {
	case len(minors) > 0 && slices.Max(minors) < r.minor:
		fault.Remedy, fault.Fatal = "remove it; "+r.number(slices.Max(minors))+" still had it", !r.altered
	case len(minors) > 0 && minors[0] > r.minor:
		fault.Remedy = "remove it; " + r.number(minors[0]) + " has it"
	}
	return []Fault{fault}
}

// Refusals describes each setting of which one of the release's programs is known to die.
func (r Release) Refusals(k plan.Kubernetes) (refusals []string) {
	add := func(setting string, faults []Fault) {
		for _, fault := range faults {
			if fault.Fatal {
				refusals = append(refusals, setting+": "+fault.Message+"; "+fault.Remedy)
			}
		}
	}
	for component, given := range map[string]plan.Component{
		"apiServer": k.APIServer, "controllerManager": k.ControllerManager, "scheduler": k.Scheduler,
		"kubelet": k.Kubelet, "kubeProxy": k.KubeProxy, "etcd": k.Etcd,
	} {
		for name, value := range given.Args {
			_, _, faults := r.Given(given.Args).Flag(component, name, value)
			add("kubernetes."+component+".extraArgs."+name, faults)
		}
	}
	if r.etcd {
		k.Kubeadm = plan.Kubeadm{} // these documents are for Kubernetes' programs
	}
	for name := range gatesIn(k.Kubeadm.Cluster) {
		add("ClusterConfiguration.featureGates", r.KubeadmGate(name))
	}
	for kind, fields := range map[string]plan.Fields{"KubeletConfiguration": k.Kubeadm.Kubelet, "KubeProxyConfiguration": k.Kubeadm.Proxy} {
		for name, on := range gatesIn(fields) {
			add(kind+".featureGates", r.Gate(name, on))
		}
	}
	slices.Sort(refusals)
	return refusals
}

// AnyRefuses reports whether some release has Refusals, and so whether it matters which one a cluster is to run.
func AnyRefuses(k plan.Kubernetes) bool {
	return slices.ContainsFunc(releases(), func(r Release) bool { return len(r.Refusals(k)) > 0 })
}

func gatesIn(document plan.Fields) (gates map[string]bool) {
	_ = json.Unmarshal(document["featureGates"], &gates) // an absent field gives none
	return gates
}
