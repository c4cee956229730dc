package clusterfile

import (
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sealer-seed/sealer/plan"
)

// S3Keys are the login of backup.s3.
type S3Keys struct{ Access, Secret Secret }

const (
	maxFolderLength = 500
	recipientRemedy = "make a key with age-keygen, keep it away from the cluster, and "
)

var (
	// bucketName lets pass the capitals and underscores of Amazon's oldest buckets.
	bucketName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{1,61}[A-Za-z0-9]$`)
	regionName = regexp.MustCompile(`^[A-Za-z0-9_-]*$`)
)

// s3 reads the field of that name in backup, once the rest of that is in f.
func (r *reader) s3(f *File, backup value) {
	at := r.mapping(backup).get("s3")
	m := r.fields(at, "endpoint", "bucket", "folder", "region", "accessKey", "secretKey", "caFile")
	if !at.given() || m.malformed {
		return
	}
	s := plan.S3{
		Endpoint: r.s3Endpoint(m.get("endpoint")), Bucket: r.required(m.get("bucket"), "name a bucket that exists"),
		Folder: strings.Trim(m.text("folder"), "/"), Region: m.text("region"), CAFile: m.text("caFile"),
	}
	named := bucketName.MatchString(s.Bucket) && !strings.Contains(s.Bucket, "..")
	r.check(m.get("bucket"), s.Bucket == "" || named, "write the bucket's name alone, of 3 to 63 characters; a path in it goes in folder")
	odd := slices.ContainsFunc(strings.Split(s.Folder, "/"), func(part string) bool { return part == "" || part == "." || part == ".." })
	r.check(
		m.get("folder"),
		s.Folder == "" || (!odd && len(s.Folder) <= maxFolderLength),
		"write a path such as backups/prod, with no . or .. part",
	)
	r.check(m.get("region"), regionName.MatchString(s.Region), "write a region such as eu-west-1, or leave it out")
	if s.CAFile != "" && strings.HasPrefix(s.Endpoint, "http://") {
		r.fail(m.get("caFile"), "has no effect with plain HTTP", "remove it, or the http://")
	}
	f.Backup.S3, f.S3Keys = s, S3Keys{r.s3Key(m.get("accessKey")), r.s3Key(m.get("secretKey"))}
	switch {
	case r.mapping(backup).get("recipients").empty():
		r.fail(at, "needs backup.recipients, since an archive holds every key and Secret", recipientRemedy+"list its public key there")
	case f.Backup.Interval == 0:
		r.warn(at, "gets no archive while backup.interval is 0; it is only read", "set an interval, unless that is meant")
	}
}

func (r *reader) s3Key(v value) Secret {
	if !v.given() {
		r.fail(v, "is missing", "give it, as in {fromEnv: NAME}; no key is taken from a host's environment or its cloud role")
	}
	return r.secret(v)
}

// s3Endpoint gives a URL with nothing but a scheme, a host and any port.
func (r *reader) s3Endpoint(v value) string {
	const form = "write host[:port], such as s3.eu-west-1.amazonaws.com, with no bucket or login; http:// before it allows plain HTTP"
	text := strings.ToLower(strings.TrimSuffix(r.required(trimmed(v), form), "/"))
	if text == "" {
		return ""
	}
	if !strings.Contains(text, "://") {
		text = "https://" + text
	}
	u, err := url.Parse(text)
	if !r.check(v, err == nil && isEndpoint(u) && text == u.Scheme+"://"+u.Host, form) {
		return ""
	}
	return text
}

func isEndpoint(u *url.URL) bool {
	_, badPort := strconv.ParseUint(u.Port(), 10, 16)
	return (u.Scheme == "https" || u.Scheme == "http") && (isDNSName(u.Hostname()) || strings.HasPrefix(u.Host, "[")) &&
		(u.Port() == "" || badPort == nil)
}

func renderS3(s plan.S3) object {
	if !s.On() {
		return nil
	}
	return object{
		"endpoint": strings.TrimPrefix(s.Endpoint, "https://"), "bucket": s.Bucket, "folder": s.Folder, "region": s.Region,
		"accessKey": s.AccessKey, "secretKey": object{"fromEnv": "S3_SECRET_KEY"}, "caFile": hidePassword(s.CAFile),
	}
}
