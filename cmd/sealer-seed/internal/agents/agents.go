// Package agents carries the agent's binaries inside the seed.
package agents

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
)

//go:embed binaries
var binaries embed.FS

// Read returns the gzip of the agent for an architecture.
func Read(arch string) ([]byte, error) {
	file, err := binaries.ReadFile("binaries/sealer-agent-linux-" + arch + ".gz")
	if err != nil {
		return nil, fmt.Errorf("this seed carries no agent for linux/%s; build it with `make build`", arch)
	}
	return file, nil
}

// Digests gives the digest of each agent that is carried, by architecture. The map is shared.
var Digests = sync.OnceValue(func() map[string]string {
	digests := map[string]string{}
	for _, arch := range []string{"amd64", "arm64"} {
		// One that is missing is reported when a host needs it.
		if file, err := Read(arch); err == nil {
			digests[arch] = Digest(file)
		}
	}
	return digests
})

// Digest gives the digest of the agent inside a gzip, or nothing if that is damaged.
func Digest(compressed []byte) string {
	hash := sha256.New()
	binary, err := gzip.NewReader(bytes.NewReader(compressed))
	if err == nil {
		_, err = io.Copy(hash, binary)
	}
	if err != nil {
		return ""
	}
	return fmt.Sprintf("sha256:%x", hash.Sum(nil))
}
