package actions

import (
	"bytes"
	"compress/gzip"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet/fleettest"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/support"
	"github.com/sealer-seed/sealer/plan"
)

func TestAReportHasFailingPodsAndEventsWithoutTheirSecrets(t *testing.T) {
	const crashes = `"status": {"phase": "Running", "containerStatuses": [{"name": "app", "restartCount": 3,
		"state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": {"terminated": {"exitCode": 7}}}]}`
	// The first whose words are in the request answers it.
	answers := [][2]string{
		{"/pods?continue=more", `{"items": [
			{"metadata": {"namespace": "shop", "name": "vault"}, "spec": {"volumes": [{"secret": {"secretName": "locked"}}]}, ` + crashes + `},
			{"metadata": {"namespace": "shop", "name": "db"}, "spec": {"containers": [{"env": [{"name": "A", "value": "LEAK-plain"}],
				"envFrom": [{"secretRef": {"name": "db"}}, {"secretRef": {"name": "absent"}}]}]}, ` + crashes + `}]}`},
		{"/pods?", `{"metadata": {"continue": "more"}, "items": [
			{"metadata": {"name": "healthy"}, "status": {"conditions": [{"type": "Ready", "status": "True"}]}}]}`},
		{"name%3Ddb", `{"items": [{"data": {"pass": "TEVBSy1vbmUKTEVBSy10d28="}}]}`},
		{"name%3Dabsent", `{"items": []}`},
		{"/db/log?", "no login with LEAK-two and LEAK-plain"},
		{"/vault/log?", "LEAK-unknown"},
		{"/events?", `{"items": [{"involvedObject": {"kind": "Pod", "namespace": "shop", "name": "db"}, "reason": "Unhealthy", "count": 2,
			"message": "probe said LEAK-one"}]}`},
		{"namespaces/kube-system", "{}"},
	}
	down, up := fleettest.NewHost(t, plan.Master, "192.0.2.1"), fleettest.NewHost(t, plan.Master, "192.0.2.2")
	up.Daemon.Answer = func(command string, _ []byte) (output, failure string) {
		for _, answer := range answers {
			if strings.Contains(command, answer[0]) {
				return answer[1], ""
			}
		}
		return "", "Forbidden"
	}
	var packed bytes.Buffer
	archive := support.NewArchive(&packed, "demo", time.Unix(0, 0), nil)
	fleettest.WantError(
		t,
		"what is missing",
		addWorkloads(t.Context(), fleettest.Hosts(down, up), archive),
		"Secret locked of the pod shop/vault",
	)
	fleettest.WantError(t, "finish", archive.Finish(support.Contents{}), "")
	unpacked, err := gzip.NewReader(&packed)
	fleettest.WantError(t, "open", err, "")
	all, _ := io.ReadAll(unpacked)
	for _, want := range []string{
		"kubernetes/pod-shop_db.log", "restarted 3 time(s): waiting: CrashLoopBackOff", "exited with 7", "no login with [removed] and [removed]",
		"Pod shop/db: Unhealthy: probe said [removed] (2 times)",
	} {
		if !bytes.Contains(all, []byte(want)) {
			t.Errorf("the report lacks %q", want)
		}
	}
	if bytes.Contains(all, []byte("LEAK")) || bytes.Contains(all, []byte("pod-_healthy")) {
		t.Errorf("the report holds too much:\n%s", bytes.ReplaceAll(all, []byte{0}, nil))
	}
}
