package fleet_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet/fleettest"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

func TestACallSendsItsRequestAndDataOnlyAsInput(t *testing.T) {
	h := fleettest.NewHost(t, plan.Master, "192.0.2.1")
	h.Daemon.Answer = func(command string, input []byte) (output, failure string) {
		if command != plan.AgentBinary+" stage-restore" || string(input) != `{"sha256":"ab","size":4}`+"\ndata" {
			return "", fmt.Sprintf("%s got %q", command, input)
		}
		return "{}", ""
	}
	_, err := fleet.Call(t.Context(), h.Host, api.CallStageRestore, api.Snapshot{SHA256: "ab", Size: 4}, strings.NewReader("data"))
	fleettest.WantError(t, "the call", err, "")
	_, err = fleet.Call(t.Context(), h.Replies(`{"newer":true}`, "").Host, api.CallInspect, api.None{})
	fleettest.WantError(t, "an answer of another format", err, "192.0.2.1: read the answer to inspect")
}
