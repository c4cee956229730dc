// Package hostimage holds the recipe of the image that container hosts boot
// from: systemd and sshd on a Debian-family base, with no container runtime.
package hostimage

import (
	"archive/tar"
	"bytes"
	"cmp"
	"crypto/sha256"
	_ "embed" // the recipe travels inside the binary
	"fmt"
	"io"
)

// DefaultBase is the image that hosts are built on unless another is named.
const DefaultBase = "debian:bookworm-slim"

// HostKeyFile is where a host keeps the public SSH key that it made at first boot.
const HostKeyFile = "/etc/ssh/ssh_host_ed25519_key.pub"

var (
	//go:embed context/Dockerfile
	dockerfile string
	//go:embed context/entrypoint.sh
	entrypoint string
	//go:embed context/packages.txt
	packages string
)

// Recipe is all that a Docker engine needs to build the host image.
type Recipe struct {
	// Tag changes whenever the recipe or the name of its base does.
	Tag string
	// Context is the build context, as a tar archive.
	Context []byte
	// Args are the build arguments.
	Args map[string]*string
}

// For returns the recipe on top of base; empty means DefaultBase.
func For(base string) Recipe {
	base = cmp.Or(base, DefaultBase)
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, file := range []struct{ name, text string }{
		{"Dockerfile", dockerfile}, {"entrypoint.sh", entrypoint}, {"packages.txt", packages},
	} {
		// These write fixed names and texts to memory, which cannot fail.
		_ = w.WriteHeader(&tar.Header{Name: file.name, Mode: 0o644, Size: int64(len(file.text))})
		_, _ = io.WriteString(w, file.text)
	}
	_ = w.Close()
	sum := sha256.Sum256(append([]byte(base+"\n"), archive.Bytes()...))
	return Recipe{
		Tag:     fmt.Sprintf("sealer-host:%x", sum[:8]),
		Context: archive.Bytes(),
		Args:    map[string]*string{"BASE": &base},
	}
}
