package mirror

import (
	"bytes"
	"fmt"
	"net/http"
	"path"
	"time"

	"github.com/sealer-seed/sealer/packaging/image/source"
	"github.com/sealer-seed/sealer/test/lab/materials"
)

// content is a reply: a file in the cache, or else bytes.
type content struct {
	mediaType string
	file      string
	bytes     []byte
}

func (c content) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", c.mediaType)
	if c.file != "" {
		http.ServeFile(w, r, c.file)
		return
	}
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(c.bytes))
}

const octetStream = "application/octet-stream"

// downloads maps upstream's paths to release files and their checksum files.
type downloads map[string]content

// newDownloads serves containerd, runc and the CNI plugins under their true versions, and under
// the ones that a build asks for by default.
func newDownloads(defaults source.Required, set *materials.Set) downloads {
	d := downloads{}
	for name, blob := range set.Binaries {
		at := "/release/" + defaults.Kubernetes + "/bin/linux/amd64/" + name
		d[at] = content{mediaType: octetStream, file: blob.Path}
		d[at+".sha256"] = content{mediaType: octetStream, bytes: []byte(blob.Digest.Encoded())}
	}
	for _, v := range []string{set.Containerd.Version, defaults.ContainerdVersion} {
		name := "containerd-static-" + v + "-linux-amd64.tar.gz"
		d.addRelease("containerd/containerd", v, name, name+".sha256sum", set.Containerd.Blob)
	}
	for _, v := range []string{set.Runc.Version, defaults.RuncVersion} {
		d.addRelease("opencontainers/runc", v, "runc.amd64", "runc.sha256sum", set.Runc.Blob)
	}
	for _, v := range []string{set.CNI.Version, defaults.CNIVersion} {
		name := "cni-plugins-linux-amd64-v" + v + ".tgz"
		d.addRelease("containernetworking/plugins", v, name, name+".sha256", set.CNI.Blob)
	}
	at := "/helm-v" + set.Helm.Version + "-linux-amd64.tar.gz"
	d[at] = content{mediaType: octetStream, file: set.Helm.Path}
	d[at+".sha256sum"] = content{mediaType: octetStream, bytes: []byte(set.Helm.Digest.Encoded())}
	return d
}

func (d downloads) addRelease(repository, version, name, checksumName string, blob materials.Blob) {
	dir := path.Join("/", repository, "releases/download", "v"+version)
	d[path.Join(dir, name)] = content{mediaType: octetStream, file: blob.Path}
	d[path.Join(dir, checksumName)] = content{mediaType: octetStream, bytes: fmt.Appendf(nil, "%s  %s\n", blob.Digest.Encoded(), name)}
}

func (d downloads) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	reply, ok := d[r.URL.Path]
	if !ok {
		http.NotFound(w, r)
		return
	}
	reply.ServeHTTP(w, r)
}
