package container

import (
	"context"
	"fmt"

	"github.com/sealer-seed/sealer/plan"
)

// inotifyNeeds is how many inotify instances a host takes with the pods that every cluster has.
// A master takes 31 and a worker 18, and under cgroup v2 containerd adds one for each container and each sandbox.
var inotifyNeeds = map[plan.Role]int{plan.Master: 45, plan.Worker: 25}

// checkInotify refuses hosts whose kubelets and containerd would fail with "too many open
// files". The limit is the whole machine's, so it is not raised unasked.
func (p *Provider) checkInotify(ctx context.Context, image string, starting []member) error {
	limit, used, err := p.engine.Inotify(ctx, image)
	if err != nil {
		// An engine may keep containers from its machine's processes, and yet run hosts.
		p.progress(fmt.Sprintf("warning: the free inotify instances of the Docker engine's machine could not be counted: %v", err))
		return ctx.Err()
	}
	needed := 0
	for _, m := range starting {
		needed += inotifyNeeds[m.Role]
	}
	if used+needed <= limit {
		return nil
	}
	return fmt.Errorf(
		"%d host(s) need about %d inotify instances, and root on the Docker engine's machine has %d of its %d left; declare fewer hosts, or run `sudo sysctl fs.inotify.max_user_instances=%d` there",
		len(starting),
		needed,
		max(limit-used, 0),
		limit,
		max(1024, 2*(used+needed)),
	)
}

// ensureBridgeFilter leaves a kernel that has br_netfilter as it is. The host must run.
func (p *Provider) ensureBridgeFilter(ctx context.Context, cluster, host string) error {
	if _, err := p.engine.Exec(ctx, host, nil, "test", "-e", "/proc/sys/net/bridge/bridge-nf-call-iptables"); err == nil {
		return nil
	}
	p.progress("having the Docker engine load the kernel module br_netfilter")
	return p.engine.LoadBridgeFilter(ctx, cluster)
}
