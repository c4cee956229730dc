package coordinator

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sealer-seed/sealer/internal/sleep"
	"github.com/sealer-seed/sealer/plan"
)

const (
	// A round probes the kubelets that have waited longest, so the cost of a round is the same in any cluster.
	kubeletsPerRound = 8
	kubeletRecheck   = 30 * time.Second
)

// kubeletProbe is the outcome of the API server's last call to a kubelet.
type kubeletProbe struct {
	// failure has no attempts if the call worked.
	failure plan.Failure
	due     time.Time
}

// watchKubelets has the API server call each Ready Node's kubelet: at once when it is new or fails, and otherwise now and then.
func (t *leaderTerm) watchKubelets(ctx context.Context) {
	for sleep.For(ctx, pollWhileSettling) {
		due := t.dueKubelets(time.Now())
		if len(due) == 0 {
			continue
		}
		client, err := t.kubernetes()
		if err != nil {
			continue // the Nodes cannot be read either
		}
		var probes sync.WaitGroup
		for _, name := range due {
			probes.Go(func() {
				ctx, cancel := context.WithTimeout(ctx, pollDeadline)
				defer cancel()
				t.noteKubelet(name, client.ReachKubelet(ctx, name))
			})
		}
		probes.Wait()
	}
}

func (t *leaderTerm) dueKubelets(now time.Time) (due []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	maps.DeleteFunc(t.kubelets, func(name string, _ kubeletProbe) bool { return t.nodes != nil && !t.nodes[name].Ready })
	for name, node := range t.nodes {
		if node.Ready && !now.Before(t.kubelets[name].due) {
			due = append(due, name)
		}
	}
	slices.SortFunc(due, func(a, b string) int { return t.kubelets[a].due.Compare(t.kubelets[b].due) })
	return due[:min(len(due), kubeletsPerRound)]
}

func (t *leaderTerm) noteKubelet(name string, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	// A large cluster's kubelets come round less often, at no more than one a second.
	probe := kubeletProbe{due: time.Now().Add(max(kubeletRecheck, time.Duration(len(t.nodes))*time.Second))}
	last, probed := t.kubelets[name]
	if err != nil {
		probe = kubeletProbe{due: time.Now().Add(sweepInterval), failure: plan.Failure{
			Step:     "reach-kubelet",
			Message:  fmt.Sprintf("`kubectl logs` and `exec` cannot work there: %.300s", err),
			Attempts: last.failure.Attempts + 1,
			Remedy:   "check that the masters reach this host on TCP port 10250; see `journalctl -u kubelet` on it",
		}}
	}
	if !probed || last.failure != probe.failure {
		t.nudge()
	}
	t.kubelets[name] = probe
}

// unreachedKubelets is plan.Observed's Kubelets. The caller holds t.mu.
func (t *leaderTerm) unreachedKubelets() map[string]plan.Failure {
	unreached := map[string]plan.Failure{}
	for name, node := range t.nodes {
		if probe, probed := t.kubelets[name]; node.Ready && (!probed || probe.failure.Attempts > 0) {
			unreached[name] = probe.failure
		}
	}
	return unreached
}
