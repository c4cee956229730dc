// Package container makes a cluster's hosts as containers of a Docker engine.
// Each boots systemd and sshd, and is then seeded like any other host.
package container

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"golang.org/x/sync/errgroup"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/clusterfile"
	"github.com/sealer-seed/sealer/plan/lists"
	"github.com/sealer-seed/sealer/providers"
	"github.com/sealer-seed/sealer/providers/container/engine"
)

const (
	loopback = "127.0.0.1"
	sshPort  = 22
	// parallelism bounds the hosts that are worked on at once.
	parallelism = 8
)

// Provider finds its hosts by their labels; its local files can all be made again.
type Provider struct {
	// BaseDir is where the relative paths of a Clusterfile resolve; empty is the working directory.
	BaseDir string

	engine   *engine.Engine
	home     string
	progress func(string)
	leftOff  []string
}

var _ providers.Provider = (*Provider)(nil)

// New returns a provider on the engine that the docker command would use. It
// keeps keys under home, an absolute path. progress gets one line at a time.
func New(home string, progress func(string)) (*Provider, error) {
	docker, err := engine.Connect()
	if err != nil {
		return nil, err
	}
	return &Provider{engine: docker, home: home, progress: progress}, nil
}

// Find lists the cluster's containers and refreshes their known_hosts. If the
// file gives no password or key, it lets this laptop's key into those that run.
func (p *Provider) Find(ctx context.Context, file *clusterfile.File) ([]providers.Machine, error) {
	members, err := p.members(ctx, file)
	if err != nil {
		return nil, err
	}
	if len(members) == 0 {
		// Ensure would say so only after the cluster image is built.
		return nil, p.engine.CheckKind(ctx)
	}
	login, err := p.login(file)
	if err != nil {
		return nil, err
	}
	if login.ownKey {
		running := lists.Filter(members, func(m member) bool { return m.Running })
		if err := each(running, func(_ int, m member) error { return p.authorize(ctx, m.Name, login) }); err != nil {
			return nil, err
		}
	}
	return p.machines(ctx, file, members, login)
}

// Prune removes the named containers whose numbers are beyond their pool's count.
func (p *Provider) Prune(ctx context.Context, file *clusterfile.File, names []string) error {
	members, err := p.members(ctx, file)
	if err != nil {
		return err
	}
	return each(members, func(_ int, m member) error {
		if !m.surplus(file) || !slices.Contains(names, m.Name) {
			return nil
		}
		return p.engine.Remove(ctx, m.Name)
	})
}

// Destroy removes the cluster's containers, volumes, network and local files.
// The host image stays, for the next cluster.
func (p *Provider) Destroy(ctx context.Context, file *clusterfile.File) error {
	dir, err := p.dir(file)
	if err != nil {
		return err
	}
	if err := p.engine.RemoveGroup(ctx, file.Name); err != nil {
		return err
	}
	return os.RemoveAll(dir)
}

// dir holds a cluster's local files.
func (p *Provider) dir(file *clusterfile.File) (string, error) {
	if !filepath.IsLocal(file.Name) || filepath.Base(file.Name) != file.Name || file.Name == "." {
		return "", fmt.Errorf("%q cannot name a cluster of containers; use letters, digits and hyphens", file.Name)
	}
	return filepath.Join(p.home, "containers", file.Name), nil
}

func (p *Provider) machines(ctx context.Context, file *clusterfile.File, members []member, login login) ([]providers.Machine, error) {
	knownHosts, err := p.writeKnownHosts(ctx, file, members)
	if err != nil {
		return nil, err
	}
	machines := make([]providers.Machine, len(members))
	for i, m := range members {
		host := file.MadeHost(m.InstanceName)
		host.Address, host.Role, host.InternalAddress = loopback, m.Role, m.IP
		host.SSH = login.ssh
		host.SSH.Port = int(m.Ports[sshPort])
		machines[i] = providers.Machine{Host: host, Name: m.Name, KnownHosts: knownHosts, Surplus: m.surplus(file), Stopped: !m.Running}
		if m.Role == plan.Master {
			machines[i].APIEndpoint = m.endpoint(plan.APIServerPort)
		}
	}
	return machines, nil
}

func (m member) endpoint(port uint16) string {
	return net.JoinHostPort(loopback, strconv.Itoa(int(m.Ports[port])))
}

// each works on all members, and lets the others finish when one fails.
func each(members []member, work func(i int, m member) error) error {
	var group errgroup.Group
	group.SetLimit(parallelism)
	for i, m := range members {
		group.Go(func() error { return work(i, m) })
	}
	return group.Wait()
}
