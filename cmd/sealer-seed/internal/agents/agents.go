// Package agents carries the agent's binaries inside the seed.
package agents

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"io"
	"io/fs"
	"sync"

	"github.com/klauspost/compress/gzip"
)

//go:embed binaries
var binaries embed.FS

// Open returns the gzip of the agent for an architecture.
func Open(arch string) (fs.File, error) {
	file, err := binaries.Open("binaries/sealer-agent-linux-" + arch + ".gz")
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
		if file, err := Open(arch); err == nil {
			digests[arch] = Digest(file)
			_ = file.Close() // embedded files do not fail
		}
	}
	return digests
})

// Digest gives the digest of the agent inside a gzip, or nothing if that is damaged.
func Digest(compressed io.Reader) string {
	hash := sha256.New()
	binary, err := gzip.NewReader(compressed)
	if err == nil {
		_, err = io.Copy(hash, binary)
	}
	if err != nil {
		return ""
	}
	return fmt.Sprintf("sha256:%x", hash.Sum(nil))
}
