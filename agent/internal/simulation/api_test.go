package simulation

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sealer-seed/sealer/coordinator/tasks"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/manifest"
	"github.com/sealer-seed/sealer/plan/planner"
)

var errNoAPI = errors.New("no API server answers")

// apiClient is the leader's connection to the model of the Kubernetes API, which holds only Nodes and the names of the addons' workloads.
type apiClient struct {
	// The methods that are left out serve charts and the operator's own manifests, which no schedule has.
	tasks.Objects
	world *world
}

func (t *leaderTerm) connectAPI() (apiClient, error) {
	if !t.hasAdminConfig {
		return apiClient{}, errors.New("admin.conf is missing")
	}
	if !t.world.apiAnswers(t.machine) {
		return apiClient{}, errNoAPI
	}
	return apiClient{world: t.world}, nil
}

func (w *world) apiAnswers(from *machine) bool {
	return first(w.machines, func(m *machine) bool { return from.reaches(m) && m.servesAPI() }) != nil
}

func (w *world) listNodes() map[string]planner.Node {
	nodes := map[string]planner.Node{}
	for name, n := range w.nodes {
		nodes[name] = n.Node
	}
	return nodes
}

func (w *world) changeNode(name string, change func(*node)) (planner.Node, error) {
	n, registered := w.nodes[name]
	if !registered {
		return planner.Node{}, fmt.Errorf("the Node %s is not found", name)
	}
	change(&n)
	w.nodes[name] = n
	return n.Node, nil
}

func (c apiClient) Nodes(context.Context) (map[string]planner.Node, error) {
	return c.world.listNodes(), nil
}

func (c apiClient) Node(_ context.Context, name string) (planner.Node, error) {
	return c.world.changeNode(name, func(*node) {})
}

func (c apiClient) LabelNode(_ context.Context, name string, _, wanted plan.LabelsAndTaints) (planner.Node, error) {
	return c.world.changeNode(name, func(n *node) { n.LabelsAndTaints = wanted })
}

func (c apiClient) Cordon(_ context.Context, name string, cordoned bool) (planner.Node, error) {
	return c.world.changeNode(name, func(n *node) { n.Cordoned = cordoned })
}

func (apiClient) CheckHoldsNoVolume(context.Context, string) error { return nil }

func (c apiClient) Evict(context.Context, string, bool, bool, plan.Drain) error {
	if c.world.mishap(50) {
		return errors.New("a budget refuses an eviction")
	}
	return nil
}

func (c apiClient) DeleteNode(_ context.Context, name string) error {
	delete(c.world.nodes, name)
	return nil
}

func (apiClient) RefuseNodes(context.Context, []string) error { return nil }

func (apiClient) GrantAccess(context.Context) error { return nil }

func (apiClient) RewriteSecrets(context.Context) error { return nil }

func (apiClient) Resolve(name plan.Object) plan.Object { return name }

func (apiClient) Expand(_ context.Context, names []plan.Object) ([]plan.Object, error) {
	return slices.Clone(names), nil
}

func (c apiClient) Apply(_ context.Context, objects []*manifest.Object) error {
	for _, o := range objects {
		c.world.installed[o.GetName()] = true
	}
	return nil
}

func (c apiClient) Await(_ context.Context, names []plan.Object, _ int) error {
	for _, name := range names {
		if !c.world.installed[name.Name] {
			return fmt.Errorf("the %s is not found", name)
		}
	}
	return nil
}

// kubeadm uploads nothing, and prints an addon as one workload.
func (t *leaderTerm) kubeadm(_ context.Context, _, _ string, phase ...string) (string, error) {
	if phase[0] != "addon" {
		return "", nil
	}
	const workload = `{"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"namespace": "kube-system", "name": %q},
		"spec": {"template": {"spec": {"containers": [{}]}}}}`
	return fmt.Sprintf(workload, phase[1]), nil
}
