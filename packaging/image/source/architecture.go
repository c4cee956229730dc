package source

import (
	"archive/tar"
	"debug/elf"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"path"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github.com/sealer-seed/sealer/packaging/image"
)

var machines = map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}

// configFor gives the config of one of Kubernetes' own images, naming the architecture that it was published for.
// The arm64 images of etcd 3.4.13-0 and of several CoreDNS releases say amd64 there, and containerd would refuse them.
func configFor(store *image.Store, c image.Container, arch string) (image.Blob, error) {
	raw, err := store.ReadMetadata(c.ID())
	if err != nil {
		return image.Blob{}, err
	}
	var config map[string]json.RawMessage
	if err := json.Unmarshal(raw, &config); err != nil {
		return image.Blob{}, fmt.Errorf("its config: %w", err)
	}
	var named string
	if json.Unmarshal(config["architecture"], &named) != nil || named == arch {
		return c.Blobs[1], nil //nolint:nilerr // a config that names none is right for any
	}
	program, _, _ := strings.Cut(path.Base(c.Reference), ":")
	for _, layer := range c.Blobs[2:] {
		if machine := machineOf(store, layer, program); machine != elf.EM_NONE && machine != machines[arch] {
			return image.Blob{}, wrongPlatform("linux/"+named, arch)
		}
	}
	config["architecture"] = fmt.Appendf(nil, "%q", arch)
	raw, _ = json.Marshal(config) // it came from JSON
	return putBytes(store, raw)
}

// machineOf tells what the program of this name in a gzipped layer was compiled for, or else gives EM_NONE.
func machineOf(store *image.Store, layer image.Blob, program string) elf.Machine {
	file, err := store.OpenBlob(layer.Digest)
	if err != nil {
		return elf.EM_NONE
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		return elf.EM_NONE
	}
	for files := tar.NewReader(unzipped); ; {
		entry, err := files.Next()
		if err != nil {
			return elf.EM_NONE
		}
		var header elf.Header64
		if path.Base(entry.Name) == program && binary.Read(files, binary.LittleEndian, &header) == nil &&
			string(header.Ident[:len(elf.ELFMAG)]) == elf.ELFMAG {
			return elf.Machine(header.Machine)
		}
	}
}
