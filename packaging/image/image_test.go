package image_test

import (
	"encoding/json"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/image/imagetest"
	"github.com/sealer-seed/sealer/plan"
)

func TestDigestDependsOnContentsAlone(t *testing.T) {
	store := open(t, t.TempDir())
	img := imagetest.New(t, store, 1)
	if again := imagetest.New(t, open(t, t.TempDir()), 1); again.Digest != img.Digest {
		t.Error("the same seed gave two digests")
	}
	if other := imagetest.New(t, store, 2); other.Digest == img.Digest {
		t.Error("two seeds gave one digest")
	}
	reversed := image.NewContents(img.Versions)
	for _, arch := range img.Architectures {
		reversed.Files[arch], reversed.Containers[arch] = img.Files(arch), img.Containers(arch, plan.Master)
		slices.Reverse(reversed.Files[arch])
		slices.Reverse(reversed.Containers[arch])
	}
	again, err := store.Assemble(reversed)
	check(t, err)
	if again.Digest != img.Digest {
		t.Error("the order of the contents changed the digest")
	}
}

func TestBlobsAreChosenByRoleAndOrderedByUrgency(t *testing.T) {
	img := imagetest.New(t, open(t, t.TempDir()), 1)
	owners := map[image.Digest]string{}
	for _, arch := range img.Architectures {
		for _, f := range img.Files(arch) {
			owners[f.Blob.Digest] = string(f.Component)
		}
		for _, c := range slices.Backward(img.Containers(arch, plan.Master)) {
			for _, b := range c.Blobs {
				owners[b.Digest], _, _ = strings.Cut(path.Base(c.Reference), ":")
			}
		}
	}
	order := func(blobs []image.Blob) string {
		var names []string
		for i, b := range blobs {
			if slices.ContainsFunc(blobs[:i], b.Equal) {
				t.Errorf("%s is listed twice", b.Digest)
			}
			names = append(names, owners[b.Digest])
		}
		return strings.Join(slices.Compact(names), " ")
	}
	const controlPlane = "kube-apiserver kube-controller-manager kube-scheduler "
	for want, blobs := range map[string][]image.Blob{
		"runtime kubernetes cni pause kube-proxy coredns busybox":                                         img.BlobsFor("arm64", plan.Worker),
		"runtime kubernetes cni pause etcd " + controlPlane + "kube-proxy coredns busybox":                img.BlobsFor("amd64", plan.Master),
		"runtime kubernetes cni pause etcd " + controlPlane + controlPlane + "kube-proxy coredns busybox": img.Blobs(),
		"": img.BlobsFor("riscv64", plan.Master),
	} {
		if got := order(blobs); got != want {
			t.Errorf("got order %q, want %q", got, want)
		}
	}
	if len(img.Blobs()) != len(owners) || img.Size() < 11*image.ChunkSize/2 || img.Size() > 13*image.ChunkSize/2 {
		t.Errorf("%d of %d blobs, %d bytes", len(img.Blobs()), len(owners), img.Size())
	}
	if got := img.Containers("amd64", plan.Worker); len(got) != 4 || got[2].Extra || !got[3].Extra {
		t.Errorf("a worker runs %v", got)
	}
}

func TestMetadataArrivesInRounds(t *testing.T) {
	dir := t.TempDir()
	from, to := open(t, t.TempDir()), open(t, dir)
	img := imagetest.New(t, from, 1)
	for _, want := range []int{1, 2, 2} {
		_, err := to.Image(img.Digest)
		wantIs(t, err, image.ErrNotFound)
		missing, err := to.MissingMetadata(img.Digest)
		check(t, err)
		if len(missing) != want {
			t.Fatalf("missing %v, want %d blobs", missing, want)
		}
		for _, d := range missing {
			data, err := from.ReadMetadata(d)
			check(t, err)
			wantIs(t, to.PutMetadata(d, data[1:]), image.ErrCorrupt)
			check(t, to.PutMetadata(d, data))
		}
	}
	got, err := to.Image(img.Digest)
	check(t, err)
	if !slices.EqualFunc(got.Blobs(), img.Blobs(), image.Blob.Equal) {
		t.Error("the copy lists other blobs")
	}

	flipByte(t, pathOf(dir, "blobs/sha256", img.Digest), 3)
	if missing, err := to.MissingMetadata(img.Digest); err != nil || !slices.Equal(missing, []image.Digest{img.Digest}) {
		t.Errorf("with a damaged index, missing %v, %v", missing, err)
	}
	large := make([]byte, image.MaxMetadataSize+1)
	wantMessage(t, to.PutMetadata(image.DigestOf(large), large), "over the limit")
}

// rewrite stores a copy of an image with the first match of pattern replaced in
// its index, first manifest or first config, and the digests above it repaired.
func rewrite(t *testing.T, store *image.Store, root image.Digest, level, pattern, replacement string) image.Digest {
	read := func(d digest.Digest, into any) {
		data, err := store.ReadMetadata(image.Digest(d))
		check(t, err)
		check(t, json.Unmarshal(data, into))
	}
	write := func(name string, v any, desc *oci.Descriptor) {
		data, err := json.Marshal(v)
		check(t, err)
		if name == level {
			at := regexp.MustCompile(pattern).FindIndex(data)
			data = slices.Concat(data[:at[0]], []byte(replacement), data[at[1]:])
		}
		desc.Digest, desc.Size = digest.FromBytes(data), int64(len(data))
		check(t, store.PutMetadata(image.Digest(desc.Digest), data))
	}
	var (
		index    oci.Index
		manifest oci.Manifest
		config   json.RawMessage
		top      oci.Descriptor
	)
	read(digest.Digest(root), &index)
	read(index.Manifests[0].Digest, &manifest)
	read(manifest.Config.Digest, &config)
	write("config", config, &manifest.Config)
	write("manifest", manifest, &index.Manifests[0])
	write("index", index, &top)
	return image.Digest(top.Digest)
}

func TestInvalidImagesAreRefused(t *testing.T) {
	store := open(t, t.TempDir())
	img := imagetest.New(t, store, 1)
	for _, c := range []struct{ level, pattern, replacement, want string }{
		{"index", `format":"1"`, `format":"2"`, "use a newer release"},
		{"index", `io.sealer`, `org.other`, "not a cluster image"},
		{"index", `arm64`, `amd64`, "lists amd64 twice"},
		{"index", `"size":\d+`, `"size":4000000`, "the limit is"},
		{"index", `"size":\d+`, `"size":5`, "listed with 5"},
		{"index", `sha256:\w+`, `sha256:../x`, "not a sha256 digest"},
		{"manifest", `"kubelet"`, `"../kubelet"`, "not a plain file name"},
		{"manifest", `"kubelet"`, `"/etc/kubelet"`, "not a plain file name"},
		{"manifest", `"kubelet"`, `".."`, "not a plain file name"},
		{"manifest", `"kubelet"`, `"kubeadm"`, "kubeadm is listed twice"},
		{"manifest", `"cni"`, `"gpu"`, "unknown component"},
		{"manifest", `,sha256:\w+`, ``, "lists 1 chunks"},
		{"manifest", `chunks":"sha256`, `chunks":"md5`, "not a sha256 digest"},
		{"manifest", `size":"4096"`, `size":"-1"`, "not the size"},
		{"manifest", `master,node`, `boss`, "not a list of roles"},
		{"manifest", `program.v1`, `program.v9`, "unknown media type"},
		{"config", `amd64`, `arm64`, "config is for architecture"},
		{"config", `"3.6.5-0"`, `"3.6\nx: y"`, "not a version"},
		{"config", `"3.6.5-0"`, `"3.6.6-0"`, "other versions"},
		{"config", `docker.io/library/busybox`, `busybox`, "canonical"},
		{"config", `docker.io/library/busybox`, `../library/busybox`, "container image \"../"},
		{"config", `docker.io/library/busybox`, `docker.io/../../busybox`, "container image \"docker.io/../"},
		{"config", `busybox:lab`, `busybox`, "tag"},
		{"config", `sha256:\w+`, string(img.Digest), "is not a layer"},
		{"config", `,"sha256:\w+"`, ``, "belong to no container"},
	} {
		t.Run(c.want, func(t *testing.T) {
			d := rewrite(t, store, img.Digest, c.level, c.pattern, c.replacement)
			wantMessage(t, store.Tag("bad", d), c.want)
			_, err := store.MissingMetadata(d)
			wantMessage(t, err, c.want)
		})
	}
}
