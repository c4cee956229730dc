package plan

import (
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
)

// The contents of files are in the spec, and again in the plan of each host that gets them. Masters hold all of these in memory.
const (
	// MaxFileBytes bounds the files of a spec together.
	MaxFileBytes = 1 << 20
	// MaxDeliveredBytes bounds the sum over all hosts.
	MaxDeliveredBytes = 16 << 20
)

// File is one that the Clusterfile lists. Its Content is a secret.
type File struct {
	Path    string      `json:"path"`
	Mode    fs.FileMode `json:"mode"`
	Content []byte      `json:"content,omitempty"`
	// FromFile is the path as typed from which the seed fills in Content. Plans have neither it nor Roles.
	FromFile string `json:"fromFile,omitempty"`
	// Roles is empty for all.
	Roles []Role `json:"roles,omitempty"`
}

// IsFor reports whether hosts of a role get the file.
func (f File) IsFor(role Role) bool { return len(f.Roles) == 0 || slices.Contains(f.Roles, role) }

// ComponentFile is a file that a component's settings name. It is part of that component's input, so the two change in one
// rollout slot, and are rolled back together.
type ComponentFile struct {
	File
	// Reader is a static pod, KubeletReader or ContainerdReader.
	Reader string `json:"reader"`
	// ByDirectory means that the settings name a directory which holds it.
	ByDirectory bool `json:"byDirectory,omitempty"`
	// Mount means that the static pod needs a volume to see it.
	Mount bool `json:"mount,omitempty"`
}

// The readers of files, beside the static pods.
const (
	KubeletReader    = "kubelet"
	ContainerdReader = "containerd"
)

// AllFiles lists the cluster's files and every pool's.
func (s Settings) AllFiles() []File {
	files := slices.Clone(s.Files)
	for _, pool := range s.Pools {
		files = append(files, pool.Files...)
	}
	return files
}

// FilesOf lists a host's files by path. Its pool's take the place of the cluster's.
func (s Settings) FilesOf(h Host) (files []File) {
	byPath := map[string]File{}
	for _, f := range slices.Concat(s.Files, s.PoolNamed(h.Pool).Files) {
		if f.IsFor(h.Role) {
			byPath[f.Path] = File{Path: f.Path, Mode: f.Mode, Content: f.Content}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byPath)) {
		files = append(files, byPath[name])
	}
	return files
}

// ListsFile reports whether a host gets a file at this path.
func (s Settings) ListsFile(h Host, path string) bool {
	return slices.ContainsFunc(s.FilesOf(h), func(f File) bool { return f.Path == path })
}

// ComponentFiles lists those of a host's files that these readers name, once for each reader.
func (s Settings) ComponentFiles(h Host, readers ...string) (named []ComponentFile) {
	files := s.FilesOf(h)
	if len(files) == 0 {
		return nil
	}
	paths := s.NamedPaths(h)
	for _, reader := range readers {
		for _, f := range files {
			file, found := ComponentFile{File: f, Reader: reader}, false
			for _, p := range paths {
				if p.Reader == reader && within(f.Path, p.Path) {
					found, file.ByDirectory, file.Mount = true, file.ByDirectory || p.Path != f.Path, file.Mount || p.NoVolume
				}
			}
			if found {
				named = append(named, file)
			}
		}
	}
	return named
}

// ComponentFiles gathers those of the plan's steps.
func (p Plan) ComponentFiles() []ComponentFile {
	containerd, _ := InputOf[ContainerdInput](p, StartContainerd)
	controlPlane, _ := InputOf[ControlPlaneInput](p, WriteControlPlane)
	kubelet, _ := InputOf[KubeletInput](p, StartKubelet)
	return slices.Concat(containerd.Files, controlPlane.Files, kubelet.Files)
}

// OriginalOf is where a host keeps what was at the path of a listed file. It is in a hidden directory, as some programs read
// even the hidden files beside the listed one, and its name has no extension that a search of the tree could match.
func OriginalOf(file string) string {
	return path.Join(path.Dir(file), "."+path.Base(file)+".sealer-original", "file")
}

// within reports whether a clean path is tree, or lies below it.
func within(name, tree string) bool { return tree == "/" || strings.HasPrefix(name+"/", tree+"/") }
