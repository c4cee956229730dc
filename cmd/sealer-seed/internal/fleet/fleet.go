// Package fleet is the seed's connections to a Clusterfile's hosts. It finds them through their provider,
// logs in, learns which cluster they belong to, and carries calls to their agents.
package fleet

import (
	"fmt"

	"google.golang.org/grpc"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/progress"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/clusterfile"
	"github.com/sealer-seed/sealer/providers"
	"github.com/sealer-seed/sealer/providers/alicloud"
	"github.com/sealer-seed/sealer/providers/alicloud/cloud"
	"github.com/sealer-seed/sealer/providers/baremetal"
	"github.com/sealer-seed/sealer/providers/container"
	"github.com/sealer-seed/sealer/transport/ssh"
)

// Config is what a command works from.
type Config struct {
	File *clusterfile.File
	// Dir is the Clusterfile's directory, where its relative paths resolve.
	Dir      string
	Home     string
	Progress *progress.Display
}

// Fleet is the way to one cluster's hosts, for one command.
type Fleet struct {
	Config
	Provider providers.Provider
	// Cloud is the provider, if it is one.
	Cloud providers.Cloud

	dialer *ssh.Dialer
	// conns are those of the hosts that are in use.
	conns []*grpc.ClientConn
	// admitted means that a cloud's firewall is known to let this machine in.
	admitted bool
}

// Open contacts nothing yet. The Fleet has its own copy of the file, which may differ where the provider demands it.
func Open(config Config) (*Fleet, error) {
	config.File = new(*config.File)
	f := newFleet(config)
	switch f.File.Provider {
	case clusterfile.BareMetal:
		f.Provider = baremetal.New()
	case clusterfile.Container:
		engine, err := container.New(f.Home, f.Progress.Note)
		if err != nil {
			return nil, err
		}
		engine.BaseDir, f.Provider = f.Dir, engine
	case clusterfile.AliCloud:
		provider, err := alicloud.New(f.File, f.Home, f.Dir, cloud.Options{Note: f.Progress.Note})
		if err != nil {
			return nil, badinput.Wrap(err)
		}
		f.Provider, f.Cloud = provider, provider
		// No host then gets a subnet there, and pods' traffic to it is masqueraded like any that leaves the range.
		f.File.Network.PodCIDR = plan.LargestPartOutside(f.File.Network.PodCIDR, plan.CloudServices)
	}
	return f, nil
}

// newFleet also serves logins that may be tried too early, since a bastion's refusal stands for the life of a Fleet.
func newFleet(config Config) *Fleet {
	return &Fleet{Config: config, dialer: ssh.NewDialer(config.Dir)}
}

// Close ends all connections.
func (f *Fleet) Close() {
	f.closeAgents()
	f.dialer.Close()
}

func (f *Fleet) closeAgents() {
	for _, conn := range f.conns {
		_ = conn.Close() // the work is over
	}
	f.conns = nil
}

// Notef tells the operator something.
func (f *Fleet) Notef(format string, args ...any) { f.Progress.Note(fmt.Sprintf(format, args...)) }

// Warn tells the operator of a failure that does not end the command. It ignores nil.
func (f *Fleet) Warn(err error) {
	if err != nil {
		f.Notef("warning: %v", err)
	}
}

// MakesHosts reports whether the hosts come and go with the cluster.
func (f *Fleet) MakesHosts() bool { return f.File.Provider != clusterfile.BareMetal }
