package simulation

import (
	"strings"
	"time"

	"github.com/sealer-seed/sealer/packaging/units"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/planner"
)

const (
	// A kubelet first posts its status within statusInterval of its start.
	statusInterval = 10 * time.Second
	// nodeGrace is how long a Node stays Ready without its kubelet.
	nodeGrace = 40 * time.Second
	// kubeletRecheck is the coordinator's.
	kubeletRecheck = 30 * time.Second
)

// The values of a flag that break a component.
const (
	// crashes makes the kubelet, or the API server, exit.
	crashes = "crashes"
	// stalls leaves the kubelet running, and its Node not Ready.
	stalls = "stalls"
	// deafens leaves the Node Ready, and the kubelet out of the API server's reach.
	deafens = "deafens"
	// refusesProbes has the API server serve, and fail the kubelet's probes.
	refusesProbes = "refuses-probes"
)

var badKubeletFlags, badAPIFlags = []string{crashes, stalls, deafens}, []string{crashes, refusesProbes}

// node is a Node as the API stores it, which may be behind the truth.
type node struct {
	planner.Node
	// silence is for how long the API has served without hearing from the kubelet.
	silence time.Duration
}

// flagIn gives the value of the operator's flag in kubeadm's configuration.
func flagIn(config string) string {
	_, rest, _ := strings.Cut(config, "name: v\n")
	_, rest, _ = strings.Cut(rest, "value: ")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

// Started cures a Node that needed this restart, and has a kubelet read its flags.
func (m *machine) Started(unit string) {
	w := m.world
	if unit == m.sickWith {
		m.sickWith = ""
	}
	if unit != units.Kubelet.Name {
		return
	}
	flag := flagIn(m.fake.SourceOf(kubeletFlags))
	if flag != m.kubeletFlag {
		m.kubeletFlag, m.unproven = flag, false
	}
	m.registered, m.posted = false, false
	// It takes a moment to start, so the last status of the kubelet before it is of an earlier second.
	m.kubeletStarted, m.upAt = m.clock().Add(time.Second), w.now.Add(time.Second)
	m.postAt = w.now.Add(time.Duration(w.random.Int64N(int64(statusInterval))))
}

// runKubelet registers the Node once for each start, and writes its status only when that is new.
func (m *machine) runKubelet() {
	w := m.world
	if !m.kubelet || w.now.Before(m.upAt) || !w.apiAnswers(m) {
		return
	}
	n, exists := w.nodes[m.NodeName]
	if !exists && m.registered {
		return
	}
	m.registered = true
	if !exists {
		n.UID = w.now.String()
	}
	if exists && w.now.Before(m.postAt) {
		return
	}
	ready, why := m.nodeReady(), ""
	if m.lying() {
		ready = m.lie.nodeReady
	} else if !m.networked() {
		why = "NetworkReady=false"
	}
	if !m.posted || ready != n.Ready || why != n.WhyNotReady {
		n.Ready, n.WhyNotReady, n.Heartbeat = ready, why, m.clock()
	}
	n.silence, m.posted = 0, true
	w.nodes[m.NodeName] = n
}

func (w *world) runNodeController() {
	if first(w.machines, (*machine).servesAPI) == nil {
		return
	}
	for name, n := range w.nodes {
		n.silence += tick
		if n.silence > nodeGrace {
			n.Ready, n.WhyNotReady = false, "Kubelet stopped posting node status."
		}
		w.nodes[name] = n
	}
}

// networked has the operator's own network come up on a Node once kube-proxy runs there.
func (m *machine) networked() bool {
	w := m.world
	return m.hasPodNetwork ||
		(w.state().Spec.Network.Plugin == plan.PluginNone && m.registered && w.installed["kube-proxy"])
}

// nodeReady is the truth, which the Node follows.
func (m *machine) nodeReady() bool {
	return m.kubelet && m.kubeletFlag != stalls && m.sickWith == "" && m.networked() && m.world.apiAnswers(m)
}

// kubeletProbe mirrors the coordinator's.
type kubeletProbe struct {
	failures int
	due      time.Time
}

// probeKubelet has the API server call the kubelet of a Ready Node: each second while that fails, and otherwise now and then.
func (t *leaderTerm) probeKubelet(m *machine) {
	w := t.world
	last := t.kubelets[m.NodeName]
	switch {
	case !t.nodes[m.NodeName].Ready:
		delete(t.kubelets, m.NodeName)
	case w.now.Before(last.due):
		return
	case m.kubelet && m.kubeletFlag != deafens && t.reaches(m):
		t.kubelets[m.NodeName] = kubeletProbe{due: w.now.Add(kubeletRecheck)}
	default:
		t.kubelets[m.NodeName] = kubeletProbe{failures: last.failures + int(tick/time.Second)}
	}
}

func (t *leaderTerm) unreachedKubelets() map[string]plan.Failure {
	unreached := map[string]plan.Failure{}
	for name, n := range t.nodes {
		probe, probed := t.kubelets[name]
		if n.Ready && (!probed || probe.failures > 0) {
			unreached[name] = plan.Failure{Step: "reach-kubelet", Attempts: probe.failures}
		}
	}
	return unreached
}
