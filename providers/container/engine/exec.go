package engine

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/client"
)

// Exec runs a program as root in a host and returns its standard output, on failure
// too. An error carries the end of both streams. Secrets belong in stdin, which
// may be nil. Ending ctx ends the wait, not the command.
func (e *Engine) Exec(ctx context.Context, name string, stdin io.Reader, program string, args ...string) (string, error) {
	var stdout, both bytes.Buffer
	code, err := e.exec(ctx, name, stdin, io.MultiWriter(&stdout, &both), &both, append([]string{program}, args...))
	if err != nil {
		return stdout.String(), fmt.Errorf("%s: run %s: %w", name, program, err)
	}
	if code != 0 {
		return stdout.String(), fmt.Errorf("%s: %s exited with status %d: %s", name, program, code, lastLines(both.String()))
	}
	return stdout.String(), nil
}

func (e *Engine) exec(ctx context.Context, name string, stdin io.Reader, stdout, stderr io.Writer, argv []string) (int, error) {
	created, err := e.api.ExecCreate(ctx, name, client.ExecCreateOptions{
		User: "0", Cmd: argv, AttachStdin: stdin != nil, AttachStdout: true, AttachStderr: true,
	})
	if err != nil {
		return 0, err
	}
	stream, err := e.api.ExecAttach(ctx, created.ID, client.ExecAttachOptions{})
	if err != nil {
		return 0, err
	}
	defer stream.Close()
	defer context.AfterFunc(ctx, stream.Close)()
	if stdin != nil {
		go func() {
			// A command may exit without reading all; its status tells how it went.
			_, _ = io.Copy(stream.Conn, stdin)
			_ = stream.CloseWrite()
		}()
	}
	if _, err := stdcopy.StdCopy(stdout, stderr, stream.Reader); err != nil {
		return 0, cmp.Or(ctx.Err(), err)
	}
	// The streams may close a moment before the engine has the exit status.
	for {
		state, err := e.api.ExecInspect(ctx, created.ID, client.ExecInspectOptions{})
		if err != nil || !state.Running {
			return state.ExitCode, err
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// ReadFile reads a small file of a stopped host. If there is none, the error is
// fs.ErrNotExist. Use Exec on a running host: to copy a file, older engines
// mount its volumes again, and those mounts may propagate into it.
func (e *Engine) ReadFile(ctx context.Context, name, path string) ([]byte, error) {
	copied, err := e.api.CopyFromContainer(ctx, name, client.CopyFromContainerOptions{SourcePath: path})
	if errdefs.IsNotFound(err) {
		err = fs.ErrNotExist
	}
	if err != nil {
		return nil, fmt.Errorf("%s: read %s: %w", name, path, err)
	}
	defer copied.Content.Close()
	archive := tar.NewReader(copied.Content)
	if _, err := archive.Next(); err != nil {
		return nil, fmt.Errorf("%s: read %s: %w", name, path, err)
	}
	return io.ReadAll(archive)
}
