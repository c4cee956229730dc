package source

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github.com/sealer-seed/sealer/packaging/image"
)

// release is one upstream download: a program, or a gzipped tar of several.
type release struct {
	url, checksumURL *url.URL
	// sharedChecksums is set when the checksum file covers other files too.
	sharedChecksums bool
	component       image.Component
	// program names a bare download; members are the paths wanted from an archive.
	program string
	members []string
	// versionFlag and mirrorFlag are what the user can change when the download fails.
	versionFlag, mirrorFlag string
}

func releasesFor(r Required, arch string) []release {
	var releases []release
	for _, program := range []string{"kubeadm", "kubelet", "kubectl"} {
		dir := r.mirrors.kubernetes.JoinPath("release", r.Kubernetes, "bin/linux", arch)
		releases = append(releases, release{
			url: dir.JoinPath(program), checksumURL: dir.JoinPath(program + ".sha256"),
			component: image.Kubernetes, program: program,
			versionFlag: "--kubernetes", mirrorFlag: "--kubernetes-mirror",
		})
	}
	if helm := fmt.Sprintf("helm-v%s-linux-%s.tar.gz", r.HelmVersion, arch); r.Helm {
		releases = append(releases, release{
			url: r.mirrors.helm.JoinPath(helm), checksumURL: r.mirrors.helm.JoinPath(helm + ".sha256sum"),
			component: image.Helm, members: []string{"linux-" + arch + "/helm"},
			versionFlag: "--helm-version", mirrorFlag: "--helm-mirror",
		})
	}
	asset := func(project, version, file string) *url.URL {
		return r.mirrors.gitHub.JoinPath(project, "releases/download", "v"+version, file)
	}
	containerd := fmt.Sprintf("containerd-static-%s-linux-%s.tar.gz", r.ContainerdVersion, arch)
	cni := fmt.Sprintf("cni-plugins-linux-%s-v%s.tgz", arch, r.CNIVersion)
	return append(releases, release{
		url:         asset("containerd/containerd", r.ContainerdVersion, containerd),
		checksumURL: asset("containerd/containerd", r.ContainerdVersion, containerd+".sha256sum"),
		component:   image.Runtime, members: []string{"bin/containerd", "bin/containerd-shim-runc-v2", "bin/ctr"},
		versionFlag: "--containerd-version", mirrorFlag: "--github-mirror",
	}, release{
		url:         asset("opencontainers/runc", r.RuncVersion, "runc."+arch),
		checksumURL: asset("opencontainers/runc", r.RuncVersion, "runc.sha256sum"), sharedChecksums: true,
		component: image.Runtime, program: "runc",
		versionFlag: "--runc-version", mirrorFlag: "--github-mirror",
	}, release{
		url:         asset("containernetworking/plugins", r.CNIVersion, cni),
		checksumURL: asset("containernetworking/plugins", r.CNIVersion, cni+".sha256"),
		component:   image.CNI, members: []string{"bridge", "host-local", "portmap", "loopback"},
		versionFlag: "--cni-version", mirrorFlag: "--github-mirror",
	})
}

func (r release) gives(f image.File) bool {
	return f.Name == r.program || slices.ContainsFunc(r.members, func(member string) bool { return f.Name == path.Base(member) })
}

// unpack stores the programs of a verified download. No name from an archive reaches the disk.
func (r release) unpack(store *image.Store, download io.Reader) ([]image.File, error) {
	if r.program != "" {
		f, err := store.PutFile(r.program, r.component, download)
		return []image.File{f}, err
	}
	unzipped, err := gzip.NewReader(download)
	if err != nil {
		return nil, err
	}
	var files []image.File
	archive := tar.NewReader(unzipped)
	for wanted := slices.Clone(r.members); len(wanted) > 0; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil, fmt.Errorf("the archive has no regular file %s; check %s", strings.Join(wanted, ", "), r.versionFlag)
		} else if err != nil {
			return nil, err
		}
		i := slices.Index(wanted, path.Clean(header.Name))
		if i < 0 || header.Typeflag != tar.TypeReg {
			continue
		}
		if header.Size > maxDownloadSize {
			return nil, fmt.Errorf("%s: %w", wanted[i], tooLargeError(maxDownloadSize))
		}
		f, err := store.PutFile(path.Base(wanted[i]), r.component, archive)
		if err != nil {
			return nil, err
		}
		files = append(files, f)
		wanted = slices.Delete(wanted, i, i+1)
	}
	return files, nil
}
