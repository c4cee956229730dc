package plan

import (
	"path"
	"time"

	"github.com/sealer-seed/sealer/plan/internal/values"
)

// S3 is the bucket that gets off-site backups. No host's plan holds it.
type S3 struct {
	// Endpoint is a URL with no path.
	Endpoint string `json:"endpoint"`
	Bucket   string `json:"bucket"`
	// Folder has no slash at either end.
	Folder    string `json:"folder,omitempty"`
	Region    string `json:"region,omitempty"`
	AccessKey string `json:"accessKey,omitempty"`
	SecretKey string `json:"secretKey,omitempty"`
	// CAFile is the path as typed, and CA its PEM.
	CAFile string `json:"caFile,omitempty"`
	CA     string `json:"ca,omitempty"`
}

// On reports whether there is a bucket.
func (s S3) On() bool { return s.Bucket != "" }

// URL names the bucket and the folder.
func (s S3) URL() string { return "s3://" + path.Join(s.Bucket, s.Folder) }

// Place is s without what it takes to get in.
func (s S3) Place() S3 { return S3{Endpoint: s.Endpoint, Bucket: s.Bucket, Folder: s.Folder} }

// WithoutLogin is what may be shown to others.
func (b Backup) WithoutLogin() Backup {
	b.S3 = S3{Endpoint: b.S3.Endpoint, Bucket: b.S3.Bucket, Folder: b.S3.Folder, Region: b.S3.Region}
	return b
}

// UploadDigest covers the settings whose change calls for a new off-site backup at once, which also tries them.
func (b Backup) UploadDigest() string { return values.DigestOf(b.S3, b.Recipients) }

// OffSiteBackup names that work in Conditions.
const OffSiteBackup = "off-site-backup"

// OffSiteCopy is an archive that was uploaded, and then read back whole.
type OffSiteCopy struct {
	Place S3 `json:"place"`
	// Settings is the UploadDigest with which it was made.
	Settings string    `json:"settings"`
	URL      string    `json:"url"`
	Taken    time.Time `json:"taken"`
}

// OffSiteStatus tells of the newest good copy in the spec's bucket.
type OffSiteStatus struct {
	// Bucket is the URL of the bucket and its folder.
	Bucket string `json:"bucket"`
	// The rest is empty before the first copy. AgeSeconds is by the leader's clock.
	Archive    string    `json:"archive,omitempty"`
	Taken      time.Time `json:"taken,omitzero"`
	AgeSeconds int64     `json:"ageSeconds,omitempty"`
}
