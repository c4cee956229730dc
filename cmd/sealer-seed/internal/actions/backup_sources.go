package actions

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"filippo.io/age"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/internal/offsite"
	"github.com/sealer-seed/sealer/internal/scratch"
	"github.com/sealer-seed/sealer/internal/userfiles"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/clusterfile"
)

// NewestOffSite is the source that stands for the newest archive in the Clusterfile's bucket.
const NewestOffSite = offsite.Scheme

// readS3 fills in the keys and the CA of backup.s3.
func readS3(ctx context.Context, file *clusterfile.File, dir userfiles.Dir) (s plan.S3, mistakes []error) {
	s = file.Backup.S3
	note := func(field string, err error) {
		if err != nil {
			mistakes = append(mistakes, fmt.Errorf("spec.backup.s3.%s: %w", field, err))
		}
	}
	var err error
	s.AccessKey, err = dir.Password(userfiles.Secret(file.S3Keys.Access))
	note("accessKey", err)
	s.SecretKey, err = dir.Password(userfiles.Secret(file.S3Keys.Secret))
	note("secretKey", err)
	if s.CAFile != "" {
		if s.CA, err = readText(ctx, dir, s.CAFile); err == nil {
			s.CA, err = onlyCertificates(s.CA)
		}
		note("caFile", err)
	}
	return s, mistakes
}

// openBucket goes by the Clusterfile alone, and by this machine's proxy.
func openBucket(ctx context.Context, f *fleet.Fleet) (*offsite.Bucket, error) {
	if !f.File.Backup.S3.On() {
		return nil, badinput.Errorf("the Clusterfile has no backup.s3; give it the bucket and its keys")
	}
	settings, mistakes := readS3(ctx, f.File, userfiles.Dir(f.Dir))
	if len(mistakes) > 0 {
		return nil, badinput.Wrap(errors.Join(mistakes...))
	}
	bucket, err := offsite.Open(settings, f.File.Name, http.ProxyFromEnvironment)
	return bucket, badinput.Wrap(err)
}

// archiveFile is an archive on this machine, which can be read any number of times.
type archiveFile struct {
	// source is how the operator knows it.
	source, path string
	// key is set if the file is a temporary copy. It is encrypted to that key, as a master's archive may be in the clear.
	key *age.X25519Identity
}

// fetchArchive takes the path of a file, HOST:PATH or a URL in the bucket. The caller closes the result.
func fetchArchive(ctx context.Context, f *fleet.Fleet, source string) (archiveFile, error) {
	if strings.HasPrefix(source, offsite.Scheme) {
		return fetchOffSite(ctx, f, source)
	}
	host, path, remote := strings.Cut(source, ":/")
	// One letter is a drive of Windows.
	if _, err := os.Lstat(source); err == nil || !remote || len(host) < 2 {
		return archiveFile{source: source, path: source}, nil
	}
	h, err := findNamed(ctx, f, host)
	if err != nil {
		return archiveFile{}, err
	}
	return copyArchive(source, func(to io.Writer) error {
		conn, err := h.Pipe(ctx, "cat", "/"+path)
		if err != nil {
			return err
		}
		defer conn.Close()
		defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
		_, err = io.Copy(to, conn)
		return err
	})
}

// fetchOffSite takes a URL that ends in a slash for the newest archive under it.
func fetchOffSite(ctx context.Context, f *fleet.Fleet, url string) (archiveFile, error) {
	bucket, err := openBucket(ctx, f)
	if err != nil {
		return archiveFile{}, err
	}
	defer bucket.Close()
	if url == NewestOffSite {
		url = bucket.URL()
	}
	if !bucket.Holds(url) {
		return archiveFile{}, badinput.Errorf("%s is not in the Clusterfile's bucket, whose archives are under %s", url, bucket.URL())
	}
	if strings.HasSuffix(url, "/") {
		newest, err := bucket.Newest(ctx, url)
		if errors.As(err, new(offsite.ChoiceError)) {
			err = badinput.Wrap(err)
		}
		if err != nil {
			return archiveFile{}, err
		}
		url = newest.URL
	}
	return copyArchive(url, func(to io.Writer) error { return bucket.Download(ctx, url, to) })
}

func copyArchive(source string, fetch func(io.Writer) error) (archiveFile, error) {
	key, err := age.GenerateX25519Identity()
	if err != nil {
		return archiveFile{}, err
	}
	file, err := scratch.File(func() (*os.File, error) { return os.CreateTemp("", "sealer-archive-") })
	if err != nil {
		return archiveFile{}, fmt.Errorf("%w; set TMPDIR to a directory with room for the archive", err)
	}
	sealed, err := age.Encrypt(file, key.Recipient())
	if err == nil {
		err = errors.Join(fetch(sealed), sealed.Close())
	}
	if err := errors.Join(err, file.Close()); err != nil {
		scratch.Remove(file.Name())
		return archiveFile{}, fmt.Errorf("the archive was not fetched, and nothing was changed: %w", err)
	}
	return archiveFile{source, file.Name(), key}, nil
}

// use gives read the archive from its start.
func (a archiveFile) use(read func(io.Reader) error) error {
	file, err := os.Open(a.path)
	if err != nil {
		return err
	}
	defer file.Close()
	if a.key == nil {
		return read(file)
	}
	opened, err := age.Decrypt(file, a.key)
	if err != nil {
		return err
	}
	return read(opened)
}

func (a archiveFile) close() {
	if a.key != nil {
		scratch.Remove(a.path)
	}
}
