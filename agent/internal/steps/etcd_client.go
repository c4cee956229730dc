package steps

import (
	"context"

	"github.com/sealer-seed/sealer/internal/etcd"
	"github.com/sealer-seed/sealer/plan"
)

// Etcd is what a master asks of its own member. The methods are those of package etcd.
type Etcd interface {
	HandOver(ctx context.Context, self plan.Host) error
	MaySpare(ctx context.Context, self plan.Host) error
	Revision(ctx context.Context, self plan.Host) (int64, error)
	RemoveOthers(ctx context.Context, self plan.Host) error
	RaiseRevision(memberDir string) error
}

// etcdClient connects for each call. A client that is kept would wait longer and longer before it dials again.
type etcdClient struct{}

func (etcdClient) HandOver(ctx context.Context, self plan.Host) error {
	return etcd.HandOver(ctx, etcd.Connect, self)
}

func (etcdClient) MaySpare(ctx context.Context, self plan.Host) error {
	client, err := etcd.Connect([]plan.Host{self})
	if err != nil {
		return err
	}
	defer client.Close()
	return client.MaySpare(ctx, self)
}

func (etcdClient) Revision(ctx context.Context, self plan.Host) (int64, error) {
	client, err := etcd.Connect([]plan.Host{self})
	if err != nil {
		return 0, err
	}
	defer client.Close()
	return client.Revision(ctx, self)
}

func (etcdClient) RemoveOthers(ctx context.Context, self plan.Host) error {
	client, err := etcd.Connect([]plan.Host{self})
	if err != nil {
		return err
	}
	defer client.Close()
	return client.RemoveOthers(ctx, self)
}

func (etcdClient) RaiseRevision(memberDir string) error { return etcd.RaiseRevision(memberDir) }
