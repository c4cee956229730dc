package agents

import (
	"crypto/sha256"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

func TestAnAgentBesideTheSeedServesOnlyItsOwnArchitecture(t *testing.T) {
	header := elf.Header64{Machine: uint16(elf.EM_AARCH64), Version: uint32(elf.EV_CURRENT)}
	copy(header.Ident[:], elf.ELFMAG+"\x02\x01\x01")
	arm, err := binary.Append(nil, binary.LittleEndian, header)
	dir := t.TempDir()
	if err := errors.Join(err, os.Mkdir(filepath.Join(dir, "linux_amd64"), 0o700),
		os.WriteFile(filepath.Join(dir, "linux_amd64", "sealer-agent"), []byte("no program"), 0o600),
		os.WriteFile(filepath.Join(dir, "sealer-agent"), arm, 0o600)); err != nil {
		t.Fatal(err)
	}
	if found := findIn(dir); len(found) != 1 || digestInside(found["arm64"]) != fmt.Sprintf("sha256:%x", sha256.Sum256(arm)) {
		t.Errorf("found %q", found)
	}
}
