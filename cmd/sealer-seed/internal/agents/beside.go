package agents

import (
	"bytes"
	"debug/elf"
	"os"
	"path/filepath"
	"sync"

	"github.com/klauspost/compress/gzip"
)

var architectures = map[elf.Machine]string{elf.EM_X86_64: "amd64", elf.EM_AARCH64: "arm64"}

// besideTheSeed serves only a seed that carries no agent at all: on a host, the one beside it is the cluster's, of another release.
var besideTheSeed = sync.OnceValue(func() map[string][]byte {
	self, err := os.Executable()
	if _, absent := binaries.ReadDir("binaries"); absent == nil || err != nil {
		return nil
	}
	return findIn(filepath.Dir(self))
})

// findIn looks where `go install` puts an agent, for this platform and for others. The file itself says what it runs on.
func findIn(dir string) map[string][]byte {
	found := map[string][]byte{}
	for _, below := range []string{"linux_amd64", "linux_arm64", "."} {
		data, _ := os.ReadFile(filepath.Join(dir, below, "sealer-agent")) // what cannot be read is no program
		if program, err := elf.NewFile(bytes.NewReader(data)); err == nil && architectures[program.Machine] != "" {
			var compressed bytes.Buffer
			w := gzip.NewWriter(&compressed)
			_, _ = w.Write(data) // a Buffer does not fail
			_ = w.Close()
			found[architectures[program.Machine]] = compressed.Bytes()
		}
	}
	return found
}
