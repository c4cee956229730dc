//go:build e2e

package e2e

import (
	"fmt"
	"os/exec"
	"testing"

	"github.com/sealer-seed/sealer/packaging/image/imagetest"
)

// fullDisk runs in a mount namespace of its own, with the seed as $0 and a directory that holds two archives as $1.
const fullDisk = `cd "$1"; mkdir disk; mount -t tmpfs -o size=517m tmpfs disk; export SEALER_HOME=$PWD/disk
"$0" load -i 1.tar
rm disk/store/index.json*; echo '{"schemaVersion":2,"manifests":[]}' >disk/store/index.json
if "$0" load -i 2.tar; then exit 1; fi
head -c 4M /dev/zero >disk/store/incoming/123
"$0" load -i 2.tar
mount -o remount,size=5m disk
if cat /dev/zero >disk/filler; then exit 1; fi
"$0" rmi sample:2
"$0" images -o json`

// TestAFullStoreMendsItself has room for one image. Killed loads have left a whole one with no name, and a part of a layer.
func TestAFullStoreMendsItself(t *testing.T) {
	s := newLaptop(t, "full")
	store := s.ownStore(t)
	for seed := range uint64(2) {
		name := fmt.Sprint("sample:", seed+1)
		check(t, store.Tag(name, imagetest.New(t, store, seed).Digest))
		s.seed(t, "save", name, "-o", fmt.Sprint(seed+1, ".tar"))
	}
	output, err := exec.Command("unshare", "--mount", "sh", "-ec", fullDisk, seedBinary, s.dir).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	wantIn(t, string(output), "leaves 512 MiB", "removed sample:2\nfreed ", "[]")
}
