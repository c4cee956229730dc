package flannel

import (
	"fmt"
	"net"
	"testing"
)

// namedForDrivers has links whose names are those of their drivers.
type namedForDrivers struct{ changed string }

func (*namedForDrivers) DriverName(link string) (string, error) { return link, nil }

func (d *namedForDrivers) Change(link string, features map[string]bool) error {
	d.changed += fmt.Sprint(link, " ", features)
	return nil
}

func TestChecksumOffloadIsTurnedOffOnlyOnVMware(t *testing.T) {
	for driver, want := range map[string]string{"virtio_net": "", "vmxnet3": "flannel.1 map[tx-checksum-ip-generic:false]"} {
		var tool namedForDrivers
		if err := avoidBrokenOffload(&tool, []net.Interface{{Name: "bonding"}, {Name: driver}}); err != nil || tool.changed != want {
			t.Errorf("%s: changed %q, %v", driver, tool.changed, err)
		}
	}
}
