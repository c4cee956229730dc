package plan

import "slices"

// The names of the operations that take hosts out of service.
const (
	RebootOperation      = "reboot"
	RestartOperation     = "restart"
	MaintenanceOperation = "maintenance"
)

// The components that run as units, under the names that `restart` takes. The static pods go by their own.
const (
	KubeletComponent      = "kubelet"
	ContainerdComponent   = "containerd"
	NodeServicesComponent = "sealer-node"
)

var controlPlaneComponents = []string{EtcdPod, APIServerPod, ControllerManagerPod, SchedulerPod}

// Components lists what a Chore can restart.
var Components = append([]string{KubeletComponent, ContainerdComponent, NodeServicesComponent}, controlPlaneComponents...)

// Chore is the operator's last request to reboot hosts, or to restart a component on them. It stays in the spec when it is done.
type Chore struct {
	// ID is random, so that no later request can have it, whatever becomes of the log.
	ID string `json:"id"`
	// Restart is one of Components, or empty for a reboot.
	Restart string `json:"restart,omitempty"`
	// Run is a script that must succeed before each reboot. It may hold secrets.
	Run string `json:"run,omitempty"`
	// Hosts holds agent IDs, so a host that joins or is re-imaged later has no part in it.
	Hosts []string `json:"hosts"`
}

// Operation is the name under which the status lists it.
func (c Chore) Operation() string {
	if c.Restart == "" {
		return RebootOperation
	}
	return RestartOperation
}

// Fits reports whether a host has what is to restart, as ours.
func (c Chore) Fits(h Host) bool {
	if c.Restart == ContainerdComponent {
		return !h.Facts.ForeignRuntime
	}
	return h.Role == Master || !slices.Contains(controlPlaneComponents, c.Restart)
}

// RebootPolicy says when hosts reboot unasked.
type RebootPolicy struct {
	// WhenRequired follows the system's own flag, inside the maintenance window.
	WhenRequired bool `json:"whenRequired,omitempty"`
}

// The steps of reboots, restarts and shutdowns. The first two end a plan, and are in it only during the host's rollout slot.
var (
	Reboot           = withInput[RebootInput]("reboot")
	RestartComponent = withInput[ComponentInput]("restart-component")
	// DelayShutdown takes the seconds that the kubelet needs to stop its pods.
	DelayShutdown = withInput[int64]("delay-shutdown")
)

// CheckRebootFlag finds out whether the system asks for a reboot.
const CheckRebootFlag StepKind = "check-reboot-flag"

// RebootInput is the input of Reboot.
type RebootInput struct {
	Chore string `json:"chore"`
	// Boot is the ID of the boot that is to end. In any other, the reboot is done.
	Boot string `json:"boot"`
	Run  string `json:"run,omitempty"`
}

// ComponentInput is the input of RestartComponent, which acts once for each chore.
type ComponentInput struct {
	Chore     string `json:"chore"`
	Component string `json:"component"`
}

// BootReport is the part of a Report that concerns reboots.
type BootReport struct {
	// ID is the kernel's, and new at each boot.
	ID string `json:"id,omitempty"`
	// RebootRequired is what CheckRebootFlag last found.
	RebootRequired bool `json:"rebootRequired,omitempty"`
	// Busy means that a chore's command runs, or that the host is going down. A new plan calls off neither.
	Busy bool `json:"busy,omitempty"`
}
