package etcd

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
)

const quorumTimeout = 10 * time.Second

// CatchUp returns once a member has every write that was acknowledged before the call.
// The client must have that one member as its endpoint.
func (c *Client) CatchUp(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, quorumTimeout)
	defer cancel()
	if _, err := c.client.Get(ctx, "health"); err != nil {
		return fmt.Errorf("this master's etcd member is not part of a quorum: %w", err)
	}
	return nil
}

// Snapshot streams a member's data, as `etcdctl snapshot save` writes it, until ctx ends. It needs no quorum.
// The client must have that one member as its endpoint.
func (c *Client) Snapshot(ctx context.Context) (data io.Reader, size int64, _ error) {
	stream, err := etcdserverpb.NewMaintenanceClient(c.client.ActiveConnection()).Snapshot(ctx, &etcdserverpb.SnapshotRequest{})
	var first *etcdserverpb.SnapshotResponse
	if err == nil {
		first, err = stream.Recv()
	}
	if err != nil {
		return nil, 0, fmt.Errorf("take a snapshot of etcd: %w", err)
	}
	// The count leaves out the digest that follows the database.
	return &snapshot{stream: stream, unread: first.Blob}, int64(len(first.Blob)) + int64(first.RemainingBytes) + sha256.Size, nil
}

type snapshot struct {
	stream etcdserverpb.Maintenance_SnapshotClient
	unread []byte
}

func (s *snapshot) Read(p []byte) (int, error) {
	for len(s.unread) == 0 {
		next, err := s.stream.Recv()
		if err != nil {
			return 0, err
		}
		s.unread = next.Blob
	}
	n := copy(p, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}
