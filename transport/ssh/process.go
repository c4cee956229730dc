package ssh

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/sealer-seed/sealer/internal/parallel"
	"github.com/sealer-seed/sealer/packaging/release"
)

// launcher becomes the command after writing a marker line to both streams. What precedes the
// marker came from the login shell or sudo; input sent after it reaches only the command.
// It extends PATH because sudo on some distributions leaves out /usr/local, and states the format by which an agent refuses an older seed.
var launcher = fmt.Sprintf(
	`echo "started-$1" >&2; echo "started-$1"; shift; PATH=$PATH:/usr/local/sbin:/usr/local/bin:/usr/sbin:/sbin; export %s=%d; exec "$@"`,
	release.SeedFormatVariable,
	release.Format,
)

// process is a command that has started.
type process struct {
	host    *Host
	argv    []string
	session *ssh.Session
	stdin   io.WriteCloser
	stdout  *bufio.Reader
	stderr  *stderrTail
	// keep lets it outlive the context of its launch.
	keep func() bool
}

// notStartedError is a login shell or sudo that exited before the command could start.
type notStartedError struct{ *CommandError }

func (e notStartedError) Error() string {
	return fmt.Sprintf("%s: the login shell or sudo exited with status %d before `%s` started: %s", e.Host, e.ExitCode, e.Command, e.Output)
}

// start returns once the command itself runs.
func (h *Host) start(ctx context.Context, as elevation, argv []string) (*process, error) {
	if len(argv) == 0 || strings.HasPrefix(argv[0], "-") || strings.Contains(strings.Join(argv, ""), "\x00") {
		return nil, fmt.Errorf("%s: %q is not a command: it needs a program's name first, and no NUL", h.label, argv)
	}
	if err := ctx.Err(); err != nil {
		return nil, h.failure(argv, err)
	}
	bounded, cancel := context.WithTimeout(ctx, h.startLimit)
	defer cancel()
	p, err := parallel.Race(bounded, func() (*process, error) { return h.launch(bounded, as, argv) })
	switch {
	case err == nil:
		p.keep()
	case ctx.Err() != nil:
		return nil, h.failure(argv, ctx.Err())
	case bounded.Err() != nil:
		return nil, h.failure(
			argv,
			fmt.Errorf("it did not start within %s; see whether the login shell's start-up files or sudo wait for input", h.startLimit),
		)
	}
	return p, err
}

// launch gives a process that is stopped when ctx ends, unless it is kept before. So none outlives a start that has failed or given up.
func (h *Host) launch(ctx context.Context, as elevation, argv []string) (*process, error) {
	session, err := h.conn.client.NewSession()
	if _, ok := errors.AsType[*ssh.OpenChannelError](err); ok {
		return nil, h.failure(argv, fmt.Errorf("the host refused a session: %w; check MaxSessions in its sshd_config", err))
	}
	if err != nil {
		return nil, h.lost(argv)
	}
	p := &process{host: h, argv: argv, session: session}
	p.keep = context.AfterFunc(ctx, p.stop)
	if err := p.begin(as); err != nil {
		return nil, err
	}
	return p, nil
}

func (p *process) begin(as elevation) error {
	// These fail only in a session that has started, or has its streams already.
	p.stdin, _ = p.session.StdinPipe()
	stdout, _ := p.session.StdoutPipe()
	p.stdout = bufio.NewReader(stdout)
	token := rand.Text()
	marker := []byte("started-" + token + "\n")
	prompter := &sudoPrompter{password: as.password, stdin: p.stdin, wrong: make(chan struct{})}
	p.stderr = &stderrTail{marker: marker, onPrompt: prompter.answer}
	p.session.Stderr = p.stderr
	line := quote(slices.Concat(as.prefix, []string{"/bin/sh", "-c", launcher, "sh", token}, p.argv)...)
	if err := p.session.Start(line); err != nil {
		if errors.Is(err, io.EOF) || isClosed(p.host.conn.ended) {
			return p.host.lost(p.argv)
		}
		// The library's error only repeats the line.
		return p.host.failure(p.argv, errors.New("the host refused to run a command; the account needs a shell"))
	}

	if skipThrough(p.stdout, marker) {
		return nil
	}
	err := p.wait()
	if isClosed(prompter.wrong) {
		return fmt.Errorf(
			"%s: sudo refused the password in %s; set ssh.sudoPasswd to the password that sudo asks this account for",
			p.host.label,
			as.password.field,
		)
	}
	if failed, ok := errors.AsType[*CommandError](err); ok {
		return notStartedError{failed}
	}
	if err == nil {
		return notStartedError{p.commandError(0)}
	}
	return err
}

// skipThrough reads up to the end of the line that ends in marker, and reports whether there was one.
func skipThrough(r *bufio.Reader, marker []byte) bool {
	window := make([]byte, len(marker))
	for !bytes.Equal(window, marker) {
		b, err := r.ReadByte()
		if err != nil {
			return false
		}
		copy(window, window[1:])
		window[len(window)-1] = b
	}
	return true
}

// wait returns how the command ended. Its standard output must have been read to the end.
func (p *process) wait() error {
	err := p.session.Wait()
	_ = p.session.Close()
	if exit, ok := errors.AsType[*ssh.ExitError](err); ok {
		return p.commandError(exit.ExitStatus())
	}
	if err != nil {
		return p.host.lost(p.argv)
	}
	return nil
}

func (p *process) commandError(status int) *CommandError {
	return &CommandError{Host: p.host.label, Command: describe(p.argv), ExitCode: status, Output: p.stderr.String()}
}

// stop ends the command as far as SSH can. It blocks while the network does.
func (p *process) stop() {
	_ = p.session.Signal(ssh.SIGTERM)
	_ = p.session.Close()
}

func (h *Host) lost(argv []string) error {
	return fmt.Errorf(
		"%s: %w: the connection was lost during `%s`; check the host and the network, then run again",
		h.label,
		ErrUnreachable,
		describe(argv),
	)
}
