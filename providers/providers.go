// Package providers says where a cluster's hosts come from. Whatever made
// them, the seed then reaches them over SSH.
package providers

import (
	"context"
	"net/netip"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/clusterfile"
)

// Machine is one host and the way to log in to it.
type Machine struct {
	clusterfile.Host
	// Name is how status and errors name the host: on bare metal its address,
	// with the port if that is not 22; for a container, the container's name.
	Name string
	// APIEndpoint is the host:port at which the laptop reaches this master's
	// API server, if the provider publishes one.
	APIEndpoint string
	// KnownHosts is the file that vouches for a host that the provider made;
	// empty means the user's own.
	KnownHosts string
	// Surplus means that the provider made the host, and that it is now beyond the file's count.
	Surplus bool
	// Stopped means that the provider knows it to be off.
	Stopped bool
	// Outdated means that it was made for another size than the file's.
	Outdated bool
	// PublicIP, when valid, is a name for the API's certificate. Via is the host through which one that has none is reached.
	PublicIP netip.Addr
	Via      *Machine
	// ReadyFile is set on a host that may still be booting. Once that file is there, it is empty or says what failed.
	ReadyFile string
}

// LoginError is a mistake in the Clusterfile's password or key, or a lack of credentials, found before any host was made.
type LoginError struct{ Err error }

func (e LoginError) Error() string { return e.Err.Error() }

func (e LoginError) Unwrap() error { return e.Err }

// Provider finds, makes and removes the hosts of a Clusterfile. It needs no
// local state to do so. Machines are listed masters first, in a stable order.
type Provider interface {
	// Find lists the hosts that exist, those that are stopped or beyond the
	// file's count too. It creates, starts and removes none.
	Find(ctx context.Context, file *clusterfile.File) ([]Machine, error)
	// Ensure creates or starts the hosts that are missing, waits until sshd answers
	// on those with no ReadyFile, and returns what Find would. It never removes a host.
	Ensure(ctx context.Context, file *clusterfile.File) ([]Machine, error)
	// Prune removes those of the named hosts that are surplus, with all their data.
	Prune(ctx context.Context, file *clusterfile.File, names []string) error
	// Destroy removes what Ensure made. Having nothing to remove is no error.
	Destroy(ctx context.Context, file *clusterfile.File) error
}

// Starter is a Provider that starts the hosts which it finds stopped.
type Starter interface {
	// LeaveOff names the hosts that it is not to start from now on.
	LeaveOff(names []string)
}

// Cloud is a Provider whose hosts cost money, and keep the size that they were made with.
type Cloud interface {
	Provider
	// Preview lists what would be made.
	Preview(ctx context.Context, file *clusterfile.File) ([]string, error)
	// Replace is Ensure for the successor of one Outdated host, which thereby becomes Surplus.
	Replace(ctx context.Context, file *clusterfile.File) ([]Machine, error)
	// Describe tells the cluster from another of its name, for the question before Destroy. It fails if the file is plainly another's.
	Describe(ctx context.Context) (string, error)
	// Access says whether the cloud's firewall may still have to admit this machine, to the hosts that were last listed.
	Access(ctx context.Context) (Access, error)
	// Admit lets login through the firewall, and from then on the address that it returns.
	Admit(ctx context.Context, login func() (netip.Addr, error)) error
	// Settings is for the spec. It is whole after Ensure or Preview.
	Settings() plan.Cloud
}

// Access is how a cloud's firewall treats a seed.
type Access int

const (
	// AccessFixed means that a seed is to change nothing: the operator has said who is admitted, or no host could answer.
	AccessFixed Access = iota
	// AccessBySeed means that a seed which does not get through is to call Admit.
	AccessBySeed
	// AccessPending means that Admit is due: nobody is admitted yet, or an earlier call was cut short.
	AccessPending
)
