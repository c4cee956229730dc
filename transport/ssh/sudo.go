package ssh

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// sudo turns %% into %, so a shell that traces the command line never shows the prompt itself.
const (
	sudoPromptFormat = "[sealer-%%-sudo]"
	sudoPrompt       = "[sealer-%-sudo]"
)

// sudoPassword is a password and the Clusterfile field that gave it.
type sudoPassword struct{ field, text string }

// elevation is how a command becomes root. The zero value runs it as the login user.
type elevation struct {
	prefix   []string
	password sudoPassword
}

// sudo speaks English here, so that its refusals can be told apart.
func sudo(flags ...string) []string {
	return slices.Concat([]string{"env", "LC_ALL=C", "sudo"}, flags, []string{"--"})
}

// sudoPrompter sends the password only when sudo asks, so a sudo that needs none cannot pass it on
// to the command.
type sudoPrompter struct {
	password sudoPassword
	stdin    io.WriteCloser
	asked    int
	// wrong is closed when sudo asks again.
	wrong chan struct{}
}

func (s *sudoPrompter) answer() {
	if s.password.text == "" {
		return
	}
	s.asked++
	switch s.asked {
	case 1:
		_, _ = io.WriteString(s.stdin, s.password.text+"\n")
	case 2:
		close(s.wrong)
		_ = s.stdin.Close()
	}
}

// becomeRoot finds the way to root and tries it once.
func (h *Host) becomeRoot(ctx context.Context, e *endpoint) error {
	uid, err := h.run(ctx, elevation{}, nil, "id", "-u")
	if early, ok := errors.AsType[notStartedError](err); ok {
		return fmt.Errorf(
			"%s: %s can log in but not run commands (%s); the account needs a shell, a password that has not expired, and no forced command",
			h.label,
			e.user,
			early.reason(),
		)
	}
	if err != nil || strings.TrimSpace(string(uid)) == "0" {
		return err
	}

	h.root = elevation{prefix: sudo("-n")}
	if e.sudo.text != "" {
		// -k ignores a cached timestamp, which could expire half-way through the work.
		h.root = elevation{prefix: sudo("-k", "-n")}
	}
	_, err = h.run(ctx, h.root, nil, "true")
	refusal, refused := errors.AsType[notStartedError](err)
	if refused && refusal.wantsPassword() && e.sudo.text != "" {
		h.root = elevation{prefix: sudo("-k", "-S", "-p", sudoPromptFormat), password: e.sudo}
		_, err = h.run(ctx, h.root, nil, "true")
		refusal, refused = errors.AsType[notStartedError](err)
	}
	switch {
	case !refused:
		return err
	case refusal.ExitCode == 127:
		return fmt.Errorf("%s: %s is not root and the host has no sudo; install sudo, or log in as root", h.label, e.user)
	case strings.Contains(refusal.Output, "must have a tty"):
		return fmt.Errorf(
			"%s: sudo demands a terminal (requiretty); add `Defaults:%s !requiretty` to its sudoers, or log in as root",
			h.label,
			e.user,
		)
	case refusal.wantsPassword() && e.sudo.text == "":
		return fmt.Errorf(
			"%s: sudo wants a password from %s; set ssh.sudoPasswd in the Clusterfile, or give %s NOPASSWD in sudoers",
			h.label,
			e.user,
			e.user,
		)
	}
	return fmt.Errorf(
		"%s: sudo does not let %s become root (%s); allow %s all commands in sudoers, or log in as root",
		h.label,
		e.user,
		refusal.reason(),
		e.user,
	)
}

// wantsPassword knows the words of sudo and of sudo-rs.
func (e notStartedError) wantsPassword() bool {
	return strings.Contains(e.Output, "password is required") || strings.Contains(e.Output, "authentication is required")
}

// reason is the end of the output, as a lecture or a banner may precede it.
func (e notStartedError) reason() string {
	if e.Output == "" {
		return fmt.Sprintf("exit status %d", e.ExitCode)
	}
	lines := strings.Split(e.Output, "\n")
	return strings.Join(strings.Fields(strings.Join(lines[max(0, len(lines)-2):], " ")), " ")
}
