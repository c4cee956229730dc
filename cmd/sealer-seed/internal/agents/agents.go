// Package agents gives the agent's binaries, from inside the seed or from beside it, and spreads them to hosts.
package agents

import (
	"bytes"
	"fmt"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/opencontainers/go-digest"
)

// read returns the gzip of the agent for an architecture.
func read(arch string) ([]byte, error) {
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
	for _, arch := range architectures {
		// One that is missing is reported when a host needs it.
		if file, err := read(arch); err == nil {
			digests[arch] = digestInside(file)
		}
	}
	return digests
})

// digestInside gives the digest of the agent inside a gzip, or nothing if that is damaged.
func digestInside(compressed []byte) string {
	binary, err := gzip.NewReader(bytes.NewReader(compressed))
	if err != nil {
		return ""
	}
	sum, _ := digest.FromReader(binary) // it is empty after an error
	return sum.String()
}
