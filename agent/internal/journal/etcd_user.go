package journal

// Owner is that of a file or a process. The zero Owner is root.
type Owner struct {
	UID int `json:"uid"`
	GID int `json:"gid"`
}

// EtcdUser says as whom this host's member runs. It is zero for root.
type EtcdUser struct {
	// Owner has the data in Dir. Both are set once no etcd runs as root any more.
	Owner Owner  `json:"owner,omitzero"`
	Dir   string `json:"dir,omitempty"`
	// MadeUser and MadeGroup mean that the host had no such account before.
	MadeUser  bool `json:"madeUser,omitempty"`
	MadeGroup bool `json:"madeGroup,omitempty"`
}
