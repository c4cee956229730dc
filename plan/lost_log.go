package plan

import (
	"errors"
	"slices"
)

// This file is about a raft log that is lost, or that has gone back in time.

// ErrLogLost is the state of a cluster whose masters all answer, and can never elect a leader.
var ErrLogLost = errors.New(
	"every master has lost its raft log, so there is no leader; `sealer-seed recover` rebuilds the log, and leaves etcd as it is",
)

// EtcdEpoch rises only with a recovery that may have lost writes of etcd.
func (p Plan) EtcdEpoch() uint64 { return p.Stamp.Epoch - p.LogRebuilds }

// LogIsBehind reports whether a host says that it holds a plan which the masters have forgotten.
func (s Status) LogIsBehind() bool {
	return slices.ContainsFunc(s.Hosts, func(h HostStatus) bool { return h.Failure != nil && h.Failure.Step == LogIsBehind })
}
