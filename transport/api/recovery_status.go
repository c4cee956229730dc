package api

import (
	"time"

	"github.com/sealer-seed/sealer/plan"
)

// RecoveryStatus is what a recovery needs to know of a master.
type RecoveryStatus struct {
	// EtcdIntact means that its member has the data that it had.
	EtcdIntact bool `json:"etcdIntact"`
	// EtcdRevision is the newest that its member has, or zero if that does not answer.
	EtcdRevision int64 `json:"etcdRevision"`
	// EtcdHealthy means that its member is part of a quorum.
	EtcdHealthy bool `json:"etcdHealthy"`
	// Recovering means that a recovery from this master was cut short.
	Recovering bool `json:"recovering"`
	// LogEmpty means that it has no raft log.
	LogEmpty bool `json:"logEmpty"`
	// Checkpoint and CheckpointIndex say how far its checkpoint of that log has come.
	Checkpoint      plan.Stamp `json:"checkpoint"`
	CheckpointIndex uint64     `json:"checkpointIndex"`
}

// Certificate is one of a host's certificates.
type Certificate struct {
	Name    string    `json:"name"`
	Expires time.Time `json:"expires"`
}
