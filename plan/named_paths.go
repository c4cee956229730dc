package plan

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
)

// NamedPath is a file or a directory of a host that a component's settings name.
type NamedPath struct {
	// Reader is as in a ComponentFile, and Setting says in words what names the path.
	Reader, Setting string
	Path            string
	// Needed means that it is a file without which the component does not start.
	Needed bool
	// NoVolume means that Reader is a static pod, and that none of the operator's volumes leads to the path.
	NoVolume bool
}

// KubeadmMounts are what kubeadm lets a static pod see, by the component's name in a Clusterfile.
var KubeadmMounts = map[string][]string{
	"apiServer":         certificateDirs,
	"controllerManager": append([]string{KubernetesDir + "/controller-manager.conf"}, certificateDirs...),
	"scheduler":         {KubernetesDir + "/scheduler.conf"},
}

var certificateDirs = []string{
	PKIDir, "/etc/ssl/certs", "/etc/pki", "/etc/ca-certificates", "/usr/share/ca-certificates", "/usr/local/share/ca-certificates",
}

var (
	// inputSetting matches the flags and fields that name a file to read, and optionalSetting those of them that do without it.
	inputSetting    = regexp.MustCompile(`(?i)(file|config|conf|-certificate|-key|-authority)$`)
	optionalSetting = regexp.MustCompile(`(log-file|lock-file|-id-file|bootstrap-kubeconfig)$`)
	quotedPath      = regexp.MustCompile(`["'](/[^/"'][^"']*)["']`)
)

// NamedPaths lists all that the components on a host name.
func (s Settings) NamedPaths(h Host) []NamedPath {
	k, containerd := s.KubernetesOn(h), s.PoolNamed(h.Pool).Containerd
	// These two are read with no setting that names them.
	named := []NamedPath{{Reader: KubeletReader, Path: "/etc/default/kubelet"}}
	if !h.Facts.ForeignRuntime {
		named = append(named, NamedPath{Reader: ContainerdReader, Path: "/etc/containerd/conf.d"})
	}
	for _, runtime := range containerd.Runtimes {
		named = append(named, NamedPath{Reader: ContainerdReader, Path: runtime.Binary})
	}
	named = slices.Concat(named, quotedPaths(ContainerdReader, "config", containerd.Config, false), flagPaths(KubeletReader, k.Kubelet.Args))
	for _, field := range slices.Sorted(maps.Keys(k.Kubeadm.Kubelet)) {
		named = append(named, quotedPaths(KubeletReader, field, string(k.Kubeadm.Kubelet[field]), inputSetting.MatchString(field))...)
	}
	if h.Role != Master {
		return named
	}
	return slices.Concat(named, podPaths(EtcdPod, k.Etcd), podPaths(APIServerPod, k.APIServer),
		podPaths(ControllerManagerPod, k.ControllerManager), podPaths(SchedulerPod, k.Scheduler))
}

func quotedPaths(reader, field, text string, needed bool) (named []NamedPath) {
	for _, match := range quotedPath.FindAllStringSubmatch(text, -1) {
		named = append(named, NamedPath{Reader: reader, Setting: reader + "'s " + field, Path: path.Clean(match[1]), Needed: needed})
	}
	return named
}

func flagPaths(reader string, flags map[string]string) (named []NamedPath) {
	for _, flag := range slices.Sorted(maps.Keys(flags)) {
		needed := inputSetting.MatchString(flag) && !optionalSetting.MatchString(flag)
		for _, name := range pathsIn(flags[flag]) {
			named = append(named, NamedPath{Reader: reader, Setting: reader + "'s flag " + flag, Path: name, Needed: needed})
		}
	}
	return named
}

// pathsIn finds the absolute paths in a list such as /a.crt,/a.key:example.com. What follows a URL's scheme is none.
func pathsIn(list string) (paths []string) {
	for item := range strings.FieldsFuncSeq(list, func(c rune) bool { return c == ',' || c == ':' }) {
		if path.IsAbs(item) && item != "/" && !strings.HasPrefix(item, "//") {
			paths = append(paths, path.Clean(item))
		}
	}
	return paths
}

// podPaths follows the paths that a static pod names through its volumes to the host.
func podPaths(pod string, c Component) []NamedPath {
	named := flagPaths(pod, c.Args)
	for _, assignment := range c.Env {
		_, value, _ := strings.Cut(assignment, "=")
		for _, name := range pathsIn(value) {
			named = append(named, NamedPath{Reader: pod, Path: name})
		}
	}
	for i := range named {
		p := &named[i]
		volume, mounted := volumeAround(p.Path, c.Volumes)
		p.NoVolume = !mounted
		if mounted {
			p.Path = path.Join(volume.HostPath, strings.TrimPrefix(p.Path, path.Clean(volume.MountPath)))
			p.Needed = p.Needed && volume.PathType != "FileOrCreate"
		}
	}
	for _, volume := range c.Volumes {
		setting := pod + "'s volume " + volume.Name
		named = append(named, NamedPath{Reader: pod, Setting: setting, Path: path.Clean(volume.HostPath), Needed: volume.PathType == "File"})
	}
	return named
}

// volumeAround finds the innermost volume that holds a path of the pod.
func volumeAround(name string, volumes []Volume) (inner Volume, found bool) {
	for _, volume := range volumes {
		if within(name, path.Clean(volume.MountPath)) && len(volume.MountPath) > len(inner.MountPath) {
			inner, found = volume, true
		}
	}
	return inner, found
}

// UnlistedFiles gives the files that a host's components need, and that neither the spec lists nor the installer writes.
// The operator must have put byHand on the host. A static pod cannot see hidden, whether or not they are there.
func (s Spec) UnlistedFiles(h Host) (byHand, hidden []NamedPath) {
	for _, p := range s.NamedPaths(h) {
		if !p.Needed || s.ListsFile(h, p.Path) || within(p.Path, "/dev") || (p.Path == AuditPolicy && s.Kubernetes.AuditLog) {
			continue
		}
		switch {
		case p.NoVolume && !kubeadmShows(p):
			hidden = append(hidden, p)
		case p.Path == AuditPolicy || !s.DataRoot.Reserves(p.Path):
			byHand = append(byHand, p)
		}
	}
	return byHand, hidden
}

func kubeadmShows(p NamedPath) bool {
	mounts := map[string][]string{
		EtcdPod: {PKIDir + "/etcd"}, APIServerPod: KubeadmMounts["apiServer"],
		ControllerManagerPod: KubeadmMounts["controllerManager"], SchedulerPod: KubeadmMounts["scheduler"],
	}
	return slices.ContainsFunc(mounts[p.Reader], func(mount string) bool { return within(p.Path, mount) })
}
