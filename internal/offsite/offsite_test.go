package offsite

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sealer-seed/sealer/internal/offsite/offsitetest"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
)

const encrypted = "age-encryption.org/v1\nand the rest"

func day(n int) time.Time { return time.Date(2030, 1, n, 0, 0, 0, 0, time.UTC) }

func keyOn(n int, clusterID string) string {
	return fmt.Sprintf("site/prod/%s/203001%02dT000000Z.backup", clusterID, n)
}

func opened(t *testing.T, settings plan.S3) *Bucket {
	t.Helper()
	b, err := Open(settings, "prod", nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(b.Close)
	return b
}

func upload(ctx context.Context, b *Bucket, n int, text string) (Archive, error) {
	return b.Upload(ctx, "ours", day(n), io.NewSectionReader(strings.NewReader(text), 0, int64(len(text))))
}

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want %q", err, words)
	}
}

func TestOnlyThisClustersArchivesArePruned(t *testing.T) {
	server := offsitetest.New(t)
	foreign := []string{
		keyOn(1, "lost"), keyOn(1, "ours2"), "site/prod/ours/notes.txt", "site/prod/ours/kept/20300101T000000Z.backup",
		"site/prod2/ours/20300101T000000Z.backup", "prod/ours/20300101T000000Z.backup", keyOn(1, "ours") + ".copy",
	}
	for _, key := range append([]string{keyOn(2, "ours"), keyOn(3, "ours")}, foreign...) {
		server.Put(key, nil)
	}
	b := opened(t, server.Settings)
	newest, err := upload(t.Context(), b, 4, encrypted)
	if err == nil {
		err = b.Prune(t.Context(), newest, day(3), 2)
	}
	want := slices.Sorted(slices.Values(append(foreign, keyOn(3, "ours"), keyOn(4, "ours"))))
	if err != nil || !slices.Equal(server.Keys(), want) || newest.URL != "s3://vault/"+keyOn(4, "ours") {
		t.Errorf("beside %s these are left: %q, %v", newest.URL, server.Keys(), err)
	}
}

func TestWhichArchivesGoFirst(t *testing.T) {
	on := func(n int) Archive { return Archive{Taken: day(n), key: keyOn(n, "")} }
	for name, c := range map[string]struct {
		days     []int
		lastGood time.Time
		keep     int
		want     []int
	}{
		"none, below the retention":        {[]int{1, 10}, day(1), 3, nil},
		"the oldest":                       {[]int{1, 2, 3, 10}, day(3), 3, []int{1}},
		"those that were never verified":   {[]int{1, 2, 7, 8, 9, 10}, day(2), 3, []int{7, 8, 9}},
		"one from a clock that was ahead":  {[]int{1, 2, 10, 20}, day(20), 3, []int{20}},
		"the oldest, with no record":       {[]int{1, 2, 3, 10}, time.Time{}, 3, []int{1}},
		"never the one that was just sent": {[]int{10, 20}, day(20), 0, []int{20}},
	} {
		if got := surplus(lists.Map(c.days, on), on(10), c.lastGood, c.keep); !slices.Equal(got, lists.Map(c.want, on)) {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestAnUploadThatIsNotProvenLeavesNothing(t *testing.T) {
	for words, c := range map[string]struct {
		fault offsitetest.Fault
		text  string
	}{
		"came back with other bytes": {offsitetest.Garble, encrypted},
		"read s3://vault/site/prod/": {offsitetest.Refuse(http.MethodGet), encrypted},
		"may list, put, get":         {offsitetest.Refuse(http.MethodPut), encrypted},
		"is not encrypted":           {nil, "every key in the clear"},
	} {
		server := offsitetest.New(t)
		server.SetFault(c.fault)
		_, err := upload(t.Context(), opened(t, server.Settings), 1, c.text)
		wantError(t, err, words)
		if len(server.Keys()) > 0 {
			t.Errorf("%s: the bucket has %q", words, server.Keys())
		}
	}
}

func TestTheNewestIsNeverChosenBetweenClusters(t *testing.T) {
	server := offsitetest.New(t)
	b := opened(t, server.Settings)
	_, err := b.Newest(t.Context(), b.URL())
	wantError(t, err, "there is no archive")
	server.Put(keyOn(1, "lost"), nil)
	server.Put(keyOn(2, "lost"), nil)
	wantLost := func(under string) {
		t.Helper()
		if got, err := b.Newest(t.Context(), under); err != nil || got.key != keyOn(2, "lost") {
			t.Errorf("under %s: got %v, %v", under, got, err)
		}
	}
	wantLost(b.URL())
	server.Put(keyOn(3, "empty"), nil)
	_, err = b.Newest(t.Context(), b.URL())
	wantError(t, err, keyOn(2, "lost"))
	wantError(t, err, keyOn(3, "empty"))
	wantLost(b.URL() + "lost/")
}

func TestNoKeyComesFromTheEnvironment(t *testing.T) {
	server := offsitetest.New(t)
	for _, name := range []string{"AWS_ACCESS_KEY_ID", "MINIO_ACCESS_KEY", "MINIO_ROOT_USER"} {
		t.Setenv(name, server.Settings.AccessKey)
	}
	for _, name := range []string{"AWS_SECRET_ACCESS_KEY", "MINIO_SECRET_KEY", "MINIO_ROOT_PASSWORD"} {
		t.Setenv(name, server.Settings.SecretKey)
	}
	settings := server.Settings
	settings.AccessKey = "another"
	_, err := opened(t, settings).List(t.Context())
	wantError(t, err, "check backup.s3.accessKey")
	settings.AccessKey, settings.SecretKey = "", ""
	_, err = Open(settings, "prod", nil)
	wantError(t, err, "needs accessKey and secretKey")
}

func TestAListingThatIsCalledOffIsNotAnEmptyOne(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := opened(t, offsitetest.New(t).Settings).List(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestASlowTransferLastsUntilItStalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		defer near.Close()
		const pieces = 1000
		go func() {
			for range pieces {
				time.Sleep(stallTimeout / 2)
				_, _ = far.Read(make([]byte, 1)) // the writer sees any failure
			}
		}()
		// The answer is waited for all through an upload.
		conn, answer := watchedConn{near}, make(chan error, 1)
		go func() {
			_, err := conn.Read(make([]byte, 1))
			answer <- err
		}()
		for i := range pieces {
			if _, err := conn.Write([]byte{0}); err != nil || len(answer) > 0 {
				t.Fatalf("piece %d: %v", i, err)
			}
		}
		if err := <-answer; !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("got %v", err)
		}
	})
}
