package mirror

import (
	"bytes"
	"fmt"
	"net/http"
	"path"
	"time"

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

func (d downloads) add(set *materials.Set) {
	for name, blob := range set.Binaries {
		at := "/release/" + set.Kubernetes + "/bin/linux/" + set.Arch + "/" + name
		d[at] = content{mediaType: octetStream, file: blob.Path}
		d[at+".sha256"] = content{mediaType: octetStream, bytes: []byte(blob.Digest.Encoded())}
	}
	containerd := "containerd-static-" + set.Containerd.Version + "-linux-" + set.Arch + ".tar.gz"
	d.addRelease("containerd/containerd", containerd, containerd+".sha256sum", set.Containerd)
	d.addRelease("opencontainers/runc", "runc."+set.Arch, "runc.sha256sum", set.Runc)
	cni := "cni-plugins-linux-" + set.Arch + "-v" + set.CNI.Version + ".tgz"
	d.addRelease("containernetworking/plugins", cni, cni+".sha256", set.CNI)
	helm := "/helm-v" + set.Helm.Version + "-linux-" + set.Arch + ".tar.gz"
	d[helm] = content{mediaType: octetStream, file: set.Helm.Path}
	d[helm+".sha256sum"] = content{mediaType: octetStream, bytes: []byte(set.Helm.Digest.Encoded())}
}

// addRelease adds a line to the checksum file, which runc's architectures share.
func (d downloads) addRelease(repository, name, checksumName string, release materials.Release) {
	dir := path.Join("/", repository, "releases/download", "v"+release.Version)
	d[path.Join(dir, name)] = content{mediaType: octetStream, file: release.Path}
	checksums := path.Join(dir, checksumName)
	d[checksums] = content{mediaType: octetStream, bytes: fmt.Appendf(d[checksums].bytes, "%s  %s\n", release.Digest.Encoded(), name)}
}

func (d downloads) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	reply, ok := d[r.URL.Path]
	if !ok {
		http.NotFound(w, r)
		return
	}
	reply.ServeHTTP(w, r)
}
