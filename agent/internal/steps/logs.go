package steps

import (
	"context"
	"slices"
	"time"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/internal/command"
	"github.com/sealer-seed/sealer/packaging/units"
)

// withLog adds the end of a unit's log to an error.
func (j job) withLog(ctx context.Context, unit string, err error) error {
	if err == nil {
		return nil
	}
	return &command.Error{Command: "journalctl -u " + unit, Output: host.UnitLog(ctx, j.Host.Programs, unit), Err: err}
}

// withPodLog adds the newest log of the first of these pods that has one, or else the kubelet's.
func (j job) withPodLog(ctx context.Context, err error, pods ...string) error {
	if err == nil {
		return nil
	}
	for _, pod := range pods {
		newest := j.newestPodLog(pod)
		if newest == "" {
			continue
		}
		output, _ := j.Host.Programs.Run(ctx, "tail", newest)
		return &command.Error{Command: "tail " + newest, Output: command.Tail(output), Err: err}
	}
	return j.withLog(ctx, units.Kubelet.Name, err)
}

// newestPodLog gives the path of a static pod's latest log, if it has one.
func (j job) newestPodLog(pod string) string {
	logs := j.Host.Glob("/var/log/pods/kube-system_" + pod + "-*/" + pod + "/*.log")
	if len(logs) == 0 {
		return ""
	}
	return slices.MaxFunc(logs, func(a, b string) int { return j.modified(a).Compare(j.modified(b)) })
}

func (j job) modified(path string) time.Time {
	info, err := j.Host.Stat(path)
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}
