package clusterfile

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/compat"
)

// This file judges settings by the Kubernetes that the image's name gives. The seed judges them again by the image itself.

var (
	// sealer's own tags have dashes, as in v1-22-15-sealerio-2.
	kubernetesImage = regexp.MustCompile(`(^|/)kubernetes:v?1[.-](\d+)[.-](\d+)`)
	// meantForUpstream matches a name that asks for a build from upstream, rightly or not.
	meantForUpstream = regexp.MustCompile(`^kubernetes(?::(v?[0-9.]+|latest))?$`)
)

// targetOf takes an image of another registry or tag for a vendor's build.
func targetOf(image string) compat.Release {
	match := kubernetesImage.FindStringSubmatch(image)
	if match == nil {
		return compat.Release{}
	}
	version := "v1." + match[2] + "." + match[3]
	if image != "kubernetes:"+version {
		version += "+vendor"
	}
	return compat.Of(version)
}

// checkBuildable only warns, since the local store may hold an image of any name.
func (r *reader) checkBuildable(at value, image string) {
	const remedy = "write one such as kubernetes:" + defaultKubernetes + ", unless the local store has this name"
	match := meantForUpstream.FindStringSubmatch(image)
	if match == nil || r.installable == nil {
		return
	}
	if !strings.HasPrefix(match[1], "v") || strings.Count(match[1], ".") != 2 {
		r.warn(at, "cannot be built, as that takes a v and all three numbers", remedy)
	} else if err := r.installable(match[1]); err != nil {
		r.warn(at, "cannot be built: "+err.Error(), "or load an image of this name")
	}
}

// object warns of what is a mistake, unless the cluster already has it.
func (r *reader) object(at value, message, remedy string) {
	r.warn(at, message, remedy)
	r.objections = append(r.objections, r.warnings[len(r.warnings)-1])
}

func (r *reader) report(at value, faults []compat.Fault) {
	for _, fault := range faults {
		if fault.Fatal {
			r.object(at, fault.Message, fault.Remedy)
		} else {
			r.warn(at, fault.Message, fault.Remedy)
		}
	}
}

// needs warns of a setting that the planner refuses before a minor.
func (r *reader) needs(at value, minor int) {
	if r.target.Before(minor) {
		r.warn(at, fmt.Sprintf("needs Kubernetes 1.%d, so apply refuses it with %s", minor, r.target), "leave it out, or name a newer image")
	}
}

// nodeLocalSince is the first minor with which dns.nodeLocal works.
const nodeLocalSince = 22

// stalls says why a cluster does not turn ready with a flag that its program takes, if it does not.
func stalls(component, name, text string) (why string) {
	switch component + " " + name + "=" + strings.ToLower(text) {
	case "apiServer anonymous-auth=false":
		return "makes the API server fail kubeadm's probes, which carry no login"
	case "kubelet rotate-server-certificates=true":
		return "leaves each kubelet without a certificate until its request is approved, which nothing here does"
	}
	return ""
}

// judgeFlags is for flags that have been read.
func (r *reader) judgeFlags(component string, given mapping, args map[string]string) {
	for _, e := range given.entries {
		text, taken := args[e.key]
		if !taken {
			continue
		}
		_, _, faults := r.target.Given(args).Flag(component, e.key, text)
		r.report(e.value, faults)
		if why := stalls(component, e.key, text); why != "" {
			r.warn(e.value, why, "remove it")
		}
	}
}

// judgeGates is for the featureGates of the kubelet's and kube-proxy's documents.
func (r *reader) judgeGates(v value) {
	for _, e := range r.mapping(v).entries {
		r.report(e.value, r.target.Gate(e.key, r.flag(e.value, false)))
	}
}

// oldestSystemImages are the first releases that take the installer's configuration.
var oldestSystemImages = map[string]string{"coredns": "1.7.0", "etcd": "3.4.0"}

// outdated says why a system image cannot run here, if its tag shows that.
func outdated(name, reference string) (why string) {
	reference, _, _ = strings.Cut(reference, "@")
	tag := reference[strings.LastIndexAny(reference, ":/")+1:]
	if oldest := oldestSystemImages[name]; oldest != "" && plan.Before(tag, oldest) {
		return "is older than " + oldest + ", the first release that takes the installer's configuration"
	}
	return ""
}

var fileFlag = regexp.MustCompile(`(file|config|-certificate|-key|-authority|-log-path)$`)

// maxPathLength is Linux's.
const maxPathLength = 4096

// sealerAuditPolicy is where sealer put the policy of its image.
const sealerAuditPolicy = "/etc/kubernetes/audit-policy.yml"

// hidden reports whether a flag names a file that its static pod, with these further mounts, cannot see.
func hidden(component, name, text string, mounts map[string]bool) bool {
	own, static := plan.KubeadmMounts[component]
	if !static || !fileFlag.MatchString(name) || !path.IsAbs(text) || len(text) > maxPathLength || holds(text)("/dev") {
		return false
	}
	for dir := path.Clean(text); dir != "/"; dir = path.Dir(dir) {
		if mounts[dir] || slices.Contains(own, dir) {
			return false
		}
	}
	return true
}

// checkFiles warns of flags that name a file which will not be there.
func (r *reader) checkFiles(component string, fields mapping, c plan.Component) {
	audits := component == "apiServer" && r.auditLog(fields)
	mounts := map[string]bool{plan.AuditPolicy: audits, plan.AuditLogDir: audits}
	for _, volume := range c.Volumes {
		if audits && (volume.MountPath == plan.AuditPolicy || volume.MountPath == plan.AuditLogDir) {
			r.warn(fields.get("extraVolumes"), "mounts "+volume.MountPath+", as auditLog does, and a pod may do so only once",
				"remove that item")
		}
		mounts[path.Clean(volume.MountPath)] = true
	}
	for _, e := range r.mapping(fields.get("extraArgs")).entries {
		if r.mastersFiles[c.Args[e.key]] {
			continue
		}
		switch text := c.Args[e.key]; {
		case e.key == "audit-policy-file" && text == sealerAuditPolicy:
			r.warn(e.value, "names a file that sealer copied from its image, and that is not written here",
				"write kubernetes.apiServer.auditLog: true in its place, or "+ownFile)
		case hidden(component, e.key, text, mounts):
			r.warn(
				e.value,
				"names a file that the pod cannot see",
				"list it under spec.files, or mount it with kubernetes."+component+".extraVolumes",
			)
		}
	}
}
