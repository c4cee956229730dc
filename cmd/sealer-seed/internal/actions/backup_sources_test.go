package actions

import (
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"filippo.io/age"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet/fleettest"
	"github.com/sealer-seed/sealer/internal/offsite/offsitetest"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/clusterfile"
)

const lostCopy = "site/demo/lost/20300101T000000Z.backup"

// lostCluster gives empty hosts, and a Clusterfile for them whose bucket has lostCopy.
func lostCluster(t *testing.T) (_ *site, _ *fleet.Fleet, _ *offsitetest.Server, keyFile string) {
	lost, server, dir := running(t, 1, "m1"), offsitetest.New(t), t.TempDir()
	key, err := age.GenerateX25519Identity()
	fleettest.WantError(t, "make a key", err, "")
	data, err := os.ReadFile(lost.archive(nil, key.Recipient().String()))
	keyFile, caFile := filepath.Join(dir, "key.txt"), filepath.Join(dir, "ca.pem")
	err = errors.Join(err, os.WriteFile(keyFile, []byte(key.String()), 0o600), os.WriteFile(caFile, []byte(server.Settings.CA), 0o600))
	fleettest.WantError(t, "save the files", err, "")
	server.Put(lostCopy, data)

	s := newSite(t, lost.laptop, "m1")
	s.received = s.image.Size()
	f := s.open("m1")
	t.Cleanup(f.Close)
	f.File.Backup.S3 = server.Settings.Place()
	f.File.Backup.S3.Region, f.File.Backup.S3.CAFile = server.Settings.Region, caFile
	f.File.S3Keys.Access.Text, f.File.S3Keys.Secret = server.Settings.AccessKey, clusterfile.Secret{Text: server.Settings.SecretKey}
	return s, f, server, keyFile
}

func TestTheBucketAloneBuildsTheClusterAgain(t *testing.T) {
	t.Parallel()
	s, f, server, keyFile := lostCluster(t)
	_, err := Restore(t.Context(), f, NewestOffSite, keyFile, ApplyOptions{Confirm: errors.New})
	fleettest.WantError(t, "restore", err, "")
	s.wantRestored("m1")
	var committed plan.Spec
	s.with(func() { committed = s.state.Spec })
	if got := committed.Backup.S3; got.SecretKey != server.Settings.SecretKey || got.CA != server.Settings.CA {
		t.Errorf("the masters get %+v", got)
	}
	inFile, _ := possibleSecrets(f, nil, plan.Spec{})
	if key := server.Settings.SecretKey; !slices.Contains(inFile, key) || !slices.Contains(secretsIn(committed.Settings), key) {
		t.Error("a report is not searched for the key of both the Clusterfile and the spec")
	}
}

func TestVerifyingAndListingOffSiteAskNoHost(t *testing.T) {
	t.Parallel()
	s, f, server, keyFile := lostCluster(t)
	const emptyCopy = "site/demo/empty/20300102T000000Z.backup"
	server.Put(emptyCopy, []byte("age-encryption.org/v1\ncut short"))
	for source, words := range map[string]string{
		"s3://vault/" + lostCopy:       "",
		"s3://vault/site/demo/lost/":   "",
		NewestOffSite:                  "2 clusters of this name",
		"s3://vault/" + emptyCopy:      "cut short or damaged",
		"s3://other/" + lostCopy:       "is not in the Clusterfile's bucket",
		"s3://vault/site/demo/absent/": "there is no archive",
		"stranger:/a.backup":           "does not name one host",
		"C:/a.backup":                  "no such file",
	} {
		lines, err := VerifyBackup(t.Context(), f, source, keyFile)
		fleettest.WantError(t, source, err, words)
		if (err != nil && !badinput.Is(err)) || (err == nil && !strings.Contains(lines[0], lostCopy+" is whole")) {
			t.Errorf("%s: got %q, %v", source, lines, err)
		}
	}
	archives, err := ListBackups(t.Context(), f, true)
	if err != nil || len(archives) != 2 || archives[0].Source != "s3://vault/"+lostCopy || archives[1].ClusterID != "empty" {
		t.Errorf("got %+v, %v", archives, err)
	}
	s.with(func() {
		if len(s.calls) > 0 {
			t.Errorf("it made %q", s.calls)
		}
	})
}

func TestAFetchedArchiveIsNeverOnThisDiskInTheClear(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	const keys = "every key in the clear"
	fetch := func(failure error) (archiveFile, error) {
		return copyArchive("a master", func(to io.Writer) error {
			_, err := io.WriteString(to, keys)
			return errors.Join(err, failure)
		})
	}
	archive, err := fetch(nil)
	fleettest.WantError(t, "fetch it", err, "")
	var read bytes.Buffer
	held, err := os.ReadFile(archive.path)
	err = errors.Join(err, archive.use(func(r io.Reader) error {
		_, err := read.ReadFrom(r)
		return err
	}))
	if err != nil || bytes.Contains(held, []byte(keys)) || read.String() != keys {
		t.Errorf("the file holds %q, and reads as %q: %v", held, read.String(), err)
	}
	archive.close()
	_, err = fetch(io.ErrUnexpectedEOF)
	fleettest.WantError(t, "with the link cut", err, "nothing was changed")
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("these stay: %v", left)
	}
}

func TestAMastersDirectoryIsListed(t *testing.T) {
	if exec.Command("stat", "-c", "%s", ".").Run() != nil {
		t.Skip("this machine's stat is not that of a Linux host")
	}
	const older, ours = "demo_m1.example_upgrade_20300101T000000Z.backup", "demo_m1.example_upgrade_20300102T000000Z_id.backup"
	dir := filepath.Join(t.TempDir(), "a b*")
	fleettest.WantError(t, "make the directory", os.Mkdir(dir, 0o700), "")
	for _, name := range []string{older, ours, "." + ours + "123", "demo2_m1_upgrade_20300101T000000Z.backup", "demo_mine.backup"} {
		fleettest.WantError(t, name, os.WriteFile(filepath.Join(dir, name), []byte("12345"), 0o600), "")
	}
	output, err := exec.Command("sh", "-c", printArchives, "sh", "demo", dir, dir+"/absent").Output()
	want := []KeptArchive{
		{Source: "m1:" + dir + "/" + older, Kind: "upgrade", Taken: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), Size: 5},
		{Source: "m1:" + dir + "/" + ours, Kind: "upgrade", Taken: time.Date(2030, 1, 2, 0, 0, 0, 0, time.UTC), Size: 5, ClusterID: "id"},
	}
	if got := parseArchives("m1", string(output)); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}
