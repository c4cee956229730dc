package plan

// Operation is a chore, such as a reboot or the rotation of keys, that the cluster carries out by itself once it is committed.
type Operation struct {
	// Name is the command that asks for it, such as reboot.
	Name string `json:"name"`
	// Automatic means that the leader has begun it unasked.
	Automatic bool `json:"automatic,omitempty"`
	// Detail says what it is about and how far it has come, beyond the count of hosts.
	Detail string `json:"detail,omitempty"`
	// Done and Total count hosts.
	Done  int `json:"done"`
	Total int `json:"total"`
	// Halted says why it does not go on without the operator.
	Halted string `json:"halted,omitempty"`
}
