package hosttest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/sealer-seed/sealer/plan"
)

// BootIDFile is there only if a test puts it there. Each boot then changes it.
const BootIDFile = "/proc/sys/kernel/random/boot_id"

// Logind is the model of systemd-logind.
type Logind struct {
	// Delay is in seconds, and logind's own default if it is zero.
	Delay int64
	// Absent means that it does not answer, and Unlocked that the kubelet holds no lock.
	Absent, Unlocked bool
}

func (m *Machine) endBoot() {
	if m.Exists(BootIDFile) {
		m.Put(BootIDFile, strings.TrimSpace(m.Text(BootIDFile))+"+\n")
	}
}

// askLogind answers busctl and systemd-inhibit.
func (m *Machine) askLogind(program string) (string, error) {
	switch {
	case m.Logind.Absent:
		return "", errors.New("no bus")
	case program == "busctl":
		return fmt.Sprintf("t %d\n", cmp.Or(m.Logind.Delay, 5)*1e6), nil
	case m.Logind.Unlocked:
		return "No inhibitors.\n", nil
	}
	return "kubelet 0 root 4581 kubelet shutdown Kubelet needs time to handle node shutdown delay\n", nil
}

// systemctl reboots the machine under its agent, or has logind read its settings, of which the last counts.
func (m *Machine) systemctl(verb string) {
	if verb == "reboot" {
		m.PowerOff()
		m.StartEnabled()
		return
	}
	for _, path := range m.List("/etc/systemd/logind.conf.d") {
		_, value, _ := strings.Cut(m.Text(path), "InhibitDelayMaxSec=")
		_, _ = fmt.Sscan(value, &m.Logind.Delay) // the file may be about something else
	}
}

// MaySpare is that of steps.Etcd.
func (m *Machine) MaySpare(context.Context, plan.Host) error {
	if m.OtherVoterDown {
		return errors.New("an etcd member is not healthy")
	}
	return nil
}
