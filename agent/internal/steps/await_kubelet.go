package steps

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/packaging/units"
	"github.com/sealer-seed/sealer/plan"
)

// kubeletStartUp is how long a kubelet may answer its health check before it finds that it cannot run with its settings.
const kubeletStartUp = 5 * time.Second

// kubeletWatch follows the kubelet's process from one pass to the next.
type kubeletWatch struct {
	started atomic.Pointer[kubeletStart]
	// pastExits is systemd's count from before the kubelet's current settings, or from when it last ran well.
	pastExits *uint32
}

type kubeletStart struct {
	// at is by the wall clock, as the kubelet's heartbeats are.
	at time.Time
	// settles has a monotonic reading, so a clock that is set does not cut the wait for a heartbeat short.
	settles time.Time
}

func (w *kubeletWatch) forgetExits() { w.pastExits = nil }

// crashes reports whether the kubelet is down, or has exited twice without settling in between.
func (w *kubeletWatch) crashes(p host.Process, now time.Time) bool {
	w.started.Store(&kubeletStart{at: p.Started, settles: now.Add(plan.KubeletSettles - p.Age)})
	if w.pastExits == nil || p.Exits < *w.pastExits || (p.Runs && p.Age >= plan.KubeletSettles) {
		w.pastExits = &p.Exits
	}
	return !p.Runs || p.Exits-*w.pastExits >= 2
}

// KubeletStarted is for the host's report. It may be called while a step runs.
func (p *Executor) KubeletStarted() time.Time {
	if started := p.kubelet.started.Load(); started != nil && time.Now().Before(started.settles) {
		return started.at.UTC()
	}
	return time.Time{}
}

// awaitKubelet does not go by the Node, which stays Ready beside a kubelet that exits soon after each start.
func (j job) awaitKubelet(ctx context.Context) error {
	name := units.Kubelet.Name
	err := await(ctx, func(ctx context.Context) error {
		process, err := j.Host.Systemd.Process(ctx, name)
		switch {
		case err != nil:
			return err
		case j.kubelet.crashes(process, time.Now()):
			return j.Host.Crashed(ctx, name)
		case !j.changing():
			return nil
		case process.Age < kubeletStartUp:
			return errors.New("the kubelet is starting")
		}
		_, err = j.Host.Network.Get(ctx, nil, "http://127.0.0.1:10248/healthz")
		return err
	})
	if errors.Is(err, host.ErrCrashes) {
		return err
	}
	return j.withLog(ctx, name, err)
}
