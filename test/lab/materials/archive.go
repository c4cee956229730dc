package materials

import (
	"archive/tar"
	"context"
	"encoding/json"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/opencontainers/go-digest"
)

// Blob is a file in the cache.
type Blob struct {
	Path   string `json:"-"`
	Size   int64
	Digest digest.Digest
	// DiffID is the digest of an archive before compression.
	DiffID digest.Digest
}

// member is one name in an archive. With none of From, Link and Text it is a directory.
type member struct {
	Name string
	// From is a file in a cache entry, whose path thus stands for its content.
	From       string
	Link, Text string
	// Mode is 0755 when zero.
	Mode int64
	// Capability is the file's security.capability attribute.
	Capability []byte
}

// file describes a file of another entry, hashing it only once.
func (c cache) file(ctx context.Context, file string) (Blob, error) {
	dir, err := c.entry(ctx, "digest-"+filepath.Base(file), file, func(dir string) error {
		return describe(dir, file, "")
	})
	if err != nil {
		return Blob{}, err
	}
	return described(dir, file)
}

// archive makes a .tar.gz whose bytes depend only on its members.
func (c cache) archive(ctx context.Context, name string, members ...member) (Blob, error) {
	const archiveName = "archive.tar.gz"
	dir, err := c.entry(ctx, "archive-"+name, members, func(dir string) error {
		f, err := os.Create(filepath.Join(dir, archiveName))
		if err != nil {
			return err
		}
		defer f.Close()
		compressed, err := gzip.NewWriterLevel(f, gzip.BestSpeed)
		if err != nil {
			return err
		}
		diffID := digest.SHA256.Digester()
		if err := writeTar(io.MultiWriter(compressed, diffID.Hash()), members); err != nil {
			return err
		}
		if err := compressed.Close(); err != nil {
			return err
		}
		return describe(dir, f.Name(), diffID.Digest())
	})
	if err != nil {
		return Blob{}, err
	}
	return described(dir, filepath.Join(dir, archiveName))
}

func describe(dir, file string, diffID digest.Digest) error {
	f, err := os.Open(file)
	if err != nil {
		return err
	}
	defer f.Close()
	sum := digest.SHA256.Digester()
	size, err := io.Copy(sum.Hash(), f)
	if err != nil {
		return err
	}
	text, err := json.Marshal(Blob{Size: size, Digest: sum.Digest(), DiffID: diffID})
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, "blob.json"), text, 0o644)
}

func described(dir, file string) (Blob, error) {
	text, err := os.ReadFile(filepath.Join(dir, "blob.json"))
	if err != nil {
		return Blob{}, err
	}
	blob := Blob{Path: file}
	err = json.Unmarshal(text, &blob)
	return blob, err
}

// writeTar writes members in name order, with their parent directories.
func writeTar(w io.Writer, members []member) error {
	all := slices.Clone(members)
	for _, m := range members {
		for dir := path.Dir(m.Name); dir != "."; dir = path.Dir(dir) {
			all = append(all, member{Name: dir})
		}
	}
	slices.SortStableFunc(all, func(a, b member) int { return strings.Compare(a.Name, b.Name) })
	archive := tar.NewWriter(w)
	for _, m := range slices.CompactFunc(all, func(a, b member) bool { return a.Name == b.Name }) {
		if err := m.write(archive); err != nil {
			return err
		}
	}
	return archive.Close()
}

func (m member) write(archive *tar.Writer) error {
	header := &tar.Header{Name: m.Name, Typeflag: tar.TypeReg, Mode: m.Mode, ModTime: time.Unix(0, 0)}
	if m.Mode == 0 {
		header.Mode = 0o755
	}
	if m.Capability != nil {
		header.PAXRecords = map[string]string{"SCHILY.xattr.security.capability": string(m.Capability)}
	}
	var content io.Reader = strings.NewReader(m.Text)
	switch {
	case m.From != "":
		f, err := os.Open(m.From)
		if err != nil {
			return err
		}
		defer f.Close()
		info, err := f.Stat()
		if err != nil {
			return err
		}
		content, header.Size = f, info.Size()
	case m.Link != "":
		header.Typeflag, header.Linkname = tar.TypeSymlink, m.Link
	case m.Text != "":
		header.Size = int64(len(m.Text))
	default:
		header.Typeflag, header.Name = tar.TypeDir, m.Name+"/"
	}
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err := io.Copy(archive, content)
	return err
}
