package api

// What is in this file, and AgentInfo, passes between builds of different formats. It may gain fields, and loses none.

// ExitOlderSeed is the exit code with which an agent refuses every command of a seed of an older format.
const ExitOlderSeed = 3

// Upgrade is a replacement of a host's agent that is not finished.
type Upgrade struct {
	// Previous is the digest of the agent that the host had.
	Previous string `json:"previous"`
	// Group has Previous, by agent ID, of the hosts that roll back together or not at all. It is empty if this one never does.
	Group map[string]string `json:"group,omitempty"`
	// Started means that the new agent may have run. Until then none can.
	Started bool `json:"started,omitempty"`
}

// UpgradeAction is an argument of `sealer-agent upgrade`, which is always run with the new binary. Each may be killed and run again.
type UpgradeAction string

// An upgrade is the first three actions. A rollback follows the first or the second, and is the last two.
const (
	// SwapAgent stops the agent, installs the new one, keeps a copy of the state and migrates it.
	SwapAgent UpgradeAction = "swap"
	// StartAgent starts the new agent, which changes nothing yet, and moves the node services to it.
	StartAgent UpgradeAction = "start"
	// FinishUpgrade drops the old agent and the copy, and lets the new agent work.
	FinishUpgrade UpgradeAction = "finish"
	// RestoreState stops the agent, and puts the copy back.
	RestoreState UpgradeAction = "restore-state"
	// RestoreAgent puts the old agent back, and starts it.
	RestoreAgent UpgradeAction = "restore-agent"
)

// UpgradeRequest is the standard input of `sealer-agent upgrade`.
type UpgradeRequest struct {
	// Group becomes the Upgrade's.
	Group map[string]string `json:"group,omitempty"`
	// Info is what `identify` is to print while the state is being migrated.
	Info AgentInfo `json:"presence"`
}
