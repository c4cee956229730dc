package steps

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/packaging/units"
	"github.com/sealer-seed/sealer/plan"
)

// editedSystemd tells of the kubelet's process what a test makes of it.
type editedSystemd struct {
	host.Systemd
	edit func(*host.Process)
}

func (s editedSystemd) Process(ctx context.Context, service string) (host.Process, error) {
	p, err := s.Systemd.Process(ctx, service)
	if service == units.Kubelet.Name {
		s.edit(&p)
	}
	return p, err
}

// changeKubelet gives the host a plan that restarts its kubelet.
func (n *node) changeKubelet(edit func(*host.Process)) {
	n.spec.Kubernetes.Kubelet.Args = map[string]string{"max-pods": "50"}
	n.replan(false)
	n.agent.Host.Systemd = editedSystemd{n.agent.Host.Systemd, edit}
}

func TestAKubeletThatAnswersAndThenExitsFailsItsStep(t *testing.T) {
	bubble(t, "w1", func(n *node) {
		began := time.Now()
		n.changeKubelet(func(p *host.Process) {
			const life = 2 * time.Second
			p.Exits = uint32(time.Since(began) / life)
			p.Age = time.Since(began) % life
		})
		if err := n.wantError("the log of kubelet.service"); !errors.Is(err, host.ErrCrashes) {
			n.t.Errorf("got %v", err)
		}
	})
}

func TestAKubeletsStartIsReportedUntilItSettlesWhateverTheClockDoes(t *testing.T) {
	bubble(t, "w1", func(installed *node) {
		for _, jump := range []time.Duration{0, time.Hour, -time.Hour} {
			n, began := installed.clone(), time.Now()
			// systemd keeps the time of the start as the clock showed it then.
			n.changeKubelet(func(p *host.Process) { p.Started = p.Started.Add(-jump) })
			n.converge()
			if time.Since(began) < kubeletStartUp {
				n.t.Errorf("after a jump of %s, the kubelet is trusted after %s", jump, time.Since(began))
			}
			started := n.Units[units.Kubelet.Name].Started
			time.Sleep(time.Until(started.Add(plan.KubeletSettles - time.Second)))
			if got := n.agent.KubeletStarted(); !got.Equal(started.Add(-jump)) {
				n.t.Errorf("after a jump of %s, its start is reported as %s", jump, got)
			}
			time.Sleep(time.Second)
			if got := n.agent.KubeletStarted(); !got.IsZero() {
				n.t.Errorf("after a jump of %s, its start is still reported once it has settled", jump)
			}
		}
	})
}
