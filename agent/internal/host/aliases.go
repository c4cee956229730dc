package host

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
)

// HostsFile is shared with the operator, so only the lines with our mark are ours.
const (
	HostsFile = "/etc/hosts"
	aliasMark = " # sealer: hostAliases\n"
)

// NamesLocalhost reports whether the operator's lines give that name an IPv4 loopback address.
func (h *Host) NamesLocalhost() (bool, error) {
	theirs, _, err := h.readHostsFile()
	for line := range strings.Lines(strings.ToLower(theirs)) {
		entry, _, _ := strings.Cut(line, "#")
		if fields := strings.Fields(entry); slices.Contains(fields, "localhost") && strings.HasPrefix(fields[0], "127.") {
			return true, nil
		}
	}
	return false, err
}

func (h *Host) readHostsFile() (theirs, ours string, err error) {
	text, err := h.ReadFile(HostsFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", "", err
	}
	var unmarked, marked strings.Builder
	for line := range strings.Lines(string(text)) {
		if strings.HasSuffix(line, aliasMark) {
			marked.WriteString(line)
		} else {
			unmarked.WriteString(line)
		}
	}
	return unmarked.String(), marked.String(), nil
}

// SetAliases gives the hosts file these lines of ours and no others.
func (h *Host) SetAliases(lines []string) error {
	theirs, ours, err := h.readHostsFile()
	if err != nil {
		return err
	}
	var wanted strings.Builder
	for _, line := range lines {
		wanted.WriteString(line + aliasMark)
	}
	if ours == wanted.String() {
		return nil
	}
	if err := h.Permit("write " + HostsFile); err != nil {
		return err
	}
	if theirs != "" && !strings.HasSuffix(theirs, "\n") {
		theirs += "\n"
	}
	// In a container the file is a mount, and cannot be replaced. It is never empty in between.
	file, err := h.Files.OpenFile(HostsFile, os.O_WRONLY|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	size, err := file.WriteString(theirs + wanted.String())
	if err == nil {
		err = file.Truncate(int64(size))
	}
	return errors.Join(err, file.Sync(), file.Close())
}
