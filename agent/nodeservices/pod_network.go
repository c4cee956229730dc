package nodeservices

import (
	"context"
	"io"
	"log/slog"
	"time"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/agent/nodeservices/internal/podnet"
	"github.com/sealer-seed/sealer/agent/nodeservices/internal/podnet/flannel"
	"github.com/sealer-seed/sealer/internal/sleep"
)

func (s *services) applyPodNetwork(ctx context.Context, c Config) {
	if c.PodNetwork == nil {
		s.podNetworkSlot.stop()
		return
	}
	network := c.podNetwork()
	s.podNetworkSlot.ensure(ctx, network, atOnce(func(ctx context.Context) error { return podnet.Spawn(ctx, s.PodNetworkArgs, network) }))
}

// RunPodNetwork is the body of the process that Run starts with
// Options.PodNetworkArgs; stdin is that process's standard input. It returns nil
// when ctx ends or the parent is gone. The process must exit when it returns.
func RunPodNetwork(ctx context.Context, stdin io.Reader, log *slog.Logger) error {
	return podnet.Child(ctx, stdin, func(ctx context.Context, c podnet.Config) error {
		go maintainHostPorts(ctx, c, log)
		return flannel.Run(ctx, c, log)
	})
}

// maintainHostPorts needs no API, so it also works while flannel waits for one.
func maintainHostPorts(ctx context.Context, c podnet.Config, log *slog.Logger) {
	ports := podnet.HostPorts{Runtime: host.RunningSandboxes, Log: log, DualStack: c.DualStack()}
	for sleep.For(ctx, podnet.RulesInterval) {
		attempt, cancel := context.WithTimeout(ctx, time.Minute)
		if err := ports.Repair(attempt); err != nil {
			log.Error("host ports lack their packet rules; deleting such a pod writes them anew", "error", err)
		}
		cancel()
	}
}
