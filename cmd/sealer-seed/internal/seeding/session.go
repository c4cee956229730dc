// Package seeding is the laptop's side of a cluster: it places agents over SSH,
// hands them the spec and the image, and asks them how things stand.
package seeding

import (
	"context"
	"errors"
	"fmt"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/images"
	"github.com/sealer-seed/sealer/internal/userfiles"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/clusterfile"
	"github.com/sealer-seed/sealer/providers"
	"github.com/sealer-seed/sealer/providers/alicloud"
	"github.com/sealer-seed/sealer/providers/alicloud/cloud"
	"github.com/sealer-seed/sealer/providers/baremetal"
	"github.com/sealer-seed/sealer/providers/container"
	"github.com/sealer-seed/sealer/transport/ssh"
	"github.com/sealer-seed/sealer/transport/swarm"
)

// InputError is a mistake in what the operator gave, found before any host was changed.
type InputError struct{ Err error }

func (e InputError) Error() string { return e.Err.Error() }

func (e InputError) Unwrap() error { return e.Err }

// Progress is told how the work goes. It must be safe for concurrent use.
type Progress interface {
	Note(line string)
	Upload(swarm.UploadProgress)
	Status(plan.Status)
}

// Config is what a Session works from.
type Config struct {
	File *clusterfile.File
	// Dir is the Clusterfile's directory, where its relative paths resolve.
	Dir      string
	Home     string
	Progress Progress
}

// Session is one command's connections to one cluster.
type Session struct {
	Config
	provider providers.Provider
	// cloud is the provider, if it is one.
	cloud   providers.Cloud
	files   userfiles.Dir
	dialer  *ssh.Dialer
	targets []*target
	// readOnly keeps a plan from starting agents.
	readOnly bool
	// admitted means that a cloud's firewall is known to let this machine in.
	admitted bool
	// lenient has a host that refuses the login count as unreachable, so that the others can still be asked.
	lenient bool
	// inspected means that preflight has just passed, so a proposal need not run it.
	inspected bool
	// madeByConfigs lists the paths of the Configs that, when last rendered, replaced no file of the image.
	madeByConfigs []string
	// store is opened on first use.
	store *images.Store
}

// Open contacts nothing yet.
func Open(config Config) (*Session, error) {
	s := &Session{Config: config}
	switch config.File.Provider {
	case clusterfile.BareMetal:
		s.provider = baremetal.New()
	case clusterfile.Container:
		engine, err := container.New(config.Home, config.Progress.Note)
		if err != nil {
			return nil, err
		}
		engine.BaseDir, s.provider = config.Dir, engine
	case clusterfile.AliCloud:
		provider, err := alicloud.New(config.File, config.Home, config.Dir, cloud.Options{Note: config.Progress.Note})
		if err != nil {
			return nil, InputError{err}
		}
		s.provider, s.cloud = provider, provider
		// No host then gets a subnet there, and pods' traffic to it is masqueraded like any that leaves the range.
		config.File.Network.PodCIDR = plan.LargestPartOutside(config.File.Network.PodCIDR, plan.CloudServices)
	}
	s.files, s.dialer = userfiles.Dir(config.Dir), ssh.NewDialer(ssh.Options{BaseDir: config.Dir})
	return s, nil
}

// Close ends all connections, and lets go of the store.
func (s *Session) Close() {
	for _, t := range s.targets {
		t.close()
	}
	_ = s.dialer.Close() // the work is over
	if s.store != nil {
		s.store.Close(s.Progress.Note)
	}
}

func (s *Session) notef(format string, args ...any) { s.Progress.Note(fmt.Sprintf(format, args...)) }

func (s *Session) makesHosts() bool { return s.File.Provider != clusterfile.BareMetal }

// find takes the hosts that exist as targets.
func (s *Session) find(ctx context.Context) error {
	machines, err := s.provider.Find(ctx, s.File)
	if err != nil {
		return err
	}
	if err := s.aimAt(machines); err != nil {
		return err
	}
	// The command may need no login, or repair what is in the way.
	if err := s.gainAccess(ctx, false); err != nil {
		s.notef("warning: %v", err)
	}
	return nil
}

// aimAt checks every login's keys and secrets, so a mistake there touches no host.
func (s *Session) aimAt(machines []providers.Machine) error {
	for _, t := range s.targets {
		t.close()
	}
	s.targets = nil
	var mistakes hostErrors
	for _, machine := range machines {
		t := &target{Machine: machine, dialer: s.dialer}
		s.targets = append(s.targets, t)
		mistakes.add(t, s.dialer.Check(t.login()))
	}
	if err := mistakes.err(); err != nil {
		return InputError{err}
	}
	return nil
}

func (s *Session) masters() []*target {
	return where(s.targets, func(t *target) bool { return t.Role == plan.Master })
}

// named finds the host that a command's argument means.
func (s *Session) named(name string) (*target, error) {
	if found := where(s.targets, func(t *target) bool { return t.Name == name || t.Address == name || t.NodeName == name }); len(found) == 1 {
		return found[0], nil
	}
	return nil, InputError{fmt.Errorf("%q does not name one host of the Clusterfile; they are %s", name, names(s.targets))}
}

var errNoCluster = errors.New("none of the Clusterfile's hosts belongs to a cluster; `sealer-seed apply` makes one")
