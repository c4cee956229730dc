package host

import (
	"errors"
	"io/fs"
	"os"
	"strings"
)

// HostsFile is shared with the operator, so only the lines with our mark are ours.
const (
	HostsFile = "/etc/hosts"
	aliasMark = " # sealer: hostAliases\n"
)

// SetAliases gives the hosts file these lines of ours and no others.
func (h *Host) SetAliases(lines []string) error {
	before, err := h.ReadFile(HostsFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	var theirs, ours, wanted strings.Builder
	for line := range strings.Lines(string(before)) {
		if strings.HasSuffix(line, aliasMark) {
			ours.WriteString(line)
		} else {
			theirs.WriteString(line)
		}
	}
	for _, line := range lines {
		wanted.WriteString(line + aliasMark)
	}
	if ours.String() == wanted.String() {
		return nil
	}
	if err := h.Permit("write " + HostsFile); err != nil {
		return err
	}
	if theirs.Len() > 0 && !strings.HasSuffix(theirs.String(), "\n") {
		theirs.WriteString("\n")
	}
	// In a container the file is a mount, and cannot be replaced. It is never empty in between.
	file, err := h.Files.OpenFile(HostsFile, os.O_WRONLY|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	size, err := file.WriteString(theirs.String() + wanted.String())
	if err == nil {
		err = file.Truncate(int64(size))
	}
	return errors.Join(err, file.Sync(), file.Close())
}
