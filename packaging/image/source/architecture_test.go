package source

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/plan"
)

// pushMislabelled publishes, as CoreDNS v1.8.6 is, an index whose arm64 entry has an amd64 config.
func (u *upstream) pushMislabelled(repo string, compiledFor elf.Machine) {
	header := elf.Header64{Machine: uint16(compiledFor)}
	copy(header.Ident[:], elf.ELFMAG)
	program, err := binary.Append(nil, binary.LittleEndian, header)
	check(u.t, err)
	img, _ := container(u.t, repo, "linux/amd64")
	img, err = mutate.AppendLayers(img, static.NewLayer(gzipOf(u.t, tarOf(u.t, []entry{{name: "coredns", data: program}})), types.DockerLayer))
	check(u.t, err)
	entry := mutate.IndexAddendum{Add: img, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: "arm64"}}}
	check(u.t, remote.WriteIndex(u.ref(repo), mutate.AppendManifests(empty.Index, entry)))
}

func TestAConfigThatNamesAnotherArchitectureThanItsIndex(t *testing.T) {
	const coreDNS = "k8s/coredns/coredns:v1.12.1"
	u, o := newUpstream(t)
	o.Architectures = []string{"arm64"}
	store := newStore(t)

	u.pushMislabelled(coreDNS, elf.EM_AARCH64)
	img, err := Build(t.Context(), store, o)
	check(t, err)
	containers := img.Containers("arm64", plan.Worker)
	c := containers[slices.IndexFunc(containers, func(c image.Container) bool { return strings.Contains(c.Reference, "coredns") })]
	raw, err := store.ReadMetadata(c.ID())
	check(t, err)
	config, err := v1.ParseConfigFile(bytes.NewReader(raw))
	check(t, err)
	manifest, err := store.ReadMetadata(c.Manifest)
	check(t, err)
	if config.Architecture != "arm64" || len(config.RootFS.DiffIDs) != 3 || !bytes.Contains(manifest, []byte(c.ID())) {
		t.Errorf("the config is %s, and the manifest %s", raw, manifest)
	}

	// An extra image is kept byte for byte, so containerd would refuse it.
	u.pushMislabelled("library/busybox:lab", elf.EM_AARCH64)
	_, err = Build(t.Context(), store, o)
	wantMessage(t, err, "busybox:lab", "not linux/arm64")

	o.ExtraImages = nil
	u.pushMislabelled(coreDNS, elf.EM_X86_64)
	_, err = Build(t.Context(), store, o)
	wantMessage(t, err, "coredns:v1.12.1", "not linux/arm64")
}
