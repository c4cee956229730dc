package progress

import (
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/plan"
)

func TestOperationsAndMaintenanceAreShown(t *testing.T) {
	held := plan.HostStatus{Address: "w1", Roles: []plan.Role{plan.Worker}, Activity: "in maintenance", Maintenance: true, Unreachable: true}
	status := plan.Status{
		Hosts:      []plan.HostStatus{held},
		Operations: []plan.Operation{{Name: "reboot", Detail: "now m1", Done: 1, Total: 3, Halted: "it \x1bfailed\n  output: full"}},
	}
	var whole, piped strings.Builder
	WriteStatus(&whole, "demo", status)
	New(&piped).Status(status)
	const line = "reboot: 1 of 3 host(s) done (now m1); halted: it  failed"
	for text, want := range map[string]string{
		whole.String(): line + "\n  output: full", piped.String(): line + "\n",
		operationLines(status.Operations)[0].text + "\nin maintenance": line + "\n",
	} {
		if !strings.Contains(text, want) || !strings.Contains(text, "in maintenance") || troubled(held) {
			t.Errorf("got\n%s\nwant %q, and no trouble", text, want)
		}
	}
}
