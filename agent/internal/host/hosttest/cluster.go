package hosttest

import "github.com/sealer-seed/sealer/plan"

// What a Cluster is asked about, beside the static pods.
const (
	// EtcdQuorum is up while this host's member can read through a quorum.
	EtcdQuorum = "etcd's quorum"
	KubeProxy  = "kube-proxy"
)

// Cluster decides all that depends on other hosts. A new machine is alone, and goes by its Faults. The simulation ties several together.
// Only Look and Change may block: the others are called with the machine locked.
type Cluster interface {
	// Look is called before the agent observes a service.
	Look()
	// Change is given each change that the agent makes, to carry out or to fail.
	Change(what string, do func() error) error
	// Started is told of each start of a unit.
	Started(unit string)
	// Up reports whether one of this host's servers answers.
	Up(server string) bool
	// BootstrapEtcd gives the content of an initial member's database. Outside a restore there is no snapshot.
	BootstrapEtcd(initialCluster, token, snapshot string) (database string)
	// JoinEtcd gives the content of a later member's database, which an earlier try may have left.
	JoinEtcd(initialCluster, earlier string) (database string, joined bool)
	// ForceNewEtcd makes this host's member the only one.
	ForceNewEtcd()
}

type alone struct{ m *Machine }

func (alone) Look() {}

func (alone) Change(_ string, do func() error) error { return do() }

func (alone) Started(string) {}

// Up has etcd exit without data, and the API server without etcd.
func (a alone) Up(server string) bool {
	switch server {
	case plan.EtcdPod:
		return a.m.Exists(a.m.Pods[a.m.staticPodName(plan.EtcdPod)].dataDir + "/member/snap/db")
	case EtcdQuorum:
		return !a.m.NoQuorum
	case plan.APIServerPod:
		return a.m.serves(plan.EtcdPod) && !a.m.NoQuorum
	}
	return true
}

func (alone) BootstrapEtcd(_, _, snapshot string) string {
	if snapshot != "" {
		return snapshot
	}
	return BootstrappedData
}

func (a alone) JoinEtcd(_, earlier string) (string, bool) {
	if earlier != "" {
		return earlier, !a.m.NoQuorum
	}
	return JoinedData, !a.m.NoQuorum
}

func (a alone) ForceNewEtcd() { a.m.NoQuorum = false }
