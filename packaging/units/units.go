// Package units holds the systemd units that the agent installs. They are
// constant: no text of a user's ever enters a unit.
package units

import _ "embed" // for the unit files

// Unit is a systemd service.
type Unit struct {
	Name    string
	Content string
}

// Path is where the unit is installed.
func (u Unit) Path() string { return "/etc/systemd/system/" + u.Name }

var (
	//go:embed sealer-agent.service
	agent string
	//go:embed sealer-node.service
	node string
	//go:embed containerd.service
	containerd string
	//go:embed kubelet.service
	kubelet string
)

// The units of a host.
var (
	Agent      = Unit{"sealer-agent.service", agent}
	Node       = Unit{"sealer-node.service", node}
	Containerd = Unit{"containerd.service", containerd}
	Kubelet    = Unit{"kubelet.service", kubelet}
)

// StartLimitSince is the first systemd that reads the units' StartLimitIntervalSec.
const StartLimitSince = 230

// NoStartLimit is a drop-in that says the same to an older one, which otherwise gives up a service after five starts in ten seconds.
// Only Node restarts that fast.
const NoStartLimit = "# Written by sealer.\n[Service]\nStartLimitInterval=0\n"
