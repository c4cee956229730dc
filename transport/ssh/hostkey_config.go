package ssh

import (
	"bytes"
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// knownHosts gathers what the configuration says of e's host key. A provider's host has only its own file.
func (c *hostConfig) knownHosts(e *endpoint, ownFile string) (k knownHosts, err error) {
	alias := c.first("hostkeyalias")
	k.name, k.principal = strings.ToLower(cmp.Or(alias, knownhosts.Normalize(e.address()))), strings.ToLower(cmp.Or(alias, e.host))
	if ownFile != "" {
		k.files, k.recordIn = []string{ownFile}, ownFile
		return k, nil
	}
	own, err := c.pathsOf(e, "userknownhostsfile", "~/.ssh/known_hosts", "~/.ssh/known_hosts2")
	if err != nil {
		return k, err
	}
	machine := filepath.Join(c.local.sshDir, "ssh_known_hosts")
	shared, err := c.pathsOf(e, "globalknownhostsfile", machine, machine+"2")
	if err != nil {
		return k, err
	}
	k.files, k.shared, k.recordIn, k.hashed = slices.Concat(own, shared), shared, cmp.Or(own...), c.isOn("hashknownhosts")
	if k.strictBy, err = c.strictBy(); err != nil {
		return k, err
	}
	if k.revoked, err = c.revokedKeys(e); err != nil {
		return k, fmt.Errorf("RevokedHostKeys: %w", err)
	}
	return k, nil
}

// strictBy names the setting, if any, under which a host that is not listed is refused.
func (c *hostConfig) strictBy() (string, error) {
	value, command := strings.ToLower(c.first("stricthostkeychecking")), c.first("knownhostscommand")
	switch {
	// The seed never prompts, and ssh in batch mode refuses where it would ask.
	case slices.Contains([]string{"yes", "true", "ask"}, value):
		return "StrictHostKeyChecking " + value, nil
	case !slices.Contains([]string{"", "accept-new", "no", "false", "off"}, value):
		return "", fmt.Errorf("StrictHostKeyChecking %s is none of yes, ask, accept-new and no; correct it", value)
	// The command may know another key for the host.
	case value == "" && command != "" && !strings.EqualFold(command, "none"):
		return "a KnownHostsCommand, which is not run", nil
	}
	return "", nil
}

// revokedKeys fails on a file that it cannot read, as ssh does.
func (c *hostConfig) revokedKeys(e *endpoint) (revoked []knownKey, _ error) {
	files, err := c.pathsOf(e, "revokedhostkeys")
	if len(files) == 0 {
		return nil, err
	}
	text, err := readText(files[0])
	if err != nil {
		return nil, err
	}
	if bytes.HasPrefix(text, []byte("SSHKRL\n")) {
		return nil, fmt.Errorf("%s is a binary KRL, which is not supported; name a file with one public key on each line", files[0])
	}
	for i, line := range bytes.Split(text, []byte("\n")) {
		if key, _, _, _, err := ssh.ParseAuthorizedKey(line); err == nil {
			revoked = append(revoked, knownKey{marker: markRevoked, file: files[0], line: i + 1, key: key})
		}
	}
	return revoked, nil
}
