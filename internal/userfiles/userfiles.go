// Package userfiles reads the keys, secrets and other texts that a user names, and writes the archives.
// The provider that gives a host its password and the login that presents it must read the same text.
package userfiles

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxFileSize = 1 << 20

// Dir is where relative paths resolve; empty is the working directory.
type Dir string

// Secret is what a clusterfile.Secret converts to.
type Secret struct{ Text, FromEnv, FromFile string }

// Path resolves a path as a user types it, a leading ~ included.
func (d Dir) Path(path string) (string, error) {
	if path == "~" || strings.HasPrefix(filepath.ToSlash(path), "~/") {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("expand %s: %w", path, err)
		}
		return filepath.Join(home, path[1:]), nil
	}
	if filepath.IsAbs(path) {
		return path, nil
	}
	return filepath.Join(string(d), path), nil
}

// Read gives the text of a key or a password at a path as a user types it.
func (d Dir) Read(path string) ([]byte, error) {
	path, err := d.Path(path)
	if err != nil {
		return nil, err
	}
	return Read(path)
}

// Read gives the text of a key or a password at a resolved path.
func Read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := Text(file, maxFileSize)
	if errors.Is(err, ErrTooLarge) {
		return nil, fmt.Errorf("%s is over 1 MiB, too large for a key or a password", path)
	}
	return withLineFeeds(text), err
}

// withLineFeeds mends a text whose lines all end in a carriage return alone, which parsers take for one line.
func withLineFeeds(text []byte) []byte {
	if bytes.Contains(text, []byte("\n")) {
		return text
	}
	return bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
}

// ErrTooLarge marks a text that is longer than its limit.
var ErrTooLarge = errors.New("it is over the limit")

// Text reads at most limit bytes of UTF-8, from whatever encoding a byte-order mark names.
func Text(r io.Reader, limit int) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), int64(limit)+1))
	if len(text) > limit {
		return nil, fmt.Errorf("%w of %d bytes", ErrTooLarge, limit)
	}
	return text, err
}

// Document is Text for a manifest or a template. It refuses what is not UTF-8, and gives Unix line endings,
// so the result is the same whichever system saved it.
func Document(r io.Reader, limit int) (string, error) {
	text, err := Text(r, limit)
	if err == nil && !utf8.Valid(text) {
		return "", errors.New("it is not UTF-8 text; save it as that")
	}
	return strings.ReplaceAll(string(withLineFeeds(text)), "\r\n", "\n"), err
}

var blankEnd = regexp.MustCompile(`(\r?\n[ \t]*)+$`)

// Reveal gives a secret's text, which is empty only when none was given.
// A file's last line ending, and blank lines after it, are not part of it.
func (d Dir) Reveal(secret Secret) (string, error) {
	switch {
	case secret.FromEnv != "":
		text := os.Getenv(secret.FromEnv)
		if text == "" {
			return "", fmt.Errorf("the environment variable %s is empty or not set; export it", secret.FromEnv)
		}
		return text, nil
	case secret.FromFile != "":
		content, err := d.Read(secret.FromFile)
		if err != nil {
			return "", fmt.Errorf("%w; correct its fromFile", err)
		}
		text := blankEnd.ReplaceAllString(string(content), "")
		if text == "" {
			return "", fmt.Errorf("%s is empty; write the secret there", secret.FromFile)
		}
		return text, nil
	}
	return secret.Text, nil
}

// Password reveals a secret of one line. sudo and chpasswd would take a second line for other input.
func (d Dir) Password(secret Secret) (string, error) {
	text, err := d.Reveal(secret)
	if strings.ContainsAny(text, "\r\n\x00") {
		return "", errors.New("it holds a line break or a NUL; a password is one line of text")
	}
	return text, err
}
