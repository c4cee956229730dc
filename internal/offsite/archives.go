package offsite

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/sealer-seed/sealer/internal/backup"
	"github.com/sealer-seed/sealer/plan/lists"
)

// Scheme starts the URL of every off-site archive.
const Scheme = "s3://"

// Archive is one in the bucket.
type Archive struct {
	URL       string
	ClusterID string
	// Taken goes by the name, which a copy of the bucket keeps.
	Taken time.Time
	Size  int64

	key string
}

// List gives the archives of every cluster ID, oldest first. It passes over objects with other names.
func (b *Bucket) List(ctx context.Context) (archives []Archive, _ error) {
	for object := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: b.prefix, Recursive: true}) {
		if object.Err != nil {
			return nil, b.failed("list", b.prefix, object.Err)
		}
		below, inside := strings.CutPrefix(object.Key, b.prefix)
		id, name, _ := strings.Cut(below, "/")
		taken, err := time.Parse(backup.NameInBucket, name)
		if inside && err == nil {
			archives = append(archives, Archive{b.url(object.Key), id, taken, object.Size, object.Key})
		}
	}
	slices.SortStableFunc(archives, func(a, b Archive) int { return a.Taken.Compare(b.Taken) })
	// A listing that is called off just ends.
	return archives, context.Cause(ctx)
}

// Newest finds the last archive whose URL starts so. It does not choose between clusters: the newest
// of all may be of an empty one, which was installed from the same Clusterfile after the real one was lost.
func (b *Bucket) Newest(ctx context.Context, under string) (Archive, error) {
	all, err := b.List(ctx)
	if err != nil {
		return Archive{}, err
	}
	var newest []Archive
	for _, a := range slices.Backward(all) {
		if strings.HasPrefix(a.URL, under) && !slices.ContainsFunc(newest, func(n Archive) bool { return n.ClusterID == a.ClusterID }) {
			newest = append(newest, a)
		}
	}
	if len(newest) != 1 {
		return Archive{}, ChoiceError{under, newest}
	}
	return newest[0], nil
}

// ChoiceError means that no cluster, or more than one, has archives in a place.
type ChoiceError struct {
	under  string
	newest []Archive
}

func (e ChoiceError) Error() string {
	if len(e.newest) == 0 {
		return "there is no archive of this cluster under " + e.under + "; `sealer-seed backup list` shows those that exist"
	}
	lines := lists.Map(e.newest, func(a Archive) string { return fmt.Sprintf("\n  %s (%.1f MiB)", a.URL, float64(a.Size)/(1<<20)) })
	return fmt.Sprintf("%d clusters of this name have archives under %s, and the later may be an empty one; give -i the newest of one:%s",
		len(e.newest), e.under, strings.Join(lines, ""))
}

// URL is that under which List looks.
func (b *Bucket) URL() string { return b.url(b.prefix) }

// Holds reports whether a URL is in this bucket, in whichever folder.
func (b *Bucket) Holds(url string) bool { return strings.HasPrefix(url, b.url("")) }

// Download copies the object at a URL that the bucket Holds.
func (b *Bucket) Download(ctx context.Context, url string, to io.Writer) error {
	key := strings.TrimPrefix(url, b.url(""))
	body, _, _, err := minio.Core{Client: b.client}.GetObject(ctx, b.name, key, minio.GetObjectOptions{})
	if err == nil {
		defer body.Close()
		_, err = io.Copy(to, body)
	}
	return b.failed("read", key, err)
}
