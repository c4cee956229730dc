package source

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/opencontainers/go-digest"

	"github.com/sealer-seed/sealer/packaging/image"
)

const (
	maxDownloadSize = 1 << 30
	maxChecksumSize = 1 << 20
)

type tooLargeError int64

func (e tooLargeError) Error() string {
	return fmt.Sprintf("it is over the limit of %d MiB", int64(e)>>20)
}

// fetchRelease goes through a temporary file, so that nothing unverified is parsed or stored.
func (b *builder) fetchRelease(ctx context.Context, r release) ([]image.File, error) {
	want, err := b.fetchChecksum(ctx, r)
	if err != nil {
		return nil, err
	}
	b.progress.printf("downloading %s", display(r.url))
	file, err := b.store.TempFile()
	if err != nil {
		return nil, err
	}
	defer file.Close()

	sum := sha256.New()
	var size int64
	err = b.access.retry(ctx, func() (err error) {
		sum.Reset()
		size, err = b.get(ctx, r.url, maxDownloadSize, io.MultiWriter(file.Writer(), sum))
		return err
	})
	if err != nil {
		return nil, r.explain(r.url, err)
	}
	if got := image.Digest(digest.NewDigest(digest.SHA256, sum)); got != want {
		return nil, fmt.Errorf("download %s: its checksum is %s, but %s says %s; try again, or use another server with %s",
			display(r.url), got, display(r.checksumURL), want, r.mirrorFlag)
	}
	files, err := r.unpack(b.store, io.NewSectionReader(file, 0, size))
	if err != nil {
		return nil, fmt.Errorf("unpack %s: %w", display(r.url), err)
	}
	return files, nil
}

func (b *builder) fetchChecksum(ctx context.Context, r release) (image.Digest, error) {
	var text bytes.Buffer
	err := b.access.retry(ctx, func() error {
		text.Reset()
		_, err := b.get(ctx, r.checksumURL, maxChecksumSize, &text)
		return err
	})
	if err != nil {
		return "", r.explain(r.checksumURL, err)
	}
	// Lines are a digest and perhaps a file name. runc wraps them in a PGP signature.
	file := path.Base(r.url.Path)
	for line := range strings.Lines(text.String()) {
		fields := strings.Fields(line)
		if len(fields) == 0 {
			continue
		}
		d := image.Digest("sha256:" + strings.ToLower(fields[0]))
		namesFile := len(fields) == 2 && path.Base(strings.TrimPrefix(fields[1], "*")) == file
		if d.Validate() == nil && (namesFile || !r.sharedChecksums) {
			return d, nil
		}
	}
	return "", fmt.Errorf("%s holds no SHA-256 checksum for %s; check %s", display(r.checksumURL), file, r.mirrorFlag)
}

func (b *builder) get(ctx context.Context, u *url.URL, limit int64, w io.Writer) (int64, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return 0, err
	}
	// Go would unzip a .tar.gz that a mirror labels with Content-Encoding.
	req.Header.Set("Accept-Encoding", "identity")
	resp, err := (&http.Client{Transport: b.access}).Do(req)
	if err != nil {
		return 0, errors.Unwrap(err) // drop the *url.Error, which repeats the URL with its user name
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return 0, &transport.Error{StatusCode: resp.StatusCode}
	}
	if resp.ContentLength > limit {
		return 0, tooLargeError(limit)
	}
	n, err := io.Copy(w, io.LimitReader(resp.Body, limit+1))
	if n > limit {
		return n, tooLargeError(limit)
	}
	return n, err
}

func (r release) explain(u *url.URL, err error) error {
	switch status := statusOf(err); {
	case status == http.StatusNotFound:
		return fmt.Errorf(
			"download %s: %w; check that the version exists (%s) and that the server has it (%s)",
			display(u),
			err,
			r.versionFlag,
			r.mirrorFlag,
		)
	case status != 0 || isConnectionError(err):
		return fmt.Errorf("download %s: %w; check the network and HTTPS_PROXY, or use another server with %s", display(u), err, r.mirrorFlag)
	}
	return fmt.Errorf("download %s: %w", display(u), err)
}

// display leaves out credentials; a user name alone may be a token.
func display(u *url.URL) string {
	public := *u
	public.User = nil
	return public.String()
}
