package coordinator

import (
	"context"
	"errors"
	"io"

	"github.com/sealer-seed/sealer/internal/etcd"
	"github.com/sealer-seed/sealer/plan"
)

// etcdSnapshot is the data of this master's member, and what that may lack.
type etcdSnapshot struct {
	data io.Reader
	size int64
	gaps []string
}

// snapshotEtcd gives data that can be read until ctx ends.
func snapshotEtcd(ctx context.Context, self plan.Host, root plan.DataRoot, withoutQuorum bool) (etcdSnapshot, error) {
	snapshot, err := askForSnapshot(ctx, self, withoutQuorum)
	if err == nil || !withoutQuorum {
		return snapshot, err
	}
	db, openErr := etcd.OpenDatabase(root.Etcd())
	if openErr != nil {
		return etcdSnapshot{}, errors.Join(err, openErr)
	}
	context.AfterFunc(ctx, db.Close)
	gap := "the writes that had not reached etcd's database file on " + self.Address + ", which was copied unchecked, as etcd does not answer there"
	return etcdSnapshot{data: db, size: db.Size(), gaps: []string{gap}}, nil
}

func askForSnapshot(ctx context.Context, self plan.Host, withoutQuorum bool) (s etcdSnapshot, _ error) {
	client, err := etcd.Connect([]plan.Host{self})
	if err != nil {
		return s, err
	}
	context.AfterFunc(ctx, client.Close)
	if !withoutQuorum {
		if err := client.CatchUp(ctx); err != nil {
			return s, err
		}
	}
	switch err := client.CheckHealthy(ctx, self); {
	case withoutQuorum && errors.Is(err, etcd.ErrCorrupt):
		s.gaps = []string{"any of the data, as " + err.Error() + ", and the corrupt member may be that of " + self.Address}
	case err != nil:
		return s, err
	case withoutQuorum:
		s.gaps = []string{"the writes that had not reached " + self.Address + ", as no quorum of etcd confirmed its data"}
	}
	s.data, s.size, err = client.Snapshot(ctx)
	return s, err
}
