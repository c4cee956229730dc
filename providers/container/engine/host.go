package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"strconv"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/api/types/network"
	"github.com/moby/moby/client"

	"github.com/sealer-seed/sealer/internal/parallel"
)

// Host is a container that stands for a machine.
type Host struct {
	// Name is the container's name and its hostname.
	Name string
	// IP is the host's fixed address on its group's network.
	IP netip.Addr
	// Ports maps TCP ports of the host to ports on the engine's 127.0.0.1.
	Ports map[uint16]uint16
	// IPv6 has Create turn IPv6 on inside the host, where the engine would disable it. The host gets no IPv6 address.
	IPv6 bool
	// Running is reported by Hosts.
	Running bool
}

// Hosts lists the hosts of a group, in no particular order.
func (e *Engine) Hosts(ctx context.Context, group string) ([]Host, error) {
	containers, err := e.api.ContainerList(ctx, client.ContainerListOptions{All: true, Filters: inGroup(group)})
	if err != nil {
		return nil, e.unreachable(err)
	}
	var hosts []Host
	for _, c := range containers.Items {
		if len(c.Names) == 0 { // it is being removed
			continue
		}
		host := Host{Name: strings.TrimPrefix(c.Names[0], "/"), Running: c.State == container.StateRunning}
		if err := checkFormat("container "+host.Name, c.Labels); err != nil {
			return nil, err
		}
		if host.IP, err = netip.ParseAddr(c.Labels[addressLabel]); err != nil {
			return nil, fmt.Errorf("container %s: label %s: %w", host.Name, addressLabel, err)
		}
		if err := json.Unmarshal([]byte(c.Labels[portsLabel]), &host.Ports); err != nil {
			return nil, fmt.Errorf("container %s: label %s: %w", host.Name, portsLabel, err)
		}
		hosts = append(hosts, host)
	}
	return hosts, nil
}

// Create makes a stopped host on the group's network. /var and each of dataDirs
// are volumes, because a container runtime cannot stack overlays on an overlay.
func (e *Engine) Create(ctx context.Context, group, image string, host Host, size Size, dataDirs ...string) error {
	ports, _ := json.Marshal(host.Ports) // numbers always encode
	config := &container.Config{
		Image: image, Hostname: host.Name, Labels: groupLabels(group), ExposedPorts: network.PortSet{},
		Tty: true, // gives the host a /dev/console
	}
	config.Labels[addressLabel], config.Labels[portsLabel] = host.IP.String(), string(ports)

	hostConfig := &container.HostConfig{
		NetworkMode:  container.NetworkMode(networkName(group)),
		PortBindings: network.PortMap{},
		Resources:    size.resources(),
		// Less than --privileged, which engines that lack a capability themselves cannot grant.
		CapAdd:        []string{"SYS_ADMIN", "NET_ADMIN", "NET_RAW", "SYS_PTRACE", "DAC_READ_SEARCH", "SYS_NICE", "IPC_LOCK", "AUDIT_WRITE"},
		SecurityOpt:   []string{"seccomp=unconfined", "apparmor=unconfined", "label=disable"},
		MaskedPaths:   []string{},
		ReadonlyPaths: []string{},
		CgroupnsMode:  container.CgroupnsModePrivate,
		Init:          new(false), // systemd must be process 1, whatever the engine's default
		Tmpfs:         map[string]string{"/run": "exec,mode=755", "/tmp": "noexec,mode=1777", "/lib/modules": "mode=755"},
	}
	hostConfig.DeviceCgroupRules = []string{"a *:* rwm"} // for privileged pods
	if host.IPv6 {
		hostConfig.Sysctls = map[string]string{"net.ipv6.conf.all.disable_ipv6": "0"}
	}
	for _, dir := range append([]string{"/var"}, dataDirs...) {
		hostConfig.Mounts = append(hostConfig.Mounts, mount.Mount{Type: mount.TypeVolume, Target: dir})
	}
	for inside, outside := range host.Ports {
		port, _ := network.PortFrom(inside, network.TCP)
		config.ExposedPorts[port] = struct{}{}
		hostConfig.PortBindings[port] = []network.PortBinding{{HostIP: loopback, HostPort: strconv.Itoa(int(outside))}}
	}

	_, err := e.api.ContainerCreate(ctx, client.ContainerCreateOptions{
		Name: host.Name, Config: config, HostConfig: hostConfig,
		NetworkingConfig: &network.NetworkingConfig{EndpointsConfig: map[string]*network.EndpointSettings{
			networkName(group): {IPAMConfig: &network.EndpointIPAMConfig{IPv4Address: host.IP}},
		}},
	})
	if err != nil {
		return fmt.Errorf("create container %s: %w", host.Name, err)
	}
	return nil
}

func (s Size) resources() container.Resources {
	// MemorySwap counts memory and swap together, so this allows no swap.
	return container.Resources{NanoCPUs: int64(math.Round(s.CPUs * 1e9)), Memory: s.MemoryBytes, MemorySwap: s.MemoryBytes}
}

// Resize changes a host's limits without restarting it.
func (e *Engine) Resize(ctx context.Context, name string, size Size) error {
	current, err := e.api.ContainerInspect(ctx, name, client.ContainerInspectOptions{})
	if err != nil {
		return fmt.Errorf("inspect container %s: %w", name, err)
	}
	has := current.Container.HostConfig.Resources
	// An engine cannot lift a limit, so it is raised to all that there is.
	if liftCPU, liftMemory := size.CPUs == 0 && has.NanoCPUs != 0, size.MemoryBytes == 0 && has.Memory != 0; liftCPU || liftMemory {
		all, err := e.Capacity(ctx)
		if err != nil {
			return err
		}
		if liftCPU {
			size.CPUs = all.CPUs
		}
		if liftMemory {
			size.MemoryBytes = all.MemoryBytes
		}
	}
	want := size.resources()
	if want.NanoCPUs == has.NanoCPUs && want.Memory == has.Memory {
		return nil
	}
	if _, err := e.api.ContainerUpdate(ctx, name, client.ContainerUpdateOptions{Resources: &want}); err != nil {
		return fmt.Errorf("change the cpu and memory of container %s: %w", name, err)
	}
	return nil
}

// RemoveGroup removes a group's hosts, their volumes and its network.
func (e *Engine) RemoveGroup(ctx context.Context, group string) error {
	hosts, err := e.Hosts(ctx, group)
	if err != nil {
		return err
	}
	failures := parallel.Map(hosts, len(hosts), func(host Host) error { return e.Remove(ctx, host.Name) })
	if err := errors.Join(failures...); err != nil {
		return err
	}
	networks, err := e.api.NetworkList(ctx, client.NetworkListOptions{Filters: inGroup(group)})
	if err != nil {
		return e.unreachable(err)
	}
	for _, n := range networks.Items {
		if _, err := e.api.NetworkRemove(ctx, n.ID, client.NetworkRemoveOptions{}); err != nil && !errdefs.IsNotFound(err) {
			return fmt.Errorf("remove network %s (disconnect any other container from it): %w", n.Name, err)
		}
	}
	return nil
}

// Remove removes a host with its volumes, unless it is gone.
func (e *Engine) Remove(ctx context.Context, name string) error {
	_, err := e.api.ContainerRemove(ctx, name, client.ContainerRemoveOptions{Force: true, RemoveVolumes: true})
	if err != nil && !errdefs.IsNotFound(err) {
		return fmt.Errorf("remove container %s: %w", name, err)
	}
	return nil
}
