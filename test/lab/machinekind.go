//go:build linux

package lab

import (
	"context"
	"fmt"

	"github.com/sealer-seed/sealer/test/lab/materials"
)

// MachineKind is a kind of virtual machine.
type MachineKind string

const (
	// AMD64Server has no container engine and no iptables.
	AMD64Server MachineKind = "amd64"
	// ARM64Server is the same on arm64.
	ARM64Server MachineKind = "arm64"
	// Workstation has the current Docker, what rootless Docker needs, and Podman. None of them is started.
	Workstation MachineKind = "workstation"
)

// machinePackages leave out iptables, as Debian's installer does. The tests read the kernel's tables with nft and ipset.
const machinePackages = "apparmor,dbus,iproute2,ipset,kmod,mount,nftables,openssh-server,procps,qemu-guest-agent,sudo," +
	"systemd,systemd-resolved,systemd-sysv,udev"

const workstationPackages = machinePackages + ",iptables,podman,rootlesskit,slirp4netns,uidmap"

// machineRecipe is what a machine's disk holds.
type machineRecipe struct {
	arch, packages string
	// programs is a directory to copy to /usr/local/bin, if any.
	programs string
}

func (k MachineKind) recipe(ctx context.Context) (machineRecipe, error) {
	switch k {
	case AMD64Server, ARM64Server:
		return machineRecipe{arch: string(k), packages: machinePackages}, nil
	case Workstation:
		docker, err := materials.Docker(ctx)
		return machineRecipe{arch: "amd64", packages: workstationPackages, programs: docker}, err
	}
	return machineRecipe{}, fmt.Errorf(
		"the lab has no virtual machine of the kind %q; choose %s, %s or %s",
		k,
		AMD64Server,
		ARM64Server,
		Workstation,
	)
}
