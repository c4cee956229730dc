package api

import "time"

// Examination is the standard output of `sealer-agent examine`, on a master.
type Examination struct {
	// EtcdIntact means that its member has the data that it had.
	EtcdIntact bool `json:"etcdIntact"`
	// EtcdRevision is the newest that its member has, or zero if that does not answer.
	EtcdRevision int64 `json:"etcdRevision"`
	// EtcdHealthy means that its member is part of a quorum.
	EtcdHealthy bool `json:"etcdHealthy"`
	// Recovering means that a recovery from this master was cut short.
	Recovering bool `json:"recovering"`
}

// Certificate is one item of the standard output of `sealer-agent certs`.
type Certificate struct {
	Name    string    `json:"name"`
	Expires time.Time `json:"expires"`
}
