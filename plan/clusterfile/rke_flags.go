package clusterfile

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/sealer-seed/sealer/plan"
)

// flagFields are the flags that a Clusterfile has fields for.
var flagFields = map[string][2]string{
	"cluster-cidr": {"network", "podCIDR"}, "service-cluster-ip-range": {"network", "svcCIDR"},
	"proxy-mode": {"network", "proxyMode"}, "cluster-domain": {"dns", "domain"},
}

// rkeOwnFile matches the files that RKE itself wrote on each host. Those for admission and for a webhook's logins
// are not among them, as nothing here takes their place.
var rkeOwnFile = regexp.MustCompile(`/etc/kubernetes/(ssl/(kube(cfg)?-|encryption\.yaml)|audit-policy\.yaml|cloud-config)`)

// rkeFilesDir takes the operator's own files, since preflight refuses a host that has any in /etc/kubernetes.
const rkeFilesDir = "/etc/kubernetes-files"

func (f *rkeFile) flag(component, name string, at value) {
	text := f.r.text(trimmed(at))
	switch field, has := flagFields[name]; {
	case has && strings.HasSuffix(field[1], "CIDR"):
		f.setRange(field[1], at, text)
	case has:
		f.in(field[0]).setText(field[1], trimmed(at))
	case strings.HasPrefix(name, "node-cidr-mask-size"):
		f.r.warn(at, "is left out: each host gets a /24 here, and a share of an IPv6 range that follows from its size", "check spec.network")
	case rkeOwnFile.MatchString(text):
		f.r.warn(at, "is left out: it names a file that only RKE wrote, and the installer has its own", doWithout)
	case stalls(component, name, text) != "":
		f.r.warn(at, "is left out, as it "+stalls(component, name, text), doWithout)
	default:
		f.soundFlag(component, name, at, text)
	}
}

// soundFlag passes on as much of a flag as the image's Kubernetes takes.
func (f *rkeFile) soundFlag(component, name string, at value, text string) {
	sound, keep, faults := f.r.target.Flag(component, name, text)
	verdict := "is left out, as it "
	if keep {
		verdict = "loses an item, as it "
	}
	for _, fault := range faults {
		if fault.Fatal {
			f.r.warn(at, verdict+fault.Message, doWithout)
		}
	}
	if !keep || !f.setFlag(component, name, at, sound) {
		return
	}
	// RKE mounted all of this directory.
	if holds(sound)(plan.KubernetesDir) && name != "audit-log-path" && hidden(component, name, sound, f.mounts[component]) {
		volume := f.in("kubernetes", component).addMapping("extraVolumes", place(at))
		hostPath := rkeFilesDir + strings.TrimPrefix(sound, plan.KubernetesDir)
		volume.set("hostPath", at, hostPath)
		volume.set("mountPath", at, sound)
		volume.set("readOnly", at, true)
		volume.set("pathType", at, "File")
		f.mounts[component][sound] = true
		f.r.warn(at, "names a file of yours, which extraVolumes now mounts", "before you apply, put it on each master as "+hostPath)
	}
}

// bind reads Docker's HOST:CONTAINER[:MODE,...].
func (f *rkeFile) bind(component string, at value) {
	parts := strings.SplitN(f.r.text(trimmed(at)), ":", 3)
	if len(parts) < 2 || !path.IsAbs(parts[0]) || !path.IsAbs(parts[1]) {
		f.r.warn(at, "is left out: only paths of the host are mounted here", "write /host/path:/pod/path")
		return
	}
	mount := path.Clean(parts[1])
	if f.mounts[component][mount] {
		f.r.warn(at, "is left out: that path is mounted already", doWithout)
		return
	}
	if len(parts) == 3 {
		modes := commaList(parts[2])
		parts = parts[:2]
		if slices.Contains(modes, "ro") {
			parts = append(parts, "ro")
		}
		if slices.ContainsFunc(modes, func(mode string) bool { return mode != "ro" && mode != "rw" }) {
			f.r.warn(at, "keeps only ro or rw of its modes", doWithout)
		}
	}
	f.mounts[component][mount] = true
	f.in("kubernetes", component).add("extraVolumes", at, strings.Join(parts, ":"))
}
