package tasks

import (
	"context"
	"maps"
	"slices"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/planner"
)

func (j job) deleteNode(ctx context.Context, api API) error {
	return j.deleteNamed(ctx, api, j.task.Host.NodeName)
}

func (j job) deleteNamed(ctx context.Context, api API, name string) error {
	err := api.DeleteNode(ctx, name)
	if err == nil {
		j.NoteNode(name, nil)
	}
	return err
}

func (j job) labelNode(ctx context.Context, api API) error {
	h, wanted := j.task.Host, j.task.LabelsAndTaints
	old := j.state.Labelled[h.ID]
	if old.Equal(wanted) {
		return j.mendNode(ctx, api)
	}
	node, err := api.LabelNode(ctx, h.NodeName, old.Without(j.task.Spared), wanted.Without(j.task.Spared))
	if err == nil {
		err = j.Commit(fsm.SetLabels{HostID: h.ID, LabelsAndTaints: wanted})
	}
	if err == nil {
		j.NoteNode(h.NodeName, &node)
	}
	return err
}

// mendNode looks at the Node itself, since the list that showed the drift may be older than the last mend.
func (j job) mendNode(ctx context.Context, api API) error {
	h, wanted := j.task.Host, j.task.LabelsAndTaints.Without(j.task.Spared)
	node, err := api.Node(ctx, h.NodeName)
	if err != nil {
		return err
	}
	if node.LabelsAndTaints.Includes(wanted) {
		j.NoteNode(h.NodeName, &node)
		return nil
	}
	drift := planner.NodeDrift{Host: h, Node: node, Lacking: wanted.Without(node.LabelsAndTaints)}
	node, err = api.LabelNode(ctx, h.NodeName, wanted, wanted)
	if err != nil {
		return err
	}
	j.NoteNode(h.NodeName, &node)
	event := plan.Event{Kind: plan.EventRepair, Host: h.Address, Text: "put back " + plan.NameSome(drift.Lacking.Names()) + " of its Node"}
	return j.CommitWithEvent(fsm.RecordMends{Counted: drift.MendKeys(), At: j.Observed().Now.UTC()}, event)
}

// setCordon both cordons and uncordons.
func (j job) setCordon(ctx context.Context, api API) error {
	node, err := api.Cordon(ctx, j.task.Host.NodeName, j.task.Kind == plan.CordonNode)
	if err == nil {
		j.NoteNode(j.task.Host.NodeName, &node)
	}
	return err
}

func (j job) drainNode(ctx context.Context, api API) error {
	h := j.task.Host
	node, err := api.Cordon(ctx, h.NodeName, true)
	if err != nil {
		return err
	}
	// A drain comes by every second, and must not keep every list of Nodes from counting.
	if !j.Observed().Nodes[h.NodeName].Cordoned {
		j.NoteNode(h.NodeName, &node)
	}
	// A volume may have come since the leader chose to delete this worker. It takes back one that does not drain.
	if h.Retires {
		if err := api.CheckHoldsNoVolume(ctx, h.NodeName); err != nil {
			return err
		}
	}
	if j.task.Drain.Enabled {
		if err := api.Evict(ctx, h.NodeName, node.Ready, h.Removal == plan.Removed, j.task.Drain); err != nil {
			return err
		}
	}
	return j.Commit(j.state.Advance(h.ID, fsm.Drained))
}

// deleteStaleNodes removes those that a restore has brought back.
func (j job) deleteStaleNodes(ctx context.Context, api API) error {
	return j.deleteNodesWithoutHosts(ctx, api, func(string) bool { return true })
}

// deleteDroppedNodes first has the API refuse their kubelets, which would register again.
func (j job) deleteDroppedNodes(ctx context.Context, api API) error {
	if j.state.CanRefuseNodes() {
		if err := api.RefuseNodes(ctx, j.state.RemovedNodes()); err != nil {
			return err
		}
	}
	return j.deleteNodesWithoutHosts(ctx, api, func(name string) bool { return slices.Contains(j.state.DroppedNodes, name) })
}

// deleteNodesWithoutHosts removes, of the Nodes whose hosts are not in the spec, those that are stale.
func (j job) deleteNodesWithoutHosts(ctx context.Context, api API, stale func(name string) bool) error {
	nodes, err := api.Nodes(ctx)
	if err != nil {
		return err
	}
	// The spec is read last, so it has the host of every Node that has just registered.
	inSpec := j.State().Spec.NodeNames()
	for _, name := range slices.Sorted(maps.Keys(nodes)) {
		if inSpec[name] || !stale(name) {
			continue
		}
		if err := j.deleteNamed(ctx, api, name); err != nil {
			return err
		}
	}
	return nil
}
