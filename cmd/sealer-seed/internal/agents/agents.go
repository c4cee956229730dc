// Package agents gives the agent's binaries, from inside the seed or from beside it.
package agents

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"

	"github.com/klauspost/compress/gzip"
)

// Read returns the gzip of the agent for an architecture.
func Read(arch string) ([]byte, error) {
	if file, err := binaries.ReadFile("binaries/sealer-agent-linux-" + arch + ".gz"); err == nil {
		return file, nil
	}
	if file := besideTheSeed()[arch]; file != nil {
		return file, nil
	}
	return nil, fmt.Errorf("this seed has no agent for linux/%s; build it with `make install`, or put that sealer-agent beside it", arch)
}

// Digests gives the digest of each agent that is carried, by architecture. The map is shared.
var Digests = sync.OnceValue(func() map[string]string {
	digests := map[string]string{}
	for _, arch := range slices.Sorted(maps.Values(architectures)) {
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
