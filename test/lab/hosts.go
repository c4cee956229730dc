//go:build linux

package lab

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/sealer-seed/sealer/providers/container/engine"
)

// The login of every Host. The password is awkward on purpose.
const (
	User     = "ops"
	Password = `la b'pa"ss $HOME \n;x`
)

// harden makes a host as strict as a company's server. /tmp is noexec already.
// It first lets the boot end, since tests compare a host with how they found it.
const harden = `
while [ "$(systemctl is-system-running)" = starting ]; do sleep 0.1; done
useradd --create-home --shell /bin/bash --groups sudo "$1"
chpasswd
printf 'PermitRootLogin no\nAllowTcpForwarding no\n' >/etc/ssh/sshd_config.d/10-lab.conf
systemctl restart ssh.service`

// Host stands in for a bare-metal server, with sshd on port 22 of IP. User logs
// in with Password, which sudo asks for too. Root login and TCP forwarding are off.
// It is a container, unless NewMachine made it.
type Host struct {
	Name string
	IP   netip.Addr

	ipv6    bool
	machine *machine
	// engine runs the container, if the lab's own does not.
	engine *engine.Engine
}

func (h *Host) connect() (*engine.Engine, error) {
	if h.engine != nil {
		return h.engine, nil
	}
	return connect()
}

// connect refuses to work with any engine but the lab's.
var connect = sync.OnceValues(func() (*engine.Engine, error) {
	if err := Require(); err != nil {
		return nil, err
	}
	return engine.Connect()
})

// building keeps parallel tests from each making the host image, or a network.
var building sync.Mutex

// hostGroup holds a dot, so it differs from the group of any CONTAINER cluster named by a DNS label.
func hostGroup(name string) string { return "lab." + name }

// NewHosts boots the hosts name-1 to name-count on a network of their own, in
// place of any earlier ones of that name. Each of disks is a mount of its own.
func NewHosts(ctx context.Context, name string, count int, disks ...string) ([]*Host, error) {
	return newHosts(ctx, name, count, false, disks...)
}

// NewIPv6Hosts is NewHosts with IPv6 on. The hosts have only link-local addresses until Advertise gives them others.
func NewIPv6Hosts(ctx context.Context, name string, count int) ([]*Host, error) {
	return newHosts(ctx, name, count, true)
}

func newHosts(ctx context.Context, name string, count int, ipv6 bool, disks ...string) ([]*Host, error) {
	if err := RemoveHosts(ctx, name); err != nil {
		return nil, err
	}
	subnet, err := EnsureNetwork(ctx, name, netip.Prefix{})
	if err != nil {
		return nil, err
	}
	addresses, err := engine.FreeAddresses(subnet, nil, count)
	if err != nil {
		return nil, err
	}
	hosts := make([]*Host, count)
	var boots errgroup.Group
	for i, ip := range addresses {
		host := &Host{Name: fmt.Sprintf("%s-%d", name, i+1), IP: ip, ipv6: ipv6}
		hosts[i] = host
		boots.Go(func() error {
			if err := host.Boot(ctx, name, disks...); err != nil {
				return err
			}
			return host.addLogin(ctx)
		})
	}
	if err := boots.Wait(); err != nil {
		return nil, err
	}
	return hosts, nil
}

// NewHostOn boots a host in the Docker engine of a Workstation, which must have the host image and a network
// called sealer-lab.NETWORK. The host ends with that machine.
func NewHostOn(ctx context.Context, client *engine.Engine, network, name string, ip netip.Addr) (*Host, error) {
	host := &Host{Name: name, IP: ip, engine: client}
	if err := host.Boot(ctx, network); err != nil {
		return nil, err
	}
	return host, host.addLogin(ctx)
}

func (h *Host) addLogin(ctx context.Context) error {
	_, err := h.Exec(ctx, strings.NewReader(User+":"+Password+"\n"), "sh", "-ec", harden, "sh", User)
	return err
}

// EnsureNetwork gives the network of that name, on want if that is valid.
func EnsureNetwork(ctx context.Context, name string, want netip.Prefix) (netip.Prefix, error) {
	client, err := connect()
	if err != nil {
		return netip.Prefix{}, err
	}
	building.Lock()
	defer building.Unlock()
	return client.EnsureNetwork(ctx, hostGroup(name), want, nil)
}

// Boot makes the host on a network, as the host image has it: with no login.
func (h *Host) Boot(ctx context.Context, network string, dataDirs ...string) error {
	client, err := h.connect()
	if err != nil {
		return err
	}
	building.Lock()
	image, err := client.EnsureImage(ctx, "", func(string) {})
	building.Unlock()
	if err != nil {
		return err
	}
	host := engine.Host{Name: h.Name, IP: h.IP, IPv6: h.ipv6}
	if err := client.Create(ctx, hostGroup(network), image, host, engine.Size{}, dataDirs...); err != nil {
		return err
	}
	return h.PowerOn(ctx)
}

// Attach gives a container a second interface, on a network from EnsureNetwork.
func (h *Host) Attach(ctx context.Context, network string) error {
	if h.machine != nil {
		return errors.New(h.Name + " is a virtual machine, which has one interface")
	}
	if err := Require(); err != nil {
		return err
	}
	_, err := docker(ctx, "network", "connect", "sealer-"+hostGroup(network), h.Name)
	return err
}

// Remove destroys the host.
func (h *Host) Remove(ctx context.Context) error {
	if h.machine != nil {
		return h.machine.remove(ctx)
	}
	client, err := h.connect()
	if err != nil {
		return err
	}
	return client.Remove(ctx, h.Name)
}

// RemoveHosts removes what NewHosts and NewMachine made under name, if anything.
func RemoveHosts(ctx context.Context, name string) error {
	client, err := connect()
	if err != nil {
		return err
	}
	if err := removeMachines(ctx, name); err != nil {
		return err
	}
	defer thawPods(ctx)()
	return client.RemoveGroup(ctx, hostGroup(name))
}

// Exec runs argv as root through the engine or the guest agent, not over SSH, and returns
// its standard output. An error carries the end of both streams. stdin may be nil.
func (h *Host) Exec(ctx context.Context, stdin io.Reader, argv ...string) (string, error) {
	if h.machine != nil {
		stdout, err := h.machine.agent.exec(ctx, stdin, argv...)
		if err != nil {
			err = fmt.Errorf("%s: %w", h.Name, err)
		}
		return stdout, err
	}
	client, err := h.connect()
	if err != nil {
		return "", err
	}
	// Docker 29 may give the command the umask 0.
	return client.Exec(ctx, h.Name, stdin, "sh", append([]string{"-c", `umask 022; exec "$@"`, "sh"}, argv...)...)
}

// PowerOff kills the host with no shutdown.
func (h *Host) PowerOff(ctx context.Context) error {
	if h.machine != nil {
		return h.machine.powerOff(ctx)
	}
	if h.engine != nil {
		return errors.New(h.Name + " runs in a workstation's engine; power that machine off")
	}
	if _, err := connect(); err != nil {
		return err
	}
	defer thawPods(ctx)()
	return killContainer(ctx, h.Name)
}

// PowerOn boots the host at its old address, and returns when sshd answers.
func (h *Host) PowerOn(ctx context.Context) error {
	if h.machine != nil {
		return h.machine.powerOn(ctx)
	}
	client, err := h.connect()
	if err != nil {
		return err
	}
	return client.Start(ctx, h.Name)
}

// Reboot shuts a virtual machine down in order, boots it, and returns when sshd answers.
func (h *Host) Reboot(ctx context.Context) error {
	if h.machine == nil {
		return errors.New(h.Name + " is a container, which has no kernel to reboot")
	}
	return h.machine.reboot(ctx)
}
