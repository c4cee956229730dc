// Package units holds the systemd units that the agent installs. They are
// constant: no text of a user's ever enters a unit.
package units

import _ "embed" // for the unit files

// Unit is a systemd service.
type Unit struct {
	Name    string
	Content string
	// Private keeps its file to root.
	Private bool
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
	Agent      = Unit{Name: "sealer-agent.service", Content: agent}
	Node       = Unit{Name: "sealer-node.service", Content: node}
	Containerd = Unit{Name: "containerd.service", Content: containerd}
	Kubelet    = Unit{Name: "kubelet.service", Content: kubelet}
)

// StartLimitSince is the first systemd that reads the units' StartLimitIntervalSec.
const StartLimitSince = 230

// NoStartLimit is a drop-in that says the same to an older one, which otherwise gives up a service after five starts in ten seconds.
// Only Node restarts that fast.
const NoStartLimit = "# Written by sealer.\n[Service]\nStartLimitInterval=0\n"
