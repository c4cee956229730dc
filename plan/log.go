package plan

import (
	"errors"
	"fmt"
	"slices"
)

// This file is about a raft log that is lost, or that has gone back in time.

// ErrLogLost is the state of a cluster whose masters all answer, and can never elect a leader.
var ErrLogLost = errors.New("every master has lost its raft log, so there is no leader; `sealer-seed recover` rebuilds the log, and leaves etcd as it is")

// Rebuilt is the state with which a new raft log starts beside the old etcd. Its epoch outranks every plan of the lost log.
func (s State) Rebuilt() State {
	s.Stamp.Epoch++
	s.LogRebuilds++
	return s
}

// EtcdEpoch rises only with a recovery that may have lost writes of etcd.
func (p Plan) EtcdEpoch() uint64 { return p.Stamp.Epoch - p.LogRebuilds }

// aheadOfLog is the failure of a host that holds a plan which the log lacks, and so takes none of the log's.
func aheadOfLog(held Stamp) *Failure {
	return &Failure{
		Step:    logIsBehind,
		Message: fmt.Sprintf("it holds a plan, of generation %d, that the masters' raft log lacks, and so takes no other", held.Generation),
		Remedy:  "if the masters' disks were rolled back, run `sealer-seed recover`, and then apply again",
	}
}

// LogIsBehind reports whether a host says that it holds a plan which the masters have forgotten.
func (s Status) LogIsBehind() bool {
	return slices.ContainsFunc(s.Hosts, func(h HostStatus) bool { return h.Failure != nil && h.Failure.Step == logIsBehind })
}
