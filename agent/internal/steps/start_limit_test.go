package steps

import (
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/packaging/units"
)

func TestOnlyAnOldSystemdGetsItsOwnSpellingOfTheStartLimit(t *testing.T) {
	bubble(t, "m1", func(n *node) {
		dropIn := units.Node.Path() + ".d/10-sealer-start-limit.conf"
		n.SystemdVersion = 230
		n.converge()
		if n.Exists(dropIn) {
			n.t.Error("systemd 230 got the drop-in")
		}
		n.SystemdVersion, n.Changes = 219, nil
		n.converge().wantChanges("restart")
		n.wantChanges("reload", "systemd")
		if got := n.Text(dropIn); !strings.Contains(got, "[Service]\nStartLimitInterval=0\n") {
			n.t.Errorf("systemd 219 has the drop-in %q", got)
		}
		n.converge().wantChanges("reload", "systemd")
	})
}
