package host

import "testing"

func TestACrashIsExplainedByTheRunThatEnded(t *testing.T) {
	const ended = "Started kubelet.service\nFailed to start ContainerManager\n"
	log := ended + "kubelet.service: Main process exited, code=exited, status=1/FAILURE\nStarted kubelet.service\nWatching apiserver\n"
	if got := untilLastExit(log, "kubelet.service"); got != ended {
		t.Errorf("got %q", got)
	}
}
