package source

import (
	"archive/zip"
	"os"
	"slices"
	"testing"

	"github.com/sealer-seed/sealer/packaging/image"
)

// testdata/saved-images.zip has what Docker 26.1 with each of its image stores, Podman 5.4, skopeo 1.18 and the ctr of containerd 2.3
// saved on amd64. Each had pulled from a registry the same image of two layers, for amd64 and arm64, which has these digests there.
const (
	savedIndex    = "sha256:d606ecdc80726f069a885a671164f8ba3fa3a07a0588d1fea23da3477876f13d"
	savedManifest = "sha256:940d1653a885867a56d1ea43b3f6f1fb39891af4a85b9569a48fb44a46d4fc69"
	savedID       = "sha256:c9b23cd99c6790c6af89218303eaff783d417637c5c04021d8dd7a7f9455fe7f"
	savedArmID    = "sha256:70580f72b98c2771c2c6faa7655ac84c01406173503c46d179cbe9dde27979c7"
)

func TestWhatEachToolReallySavesIsTaken(t *testing.T) {
	saved, err := zip.OpenReader("testdata/saved-images.zip")
	check(t, err)
	defer saved.Close()
	w := newWorkbench(t)
	check(t, os.CopyFS(".", saved))
	const web, db, podmansDB = "docker.io/shop/web:1", "docker.io/library/db:2", "localhost/db:2"
	both := []string{savedIndex, savedManifest}
	for extra, want := range map[string]struct{ names, pins []string }{
		"docker-archive:docker-classic-multi.tar":                {[]string{web, db}, nil},
		"oci-archive:docker-classic-multi.tar":                   {[]string{web, db}, nil},
		"shop/web:1=docker-archive:docker-classic-id.tar":        {[]string{web}, nil},
		"docker-archive:docker-containerd-multi.tar":             {[]string{web, db}, both},
		"docker-archive:docker-containerd-multi.tar:shop/web:1":  {[]string{web}, both},
		"shop/web:1=docker-archive:docker-containerd-pinned.tar": {[]string{web}, both},
		"oci-archive:ctr.tar":                                    {[]string{web}, both},
		"docker-archive:podman-multi.tar":                        {[]string{web, podmansDB}, nil},
		"oci-archive:podman-oci.tar":                             {[]string{web}, nil},
		"oci-archive:podman-oci-short.tar":                       {[]string{podmansDB}, nil},
		"oci:podman-dir":                                         {[]string{web}, nil},
		"docker-archive:skopeo-docker.tar":                       {[]string{web}, nil},
		"oci-archive:skopeo-oci.tar":                             {[]string{web}, []string{savedManifest}},
		"oci-archive:skopeo-oci-all.tar":                         {[]string{web}, both},
		"shop/web:1=oci-archive:skopeo-oci-tagonly.tar":          {[]string{web}, both},
	} {
		img, err := w.add(extra)
		if err != nil {
			t.Errorf("%s: %v", extra, err)
			continue
		}
		wantAllLayers(t, w.store, img)
		names := slices.Concat(w.base.Describe("").Extras, want.names)
		if got := img.Describe("").Extras; !slices.Equal(got, slices.Sorted(slices.Values(names))) {
			t.Errorf("%s gives %v, want %v", extra, got, names)
		}
		for _, name := range want.names {
			wantID(t, img, "amd64", name, savedID)
			for _, pin := range want.pins {
				wantID(t, img, "amd64", name+"@"+pin, savedID)
			}
		}
	}
	for extra, want := range map[string]string{
		"docker-archive:docker-containerd-pinned.tar":                      "write NAME:TAG=",
		"oci-archive:skopeo-oci-tagonly.tar":                               "write NAME:TAG=",
		"shop/web@" + savedIndex + "=docker-archive:docker-classic-id.tar": "another digest",
	} {
		_, err := w.add(extra)
		wantMessage(t, err, want)
	}

	w.Architectures = []string{"amd64", "arm64"}
	img, err := w.add("oci-archive:skopeo-oci-all.tar")
	check(t, err)
	wantID(t, img, "arm64", web+"@"+savedIndex, savedArmID)
	for _, extra := range []string{"docker-archive:docker-containerd-multi.tar", "oci-archive:ctr.tar", "docker-archive:podman-multi.tar"} {
		_, err := w.add(extra)
		wantMessage(t, err, "leave arm64 out of --arch")
	}
}

func wantID(t *testing.T, img *image.Image, arch, ref string, want image.Digest) {
	t.Helper()
	if got := answering(t, img, arch, ref).ID(); got != want {
		t.Errorf("%s for %s has the ID %s, want %s", ref, arch, got, want)
	}
}
