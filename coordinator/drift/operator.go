package drift

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sealer-seed/sealer/coordinator/internal/kube"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/planner"
)

// These are all from the start of a call, and end before the seed stops waiting.
const (
	nodesTimeout  = 8 * time.Second
	lookTimeout   = 25 * time.Second
	answerTimeout = 40 * time.Second
)

// Answer looks at everything now. Of the drift that it finds it mends what the operator has asked for, whatever autoRepair says.
func (w *Watcher) Answer(ctx context.Context, asked []plan.Drift, by string) (report plan.DriftReport, _ error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	lookCtx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	if !w.leader.State().APIOpen {
		return plan.DriftReport{Pending: []string{"nothing was checked for drift: the cluster is being installed or restored"}}, nil
	}
	client, nodes, err := w.readNodes(ctx)
	if err == nil {
		err = w.busy.Acquire(lookCtx, 1)
	}
	if err != nil {
		return plan.DriftReport{Unchecked: []string{fmt.Sprint("nothing was checked for drift: ", err)}}, nil
	}
	defer w.busy.Release(1)

	state, o := w.leader.State(), w.leader.Observed()
	for _, a := range planner.WatchedAddons(state, o) {
		if !a.Comparable && a.Kind != planner.CommandAddon {
			report.Pending = append(report.Pending, a.Name+" was not checked for drift: it is being applied or upgraded")
		}
	}
	w.api = nil
	looks := w.look(lookCtx, state, o, func(*survey) bool { return true })
	var targets []target
	for _, l := range looks {
		for _, t := range l.survey.targets() {
			l.survey.due = o.Now
			if t.isAmong(asked) {
				targets = append(targets, t)
			}
		}
	}
	done := w.mend(ctx, state, targets)
	for _, d := range done.mended {
		done.change.Forgotten = append(done.change.Forgotten, planner.MendKey(d.Object))
	}
	for _, l := range looks {
		report.Unchecked = append(report.Unchecked, l.survey.unchecked...)
		if !l.survey.failed {
			report.Drift = append(report.Drift, l.survey.drift...)
		}
		// The next look says what still fails.
		if len(l.survey.unchecked)+len(l.survey.targets()) == 0 {
			delete(w.lasting, l.survey.addon)
		}
	}
	for _, d := range planner.NodeDrifts(state, nodes) {
		t := target{Drift: d.Drift(state, o)}
		if !t.IsChange() || !t.isAmong(asked) || !w.mendNode(ctx, client, state, d, &done) {
			report.Drift = append(report.Drift, t.Drift)
			continue
		}
		done.mended = append(done.mended, t.Drift)
	}
	for _, f := range done.failures {
		report.Failures = append(report.Failures, f.text)
	}
	report.Mended = done.mended
	return report, w.record(done.change, done.mended, by)
}

// isAmong requires of drift with a risk that the operator has been told of one.
func (t target) isAmong(asked []plan.Drift) bool {
	return slices.ContainsFunc(asked, func(d plan.Drift) bool { return t.isAbout(d) && (t.Risk == "" || d.Risk != "") })
}

func (w *Watcher) readNodes(ctx context.Context) (*kube.Client, map[string]planner.Node, error) {
	ctx, cancel := context.WithTimeout(ctx, nodesTimeout)
	defer cancel()
	client, err := w.connect()
	if err != nil {
		return nil, nil, err
	}
	nodes, err := client.Nodes(ctx)
	return client, nodes, err
}

func (w *Watcher) mendNode(ctx context.Context, client *kube.Client, state fsm.State, d planner.NodeDrift, done *outcome) bool {
	if w.overtaken(state) {
		return false
	}
	node, err := client.LabelNode(ctx, d.Host.NodeName, plan.LabelsAndTaints{}, d.Lacking)
	if err != nil {
		done.failures = append(done.failures, failure{text: err.Error()})
		return false
	}
	w.leader.NoteNode(d.Host.NodeName, &node)
	done.change.Forgotten = append(done.change.Forgotten, d.MendKeys()...)
	return true
}
