package steps

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/packaging/units"
	"github.com/sealer-seed/sealer/transport/command"
)

// withLog adds the end of a unit's log to an error.
func withLog(ctx context.Context, unit string, err error) error {
	if err == nil {
		return nil
	}
	return &command.Error{Command: "journalctl -u " + unit, Output: host.UnitLog(ctx, unit), Err: err}
}

// withPodLog adds the newest log of the first of these pods that has one, or else the kubelet's.
func withPodLog(ctx context.Context, err error, pods ...string) error {
	if err == nil {
		return nil
	}
	for _, pod := range pods {
		newest := newestPodLog(pod)
		if newest == "" {
			continue
		}
		output, _ := command.Run(ctx, "tail", newest)
		return &command.Error{Command: "tail " + newest, Output: command.Tail(output), Err: err}
	}
	return withLog(ctx, units.Kubelet.Name, err)
}

// newestPodLog gives the path of a static pod's latest log, if it has one.
func newestPodLog(pod string) string {
	logs, _ := filepath.Glob("/var/log/pods/kube-system_" + pod + "-*/" + pod + "/*.log")
	if len(logs) == 0 {
		return ""
	}
	return slices.MaxFunc(logs, func(a, b string) int { return modified(a).Compare(modified(b)) })
}

func modified(path string) time.Time {
	info, err := os.Stat(path)
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}
