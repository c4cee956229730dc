package fsm

import "github.com/sealer-seed/sealer/plan/lists"

// Not every API server can refuse a revoked certificate. So the leader also remembers the names of the Nodes whose hosts
// have left, has the API refuse what their kubelets write, and deletes any of those Nodes that appears again.

// maxRemovedNodes is how many names are kept. The oldest is forgotten first.
const maxRemovedNodes = 1000

func (s State) withRemovedNode(name string) State {
	names := append(lists.Without(s.DroppedNodes, name), name)
	s.DroppedNodes = names[max(0, len(names)-maxRemovedNodes):]
	return s
}

// RemovedNodes leaves out the names that hosts have taken again.
func (s State) RemovedNodes() []string {
	inUse := s.Spec.NodeNames()
	return lists.Filter(s.DroppedNodes, func(name string) bool { return !inUse[name] })
}

// CanRefuseNodes reports whether every API server has ValidatingAdmissionPolicy.
func (s State) CanRefuseNodes() bool { return !s.AddonImage.Before("1.30") }
