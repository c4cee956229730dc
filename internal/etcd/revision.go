package etcd

import (
	"encoding/binary"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"go.etcd.io/bbolt"
)

// raisedBy exceeds the writes that a lost majority can have been ahead.
const raisedBy = 100_000_000

// RaiseRevision makes every revision that a client has seen count as compacted, so that it lists again. The member
// must be stopped, and the only one. It writes what `etcdutl snapshot restore --bump-revision --mark-compacted`
// does, which has no form that keeps the cluster's identity.
func RaiseRevision(memberDir string) error {
	// Before its first snapshot etcd sends a new member its log, which would lack this change.
	if snapshots, _ := filepath.Glob(filepath.Join(memberDir, "snap", "*.snap")); len(snapshots) == 0 {
		return nil
	}
	db, err := bbolt.Open(filepath.Join(memberDir, "snap", "db"), 0o600, &bbolt.Options{Timeout: 10 * time.Second, NoFreelistSync: true})
	if err != nil {
		return fmt.Errorf("open etcd's database: %w", err)
	}
	err = db.Update(func(tx *bbolt.Tx) error {
		keys, meta := tx.Bucket([]byte("key")), tx.Bucket([]byte("meta"))
		if keys == nil || meta == nil {
			return errors.New("it is not etcd's database")
		}
		// A revision is stored as a number, an underscore and a second number.
		var newest uint64
		if last, _ := keys.Cursor().Last(); len(last) >= 8 {
			newest = binary.BigEndian.Uint64(last)
		}
		raised := binary.BigEndian.AppendUint64(append(binary.BigEndian.AppendUint64(nil, newest+raisedBy), '_'), 0)
		return errors.Join(keys.Put(raised, []byte{}), meta.Put([]byte("scheduledCompactRev"), raised))
	})
	if err = errors.Join(err, db.Close()); err != nil {
		return fmt.Errorf("raise etcd's revision: %w", err)
	}
	return nil
}
