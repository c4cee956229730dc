package plan

// SetPausedWorkers replaces State.PausedWorkers.
type SetPausedWorkers struct {
	IDs []string `json:"ids,omitempty"`
}
