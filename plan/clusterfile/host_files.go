package clusterfile

import (
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sealer-seed/sealer/plan"
)

const (
	defaultFileMode = "0600"
	// maxFiles is for each list, and maxFileName leaves room for the longer names beside a file on its host.
	maxFiles, maxFileName = 100, 200
)

// hostPathText can be told from its neighbours in a flag's value, and needs no escaping.
var hostPathText = regexp.MustCompile(`^(/[A-Za-z0-9._@+-]+)+$`)

func (r *reader) hostPath(v value, example string) string {
	name := r.required(v, "give a path such as "+example)
	valid := hostPathText.MatchString(name) && path.Clean(name) == name && len(name) < maxPathLength && len(path.Base(name)) <= maxFileName
	if name == "" || !r.check(v, valid, "write an absolute path such as "+example+", of letters, digits and . _ @ + -, with no . or .. part") {
		return ""
	}
	return name
}

// files reads one list. under is the cluster's, if this is a pool's.
func (r *reader) files(v value, root plan.DataRoot, under []plan.File) (files []plan.File) {
	for m := range r.listOf(v, "path", "content", "fromFile", "mode", "roles") {
		if len(files) == maxFiles {
			r.fail(v, "lists more than "+strconv.Itoa(maxFiles)+" files", "list fewer")
			break
		}
		at := m.get("path")
		f := plan.File{Path: r.hostPath(at, "/etc/acme.conf"), FromFile: m.text("fromFile"), Mode: r.fileMode(m.get("mode"))}
		if content := r.scalar(m.get("content")); content != "" {
			f.Content = []byte(content)
		}
		for _, item := range r.list(m.get("roles")) {
			f.Roles = append(f.Roles, plan.Role(r.oneOf(item, string(plan.Master), string(plan.Worker))))
		}
		// An empty list would otherwise hand a secret to every host.
		r.check(m.get("roles"), m.get("roles").node == nil || len(f.Roles) > 0, "list master or node, or leave roles out for both")
		if inline := m.get("content").node; (inline != nil && inline.Tag != "!!null") == m.get("fromFile").given() {
			r.fail(m.value, "needs exactly one of content and fromFile", `give one; content: "" makes an empty file`)
		}
		meets := func(other plan.File) bool {
			return (f.IsFor(plan.Master) && other.IsFor(plan.Master)) || (f.IsFor(plan.Worker) && other.IsFor(plan.Worker))
		}
		nests := func(other plan.File) bool {
			return meets(other) && other.Path != f.Path && (holds(f.Path)(other.Path) || holds(other.Path)(f.Path))
		}
		switch {
		case f.Path == "":
			continue
		case root.Reserves(f.Path) || strings.Contains(f.Path, ".sealer-"):
			r.fail(at, "is a path that the installer or the system writes", "choose another, such as one in /etc/kubernetes/site")
		case r.meetsVolumes(f.Path):
			r.fail(at, "is in a directory of local volumes, or in its way", "choose another; a pod gets a file from a ConfigMap or a Secret")
		case slices.ContainsFunc(files, func(other plan.File) bool { return other.Path == f.Path && meets(other) }):
			r.fail(at, "is listed twice for one role", "keep one of the two")
		case slices.ContainsFunc(files, nests) || slices.ContainsFunc(under, nests):
			r.fail(at, "needs a directory where another file is listed, or is the directory of another", "list files only")
		}
		if f.IsFor(plan.Master) {
			put(&r.mastersFiles, f.Path, true)
		}
		files = append(files, f)
	}
	return files
}

func (r *reader) fileMode(v value) fs.FileMode {
	r.usage.at(v).fallback = defaultFileMode
	text := r.text(v)
	if text == "" {
		text = defaultFileMode
	}
	mode, err := strconv.ParseUint(strings.TrimPrefix(text, "0o"), 8, 32)
	valid := r.check(v, err == nil && mode <= uint64(fs.ModePerm), `write permissions in octal, up to "0777"`)
	// Kubernetes' manifests give modes in decimal, and their 256 would here let everyone read and write a secret.
	if owner := mode >> 6; valid && (mode>>3|mode)&0o7&^owner != 0 {
		r.fail(v, "gives others more than the owner", `write it in octal, such as "0400" for the decimal 256, or "0644" for 420`)
	}
	return fs.FileMode(mode).Perm()
}
