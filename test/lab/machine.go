//go:build linux

package lab

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sealer-seed/sealer/providers/container/engine"
	"github.com/sealer-seed/sealer/test/lab/materials"
)

// machineRunDir holds each virtual machine's pid file and socket.
const machineRunDir = runDir + "/machines/"

// bootTimeout only bounds a machine that hangs.
const bootTimeout = 20 * time.Minute

const awaitLogins = `until systemctl -q is-active ssh.service && systemctl -q is-active systemd-user-sessions.service; do sleep 2; done`

// machine is a Host under qemu.
type machine struct {
	name string
	// dir holds the disks and the console's log. It is NETWORK/IP under machinesDir.
	dir string
	// address has the length of the subnet, whose first address is the bridge's.
	address netip.Prefix
	board   board
	image   machineImage
	agent   guestAgent
}

// machinesDir is not in runDir, which may be in memory.
func machinesDir() (string, error) {
	cache, err := materials.CacheDir()
	return filepath.Join(cache, "machines"), err
}

// NewMachine boots a virtual machine as one more host on the network that NewHosts
// made under that name, and with the same login. It runs Debian 13 on a kernel of
// its own, with cgroup v2, swap, AppArmor and systemd-resolved.
// Its name server is the network's gateway. PrepareMachines must have run for the kind.
func NewMachine(ctx context.Context, network string, kind MachineKind) (*Host, error) {
	recipe, err := kind.recipe(ctx)
	if err != nil {
		return nil, err
	}
	image, err := recipe.image()
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(string(image)); err != nil {
		return nil, fmt.Errorf(`%w; run "go run ./test/lab/cmd/lab machines %s" outside the lab`, err, kind)
	}
	m := &machine{board: boards[recipe.arch], image: image}
	if err := m.takeAddress(ctx, network); err != nil {
		return nil, err
	}
	m.agent.socket = m.runFile("agent")
	if err := m.makeDisks(ctx); err != nil {
		return nil, err
	}
	host := &Host{Name: m.name, IP: m.address.Addr(), machine: m}
	if err := host.PowerOn(ctx); err != nil {
		return nil, err
	}
	if err := host.addLogin(ctx); err != nil {
		return nil, err
	}
	// Debian's installer writes this line, without which sudo waits for the name server. Both changes must outlive a power cut.
	_, err = host.Exec(ctx, nil, "sh", "-ec", `echo "127.0.1.1 $1" >>/etc/hosts; sync`, "sh", m.name)
	return host, err
}

// takeAddress gives the machine the lowest free address, and the name that NewHosts would give with it.
func (m *machine) takeAddress(ctx context.Context, network string) error {
	subnet, err := EnsureNetwork(ctx, network, netip.Prefix{})
	if err != nil {
		return err
	}
	client, err := connect()
	if err != nil {
		return err
	}
	taken, err := client.Hosts(ctx, hostGroup(network))
	if err != nil {
		return err
	}
	all, err := machinesDir()
	if err != nil {
		return err
	}
	if err := errors.Join(os.MkdirAll(filepath.Join(all, network), 0o700), os.MkdirAll(machineRunDir, 0o700)); err != nil {
		return err
	}
	for {
		free, err := engine.FreeAddresses(subnet, taken, 1)
		if err != nil {
			return err
		}
		ip := free[0]
		m.name = fmt.Sprintf("%s-%d", network, ip.As4()[3]-subnet.Addr().As4()[3]-1)
		m.address, m.dir = netip.PrefixFrom(ip, subnet.Bits()), filepath.Join(all, network, ip.String())
		// The engine knows nothing of virtual machines, so the directory is the claim to the address.
		if err := os.Mkdir(m.dir, 0o700); !errors.Is(err, fs.ErrExist) {
			return err
		}
		taken = append(taken, engine.Host{IP: ip})
	}
}

func (m *machine) file(name string) string { return filepath.Join(m.dir, name) }

// runFile is named for the address, which no other host in the lab has.
func (m *machine) runFile(kind string) string {
	return machineRunDir + filepath.Base(m.dir) + "." + kind
}

func (m *machine) makeDisks(ctx context.Context) error {
	if _, err := run(ctx, "cp", "--sparse=always", m.image.disk(), m.file("root.img")); err != nil {
		return err
	}
	if err := errors.Join(os.WriteFile(m.file("swap.img"), nil, 0o600), os.Truncate(m.file("swap.img"), 1<<30)); err != nil {
		return err
	}
	_, err := run(ctx, "mkswap", m.file("swap.img"))
	return err
}

// pids lists the machine's qemu, if it runs.
func (m *machine) pids() []int {
	return processes(func(pid int) bool { return isMachineProcess(pid, m.runFile("pid")) })
}

func (m *machine) powerOn(ctx context.Context) error {
	if len(m.pids()) == 0 {
		if err := m.startQEMU(ctx); err != nil {
			return fmt.Errorf("start %s: %w", m.name, err)
		}
	}
	return m.awaitBoot(ctx, awaitLogins)
}

// startQEMU leaves qemu running, as the engine does a container. Its tap device ends with it.
func (m *machine) startQEMU(ctx context.Context) error {
	ip, gateway := m.address.Addr().As4(), m.address.Masked().Addr().Next()
	bridge, err := linkWith(gateway)
	if err != nil {
		return err
	}
	m.agent.hangUp()
	tap, mac := fmt.Sprintf("tap%x", ip), append(net.HardwareAddr{0x52, 0x54}, ip[:]...)
	netmask := net.IP(net.CIDRMask(m.address.Bits(), 32))
	argv := append(
		m.board.command(
			m.image.kernel(),
			m.file("root.img"),
			m.file("console.log"),
			"systemd.hostname="+m.name,
			"net.ifnames=0",
			"systemd.ssh_auto=no",
			fmt.Sprintf("ip=%s::%s:%s::eth0:none:%[2]s", m.address.Addr(), gateway, netmask),
		),
		"-drive",
		"if=virtio,format=raw,cache=unsafe,file="+qemuEscape(m.file("swap.img")),
		"-netdev",
		"tap,id=net,script=no,downscript=no,ifname="+tap,
		"-device",
		"virtio-net-pci,netdev=net,romfile=,mac="+mac.String(),
		"-chardev",
		"socket,id=agent,server=on,wait=off,path="+m.agent.socket,
		"-device",
		"virtio-serial-pci",
		"-device",
		"virtserialport,chardev=agent,name=org.qemu.guest_agent.0",
		"-daemonize",
		"-pidfile",
		m.runFile("pid"),
	)
	if _, err := run(ctx, argv...); err != nil {
		return err
	}
	_, err = run(ctx, "ip", "link", "set", tap, "master", bridge, "up")
	return err
}

// linkWith names the link that has an address.
func linkWith(ip netip.Addr) (string, error) {
	links, err := net.Interfaces()
	if err != nil {
		return "", err
	}
	for _, link := range links {
		addresses, _ := link.Addrs() // other tests' links come and go
		if slices.ContainsFunc(addresses, func(a net.Addr) bool { return strings.HasPrefix(a.String(), ip.String()+"/") }) {
			return link.Name, nil
		}
	}
	return "", fmt.Errorf("no bridge has the address %s", ip)
}

// awaitBoot waits until the guest agent answers, and a script succeeds.
func (m *machine) awaitBoot(ctx context.Context, script string) error {
	ctx, cancel := context.WithTimeout(ctx, bootTimeout)
	defer cancel()
	ctx, ended := context.WithCancelCause(ctx)
	defer ended(nil)
	var last error
	err := await(ctx, func() bool {
		if len(m.pids()) == 0 {
			ended(errors.New("qemu has ended"))
		}
		last = m.agent.ping(ctx)
		if last == nil {
			_, last = m.agent.exec(ctx, nil, "sh", "-ec", script)
		}
		return last == nil
	})
	if err != nil {
		console, _ := os.ReadFile(m.file("console.log"))
		return fmt.Errorf("wait for %s to boot: %w\nend of its console:\n%s", m.name, errors.Join(err, last), tail(string(console)))
	}
	return nil
}

// reboot ends qemu between shutdown and boot, so that no request goes to a guest that is going down.
func (m *machine) reboot(ctx context.Context) error {
	err := m.stop(ctx, func(int) error {
		// The guest agent may be stopped before it could tell how the command went.
		return m.agent.call(ctx, "guest-exec", map[string]any{"path": "systemctl", "arg": []string{"poweroff"}}, new(any))
	})
	if err != nil {
		return err
	}
	return m.powerOn(ctx)
}

// powerOff loses whatever the guest has not written to its disk.
func (m *machine) powerOff(ctx context.Context) error {
	return m.stop(ctx, func(pidfd int) error { return unix.PidfdSendSignal(pidfd, unix.SIGKILL, nil, 0) })
}

// stop calls end if qemu runs, and waits until its last thread has let go of the disks and the tap device.
func (m *machine) stop(ctx context.Context, end func(pidfd int) error) error {
	defer m.agent.hangUp()
	pids := m.pids()
	if len(pids) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, bootTimeout)
	defer cancel()
	pidfd, err := unix.PidfdOpen(pids[0], 0)
	if err == nil {
		defer unix.Close(pidfd)
		err = end(pidfd)
	}
	if err == nil {
		err = await(ctx, func() bool {
			ended, _ := unix.Poll([]unix.PollFd{{Fd: int32(pidfd), Events: unix.POLLIN}}, 0) // a signal may interrupt it
			return ended > 0
		})
	}
	if err != nil && !errors.Is(err, unix.ESRCH) {
		return fmt.Errorf("stop the virtual machine in %s: %w", m.dir, err)
	}
	return nil
}

func (m *machine) remove(ctx context.Context) error {
	if err := m.powerOff(ctx); err != nil {
		return err
	}
	return errors.Join(os.RemoveAll(m.runFile("pid")), os.RemoveAll(m.runFile("agent")), os.RemoveAll(m.dir))
}

// removeMachines removes those on a network, whichever process made them.
func removeMachines(ctx context.Context, network string) error {
	all, err := machinesDir()
	if err != nil {
		return err
	}
	dirs, _ := os.ReadDir(filepath.Join(all, network)) // most networks have none
	for _, dir := range dirs {
		m := &machine{dir: filepath.Join(all, network, dir.Name())}
		if err := m.remove(ctx); err != nil {
			return err
		}
	}
	return os.RemoveAll(filepath.Join(all, network))
}
