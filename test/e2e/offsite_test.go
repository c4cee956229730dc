//go:build e2e && chaos

package e2e

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"filippo.io/age"
	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/sealer-seed/sealer/internal/offsite"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/test/lab"
	"github.com/sealer-seed/sealer/test/lab/materials"
)

const (
	s3Plain, s3TLS = registryIP + ":18333", registryIP + ":18334"
	s3SecretKey    = "a/secret+of-the-bucket"
)

// startS3 runs SeaweedFS with the bucket "vault". The client that it gives is the test's own, beside the product's.
func startS3(t *testing.T) (plan.S3, minio.Core) {
	holdRegistryIP(t)
	program, err := materials.S3Server(t.Context())
	check(t, err)
	dir := t.TempDir()
	cert, key := selfSigned(t)
	logins := `{"identities": [{"name": "lab", "credentials": [{"accessKey": "lab", "secretKey": "` + s3SecretKey + `"}],
		"actions": ["Admin", "Read", "List", "Write"]}]}`
	for name, content := range map[string]string{"tls.crt": cert, "tls.key": key, "logins.json": logins} {
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	cmd := exec.CommandContext(t.Context(), program, strings.Fields(`server -dir=. -ip=127.0.0.1 -master.telemetry=false
		-master.port=18330 -volume.port=18331 -filer.port=18332 -master.volumeSizeLimitMB=64 -volume.max=30 -volume.minFreeSpace=100MiB
		-filer.localSocket=filer.sock -s3.localSocket=s3.sock -s3 -s3.ip.bind=`+registryIP+` -s3.port=18333 -s3.port.https=18334
		-s3.port.iceberg=0 -s3.config=logins.json -s3.cert.file=tls.crt -s3.key.file=tls.key`)...)
	var log bytes.Buffer
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, &log, &log
	check(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Wait() // it is killed
		if t.Failed() {
			t.Logf("the S3 server:\n%s", log.Bytes()[max(0, log.Len()-4000):])
		}
	})
	client, err := minio.NewCore(s3Plain, &minio.Options{Creds: credentials.NewStaticV4("lab", s3SecretKey, ""), MaxRetries: 1})
	check(t, err)
	eventually(t, "the bucket is made", func() error { return client.MakeBucket(t.Context(), "vault", minio.MakeBucketOptions{}) })
	return plan.S3{Endpoint: "https://" + s3TLS, Bucket: "vault", AccessKey: "lab", SecretKey: s3SecretKey, CA: cert}, *client
}

// TestOffSiteServer has a real server do what the one of the unit tests cannot.
func TestOffSiteServer(t *testing.T) {
	settings, client := startS3(t)
	data := make([]byte, 40<<20)
	_, _ = rand.Read(data) // it never fails
	copy(data, "age-encryption.org/v1\n")
	for name, endpoint := range map[string]string{"tls": settings.Endpoint, "plain": "http://" + s3Plain} {
		t.Run("an upload in parts, over "+name, func(t *testing.T) {
			s := settings
			s.Endpoint, s.Folder = endpoint, "a folder ü/"+name
			bucket, err := offsite.Open(s, "prod", nil)
			check(t, err)
			defer bucket.Close()
			prefix := s.Folder + "/prod/"
			for _, id := range []string{"ours", "theirs"} {
				_, err = client.NewMultipartUpload(t.Context(), "vault", prefix+id+"/20200101T000000Z.backup", minio.PutObjectOptions{})
				check(t, err)
			}
			_, err = bucket.Upload(t.Context(), "ours", time.Now().Add(-time.Hour), io.NewSectionReader(bytes.NewReader(data), 0, 1000))
			check(t, err)
			newest, err := bucket.Upload(t.Context(), "ours", time.Now(), io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))))
			check(t, err)
			check(t, bucket.Prune(t.Context(), newest, time.Time{}, 1))
			left, err := bucket.List(t.Context())
			if err != nil || !slices.Equal(left, []offsite.Archive{newest}) {
				t.Errorf("beside %v these are left: %v, %v", newest, left, err)
			}
			var unfinished []string
			for upload := range client.ListIncompleteUploads(t.Context(), "vault", prefix, true) {
				check(t, upload.Err)
				unfinished = append(unfinished, upload.Key)
			}
			if !slices.Equal(unfinished, []string{prefix + "theirs/20200101T000000Z.backup"}) {
				t.Errorf("these uploads are unfinished: %q", unfinished)
			}
		})
	}
	for remedy, spoil := range map[string]func(*plan.S3){
		"backup.s3.secretKey": func(s *plan.S3) { s.SecretKey = "another" },
		"backup.s3.accessKey": func(s *plan.S3) { s.AccessKey = "another" },
		"backup.s3.bucket":    func(s *plan.S3) { s.Bucket = "another" },
		"backup.s3.caFile":    func(s *plan.S3) { s.CA = "" },
	} {
		s := settings
		spoil(&s)
		bucket, err := offsite.Open(s, "prod", nil)
		check(t, err)
		_, err = bucket.List(t.Context())
		wantIn(t, fmt.Sprint(err), remedy)
		bucket.Close()
	}
}

// TestOffSite loses every host and the laptop, and builds the cluster again from its bucket.
func TestOffSite(t *testing.T) {
	bucket, _ := startS3(t)
	s := newSite(t, "vaulted", 1, 1)
	key, err := age.GenerateX25519Identity()
	check(t, err)
	// These are all that outlives the laptop.
	safe := t.TempDir()
	imageArchive := filepath.Join(safe, "image.tar")
	s.seed(t, "save", "kubernetes:"+kubernetes, "-o", imageArchive)
	declare := func(t *testing.T, schedule string) {
		s.write(t, "key.txt", key.String()+"\n")
		s.write(t, "ca.pem", bucket.CA)
		s.declare(t, "image: "+imageArchive, fmt.Sprintf("backup: {%s, recipients: [%s], s3: {endpoint: '%s', bucket: vault, folder: site, "+
			"accessKey: lab, secretKey: {fromEnv: S3_SECRET_KEY}, caFile: ca.pem}}", schedule, key.Recipient(), s3TLS))
	}
	useKey := func(secret string) { s.env = append(s.env, "S3_SECRET_KEY="+secret) }
	awaitCopyAfter := func(t *testing.T, moment time.Time) (status plan.Status) {
		eventually(t, "there is a new off-site backup", func() error {
			if status = s.status(t); !status.OffSite.Taken.After(moment) || len(status.Warnings) > 0 {
				return fmt.Errorf("%+v, with the warnings %q", status.OffSite, status.Warnings)
			}
			return nil
		})
		return status
	}
	offSite := func(t *testing.T) []keptArchive { return s.archives(t, "off-site", "--off-site") }
	restore := []string{"restore", "--timeout", "15m", "--identity", "key.txt"}
	verify := []string{"restore", "--verify", "--identity", "key.txt"}
	const word = "kubectl get secret kept -o jsonpath='{.data.word}' | base64 -d"

	s.ownStore(t)
	useKey(s3SecretKey)
	declare(t, "interval: 12h, retention: 2")
	s.seed(t, apply...)
	var first plan.Status
	var onMaster string
	stage(t, "the install takes the first backups", func(t *testing.T) {
		first = awaitCopyAfter(t, time.Time{})
		onMaster = s.provesAMastersArchive(t, "--identity", "key.txt")
		t.Log(s.expect(t, 0, []string{"status"}, "off-site backup: ", first.OffSite.Archive).stdout)
		t.Log(s.expect(t, 0, []string{"backup", "list"}, first.OffSite.Archive, onMaster).stdout)
		t.Log(s.expect(t, 0, append(verify, "--latest"), first.OffSite.Archive+" is whole", first.CAFingerprint).stdout)
		s.expect(t, 2, []string{"restore", "--verify", "--latest"}, "--identity")
		s.expect(t, 1, append(verify, "-i", onMaster+".gone"), "No such file")
		wantIn(t, s.mastersMetrics(t), fmt.Sprintf("\nsealer_last_offsite_backup_timestamp_seconds %g\n", float64(first.OffSite.Taken.Unix())))
	})
	t.Run("a wrong key is warned of, and costs no archive", func(t *testing.T) {
		useKey("a-wrong-secret")
		defer useKey(s3SecretKey)
		s.seed(t, apply...)
		eventually(t, "the status warns", func() error {
			if status := s.status(t); !strings.Contains(fmt.Sprint(status.Warnings), "backup.s3.secretKey") || status.OffSite.Archive == "" {
				return fmt.Errorf("%+v, with the warnings %q", status.OffSite, status.Warnings)
			}
			return nil
		})
		wantIn(t, s.mastersMetrics(t), "\nsealer_offsite_backup_failing 1\n")
	})
	var kept []keptArchive
	stage(t, "the bucket keeps the newest", func(t *testing.T) {
		sh(t, s.masters[0], "kubectl create secret generic kept --from-literal=word=first-of-many")
		written := time.Now()
		declare(t, "interval: 1m, retention: 2")
		s.seed(t, apply...)
		awaitCopyAfter(t, awaitCopyAfter(t, written).OffSite.Taken)
		eventually(t, "the first is pruned", func() error {
			if kept = offSite(t); len(kept) != 2 || kept[0].Source == first.OffSite.Archive {
				return fmt.Errorf("%+v", kept)
			}
			return nil
		})
	})
	t.Run("the secret key is in no output, log or report, and on no worker", func(t *testing.T) {
		s.wantGetToChangeNothing(t)
		s.seed(t, "events")
		s.seed(t, "report", "-o", "report.tgz")
		for place, text := range map[string]string{
			"the seed's output": s.printed.String(),
			"the report":        local(t, "tar", "-xzOf", filepath.Join(s.dir, "report.tgz")),
			"the master's log":  sh(t, s.masters[0], "journalctl --no-pager -o cat; cat /var/lib/sealer/plan.json"),
			"the worker":        sh(t, s.workers[0], "journalctl --no-pager -o cat; cat /var/lib/sealer/*.json* /var/lib/sealer/node/*.json"),
		} {
			if strings.Contains(text, s3SecretKey) {
				t.Errorf("it is in %s", place)
			}
		}
	})

	// The new hosts may have other addresses, which are all that changes in the Clusterfile.
	hosts, err := lab.NewHosts(t.Context(), s.name, 2)
	check(t, err)
	check(t, os.RemoveAll(s.dir))
	s.masters, s.workers = hosts[:1], hosts[1:]
	s.ownStore(t)
	declare(t, "interval: 1m, retention: 2")
	stage(t, "with every host and the laptop lost, the bucket brings the cluster back", func(t *testing.T) {
		kept = offSite(t)
		untouched := s.inventory(t)
		s.seed(t, append(verify, "--latest")...)
		s.wantInventory(t, untouched)
		s.expect(t, 0, append(restore, "--latest"), kept[len(kept)-1].Source)
		wantReadyNodes(t, s.client(t, ""), 2)
		wantOutput(t, s.masters[0], word, "first-of-many")
		wantPodsTalk(t, s.masters[0], s.masters[0].Name, s.workers[0].Name)
	})
	stage(t, "the new cluster leaves the old one's archives, and neither counts as the newest", func(t *testing.T) {
		status := awaitCopyAfter(t, time.Time{})
		if now := offSite(t); status.CAFingerprint != first.CAFingerprint || len(now) <= len(kept) || !slices.Equal(now[:len(kept)], kept) {
			t.Fatalf("the bucket had %+v, and has %+v; the CA was %s, and is %s", kept, now, first.CAFingerprint, status.CAFingerprint)
		}
		last := kept[len(kept)-1].Source
		t.Log(s.expect(t, 2, append(restore, "--latest"), last, status.ClusterID).stderr)
		s.expect(t, 0, append(verify, "-i", "s3://vault/site/vaulted/"+first.ClusterID+"/"), last+" is whole")
	})
	stage(t, "an archive on a master rolls it back", func(t *testing.T) {
		source := s.provesAMastersArchive(t, "--identity", "key.txt")
		sh(t, s.masters[0], "cp \"$1\" /home/kept.backup; kubectl delete secret kept", source[strings.Index(source, ":/")+1:])
		s.seed(t, append(restore, "--yes", "-i", s.masters[0].IP.String()+":/home/kept.backup")...)
		wantOutput(t, s.masters[0], word, "first-of-many")
	})
}

// mastersMetrics are those of the first master, less the label that all have.
func (s *site) mastersMetrics(t *testing.T) string {
	response, err := http.Get("http://" + s.masters[0].IP.String() + ":7448/metrics")
	check(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	check(t, err)
	return strings.ReplaceAll(string(body), `{cluster="`+s.name+`"}`, "")
}
