package preflight

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vishvananda/netlink"
)

func TestACNIPluginThatIsKeptMustReadOurConfiguration(t *testing.T) {
	for script, want := range map[string]string{
		`echo '{"cniVersion":"1.1.0","supportedVersions":["0.4.0","1.0.0","1.1.0"]}'`: "",
		`echo '{"cniVersion":"0.4.0","supportedVersions":["0.3.1","0.4.0"]}'`:         "/bridge is too old",
		`exit 1`: "/bridge does not run",
	} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, "bridge"), []byte("#!/bin/sh\n"+script+"\n"), 0o755); err != nil {
			t.Fatal(err)
		}
		var s inspection
		s.checkCNI(t.Context(), t.TempDir(), dir)
		if got := s.said(); !strings.Contains(got, want) || len(s.Findings) != min(len(want), 1) {
			t.Errorf("%s: got %q", script, got)
		}
	}
}

func TestALeftoverLinkIsNamed(t *testing.T) {
	named := func(name string) netlink.LinkAttrs { return netlink.LinkAttrs{Name: name} }
	var s inspection
	holdPort := s.judgeLinks([]netlink.Link{
		&netlink.Bridge{LinkAttrs: named("docker0")}, &netlink.Vxlan{LinkAttrs: named("vx0"), Port: 4789},
		&netlink.Bridge{LinkAttrs: named("cni0")}, &netlink.Vxlan{LinkAttrs: named("cilium_vxlan"), Port: 8472},
	})
	if !holdPort || len(s.Findings) != 2 || !strings.Contains(s.Findings[0].Remedy, "ip link del cni0") ||
		!strings.Contains(s.Findings[1].Remedy, "ip link del cilium_vxlan") {
		t.Errorf("got %t, %+v", holdPort, s.Findings)
	}
}
