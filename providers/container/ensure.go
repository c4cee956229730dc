package container

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/clusterfile"
	"github.com/sealer-seed/sealer/providers"
	"github.com/sealer-seed/sealer/providers/container/engine"
)

// Ensure creates the containers that are missing, starts those that are
// stopped, and gives each the file's size and login. It restarts none, and leaves surplus ones as they are.
func (p *Provider) Ensure(ctx context.Context, file *clusterfile.File) ([]providers.Machine, error) {
	capacity, err := p.engine.Capacity(ctx)
	if err != nil {
		return nil, err
	}
	login, err := p.login(file)
	if err != nil {
		return nil, err
	}
	if err := p.resolve(&login); err != nil {
		return nil, providers.LoginError{Err: err}
	}
	sizes := map[plan.InstanceName]engine.Size{}
	for _, group := range file.Groups() {
		sizes[group] = p.size(group, file.PoolOf(group), capacity)
	}
	if err := p.createMissing(ctx, file, sizes); err != nil {
		return nil, err
	}
	members, err := p.members(ctx, file)
	if err != nil {
		return nil, err
	}
	var wanted []member
	for i, m := range members {
		if m.surplus(file) || (!m.Running && slices.Contains(p.leftOff, m.Name)) {
			continue
		}
		wanted, members[i].Running = append(wanted, m), true
		if !m.Running {
			p.progress("starting " + m.Name)
		}
	}
	if err := each(wanted, func(_ int, m member) error {
		if err := p.engine.Resize(ctx, m.Name, sizes[m.Group()]); err != nil {
			return err
		}
		if err := p.engine.Start(ctx, m.Name); err != nil {
			return err
		}
		return p.authorize(ctx, m.Name, login)
	}); err != nil {
		return nil, err
	}
	// At every apply, since the engine's machine may have rebooted.
	if len(wanted) > 0 {
		if err := p.ensureBridgeFilter(ctx, file.Name, wanted[0].Name); err != nil {
			return nil, err
		}
	}
	return p.machines(ctx, file, members, login)
}

// LeaveOff implements providers.Starter.
func (p *Provider) LeaveOff(names []string) { p.leftOff = names }

// size is a pool's limits. Engines refuse more CPUs than they have, so that is capped, aloud.
func (p *Provider) size(group plan.InstanceName, pool clusterfile.Pool, capacity engine.Size) engine.Size {
	size := engine.Size{CPUs: pool.CPU, MemoryBytes: int64(pool.MemoryGiB * (1 << 30))}
	if size.CPUs > capacity.CPUs {
		size.CPUs = capacity.CPUs
		if pool.Count > 0 {
			name := cmp.Or(group.Pool, string(group.Role)+"s")
			p.progress(fmt.Sprintf("%s.cpu is %g, but the Docker engine has %g CPUs; using %[3]g", name, pool.CPU, capacity.CPUs))
		}
	}
	return size
}

func (p *Provider) createMissing(ctx context.Context, file *clusterfile.File, sizes map[plan.InstanceName]engine.Size) error {
	hosts, err := p.engine.Hosts(ctx, file.Name)
	if err != nil {
		return err
	}
	existing, err := identify(file.Name, hosts)
	if err != nil {
		return err
	}
	absent := missing(file, existing)
	if len(absent) > 0 {
		if err := p.engine.CheckKind(ctx); err != nil {
			return err
		}
	}
	// Images come first: a failed build then leaves nothing behind.
	images := map[plan.InstanceName]string{}
	for _, m := range absent {
		if images[m.Group()] == "" {
			if images[m.Group()], err = p.engine.EnsureImage(ctx, file.PoolOf(m.InstanceName).OSImage, p.progress); err != nil {
				return err
			}
		}
	}
	if len(absent) > 0 {
		stopped := slices.DeleteFunc(existing, func(m member) bool { return m.Running || m.surplus(file) })
		if err := p.checkInotify(ctx, images[absent[0].Group()], slices.Concat(absent, stopped)); err != nil {
			return err
		}
	}
	subnet, err := p.engine.EnsureNetwork(ctx, file.Name, file.Network.NodeCIDR, []netip.Prefix{file.Network.PodCIDR, file.Network.SvcCIDR})
	if err != nil || len(absent) == 0 {
		return err
	}
	addresses, err := engine.FreeAddresses(subnet, hosts, len(absent))
	if err != nil {
		return err
	}
	ports, err := p.engine.FreePorts(ctx, 2*len(absent))
	if err != nil {
		return err
	}
	return each(absent, func(i int, m member) error {
		m.IP, m.Ports = addresses[i], map[uint16]uint16{sshPort: ports[2*i]}
		m.IPv6 = file.Network.DualStack()
		if m.Role == plan.Master {
			m.Ports[plan.APIServerPort] = ports[2*i+1]
		}
		return p.engine.Create(ctx, file.Name, images[m.Group()], m.Host, sizes[m.Group()], dataDirs(file.DataRoot)...)
	})
}

// dataDirs is the data root, unless the volume on /var holds it already.
func dataDirs(root plan.DataRoot) []string {
	if strings.HasPrefix(root.Dir()+"/", "/var/") {
		return nil
	}
	return []string{root.Dir()}
}
