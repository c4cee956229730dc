package clusterfile_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/plan/clusterfile"
)

func TestRebootWhenRequired(t *testing.T) {
	f := parse(t, with("management: {reboot: {whenRequired: true}, maintenanceWindow: {days: [Sat]}}"))
	equal(t, "whenRequired", f.Reboot.WhenRequired, true)
	equal(t, "warnings about the window", len(f.Warnings), 0)
	equal(t, "the default", parse(t, with("management: {}")).Reboot.WhenRequired, false)

	text, _ := clusterfile.Write("demo", map[string]any{
		"image": "kubernetes:v1.37.2", "provider": "CONTAINER", "masters": map[string]any{"count": 1},
		"management": map[string]any{"reboot": map[string]any{"whenRequired": true}},
	})
	_, err := clusterfile.Parse("Clusterfile", text)
	if !strings.Contains(fmt.Sprint(err), "management.reboot.whenRequired: cannot reboot a container") {
		t.Errorf("got %v", err)
	}
}
