package etcd

import (
	"os"
	"path/filepath"
	"testing"

	"go.etcd.io/bbolt"
)

func TestTheRevisionIsRaisedOnlyWhereNewMembersGetTheDatabase(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "snap")
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	inDatabase := func(use func(keys, meta *bbolt.Bucket) error) {
		db, err := bbolt.Open(filepath.Join(dir, "db"), 0o600, nil)
		must(err)
		must(db.Update(func(tx *bbolt.Tx) error {
			keys, err := tx.CreateBucketIfNotExists([]byte("key"))
			must(err)
			meta, err := tx.CreateBucketIfNotExists([]byte("meta"))
			must(err)
			return use(keys, meta)
		}))
		must(db.Close())
	}
	wantAfterRaising := func(newest, compacted string) {
		t.Helper()
		must(RaiseRevision(filepath.Dir(dir)))
		inDatabase(func(keys, meta *bbolt.Bucket) error {
			if last, _ := keys.Cursor().Last(); string(last) != newest || string(meta.Get([]byte("scheduledCompactRev"))) != compacted {
				t.Errorf("the newest revision is %x, want %x", last, newest)
			}
			return nil
		})
	}
	const seven, raised = "\x00\x00\x00\x00\x00\x00\x00\x07_\x00\x00\x00\x00\x00\x00\x00\x02", "\x00\x00\x00\x00\x05\xf5\xe1\x07_\x00\x00\x00\x00\x00\x00\x00\x00"
	must(os.Mkdir(dir, 0o700))
	inDatabase(func(keys, _ *bbolt.Bucket) error { return keys.Put([]byte(seven), []byte("value")) })
	wantAfterRaising(seven, "")
	must(os.WriteFile(filepath.Join(dir, "0000000000000002-00000000000001f5.snap"), nil, 0o600))
	wantAfterRaising(raised, raised)
}
