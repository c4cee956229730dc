package simulation

import (
	"os"
	"sync/atomic"
	"time"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/agent/internal/host/hosttest"
	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/packaging/units"
	"github.com/sealer-seed/sealer/plan"
)

const (
	// dataRoot is a disk of its own. While that is not mounted, its files are kept at unmounted.
	dataRoot  = "/data"
	unmounted = "/unmounted"

	journalPath    = plan.AgentDir + "/journal.json"
	manifestsDir   = plan.KubernetesDir + "/manifests"
	apiManifest    = manifestsDir + "/" + plan.APIServerPod + ".yaml"
	adminConfig    = plan.KubernetesDir + "/admin.conf"
	etcdClientCert = plan.PKIDir + "/apiserver-etcd-client.crt"
	kubeletFlags   = "/var/lib/kubelet/kubeadm-flags.env"
	cniConfig      = "/etc/cni/net.d/" + host.CNIConfigName
)

// machine is one host with one agent ID. Re-imaging makes another.
type machine struct {
	plan.Host
	world *world
	// fake has the host's files, units and pods.
	fake *hosttest.Machine
	on   bool
	// gone means re-imaged, or dropped by a recovery.
	gone bool
	// side is its side of a partition.
	side int
	// skew is how far its wall clock is ahead.
	skew time.Duration
	// diskAway means that the disk of its data, which is not the agent's, is not mounted.
	diskAway bool
	// lie is set once a worker is in other hands.
	lie *lie

	// On disk, beside the fake's files.
	stored     plan.Plan
	journal    *journal.Journal
	pausedHere bool
	agentKeys  string
	// logged and applied are indexes of the raft log.
	logged, applied int
	// databases has all that etcd has written here, by the content of its file.
	databases map[string]*etcdData

	// As follow last found the fake. revision rises with each change of the host.
	revision                                 int
	data                                     *etcdData
	kubelet, etcdPod, apiPod                 bool
	hasControlPlane, hasPodNetwork           bool
	hasAdminConfig, hasEtcdClientCertificate bool
	// kubeletFlag and apiFlag are the operator's, as last written. A pod that is not replaced keeps an older apiPodFlag.
	kubeletFlag, apiFlag, apiPodFlag string

	// In memory.
	agent *agent
	// mayAct is true while the world stands still for this host's agent or, with byOperator, for a command of the operator's.
	mayAct     atomic.Bool
	byOperator bool
	// fuse, where positive, counts down the instants, one before and one after each change, until the agent is killed.
	fuse int
	etcd *etcdData
	// registered and posted are since the kubelet's start.
	registered, posted bool
	upAt, postAt       time.Time
	// kubeletStarted is by the wall clock.
	kubeletStarted time.Time
	// sickWith names the unit whose restart cures the Node.
	sickWith string

	rebooting

	// Known to the invariants only.
	newest   plan.Stamp
	finished uint64
	// controlPlane is the configuration with which write-control-plane last succeeded.
	controlPlane string
	trouble      trouble
	// failing means that a step fails, and troubledAt is when anything was last amiss.
	failing    bool
	troubledAt time.Time
	// unproven means that the host has stopped reporting its kubelet's start before the Node could show the outcome.
	unproven       bool
	awaitsRollback time.Duration
}

// addMachine makes a host as `sealer-agent install` leaves it.
func (w *world) addMachine(h plan.Host) *machine {
	m := &machine{Host: h, world: w, on: true, fake: hosttest.New(w.t, h.NodeName), databases: map[string]*etcdData{}}
	m.fake.Cluster, m.fake.Registry, m.fake.Disks = m, w.releases.containers, []string{dataRoot}
	m.fake.Put(plan.DataRoot(dataRoot).Store()+"/blobs", "the cluster image")
	m.fake.Put(hosttest.BootIDFile, "boot")
	m.endedBoots = map[string]string{}
	m.journal = must(journal.Open(m.fake.Path(journalPath)))
	check(m.journal.Write(func(e *journal.Entries) {
		e.Owned[plan.AgentDir], e.Owned[plan.AgentBinary] = journal.Whole, journal.Whole
	}))
	w.machines = append(w.machines, m)
	w.t.Cleanup(m.killAgent)
	return m
}

// follow brings the world's view of the host up to date. It comes after every change and every fault.
func (m *machine) follow() {
	m.revision++
	_, started := m.fake.Units[units.Kubelet.Name]
	m.kubelet = started && m.kubeletFlag != crashes
	m.fake.Crashing, m.fake.Refusing = "", ""
	if m.kubeletFlag == crashes {
		m.fake.Crashing = units.Kubelet.Name
	}
	m.fake.RunKubelet()
	m.followAPIServer()
	_, m.etcdPod = m.fake.StaticPod(plan.EtcdPod)
	if !m.etcdPod {
		m.etcd = nil
	}
	m.followEtcdData()
	m.hasPodNetwork = m.fake.Exists(cniConfig)
	m.hasAdminConfig, m.hasEtcdClientCertificate = m.fake.Exists(adminConfig), m.fake.Exists(etcdClientCert)
}

func (m *machine) followAPIServer() {
	written := m.fake.SourceOf(apiManifest)
	m.hasControlPlane = written != ""
	if m.hasControlPlane {
		m.apiFlag = flagIn(written)
	}
	running, exists := m.fake.StaticPod(plan.APIServerPod)
	m.apiPod, m.apiPodFlag = exists, flagIn(running)
	if m.apiPodFlag == crashes && m.fake.Crashing == "" {
		m.fake.Crashing = plan.APIServerPod
	}
	if m.apiPodFlag == refusesProbes {
		m.fake.Refusing = urlOf(m.IP, plan.APIServerPort) + "/livez"
	}
}

func (m *machine) reaches(other *machine) bool { return m.on && other.on && m.side == other.side }

func (m *machine) talksTo(other *machine) bool {
	return m.agent != nil && other.agent != nil && m.reaches(other)
}

func (m *machine) inQuorum() bool {
	return m.etcd != nil && m.world.etcd.votes(m) && m.world.etcd.quorate(m.side)
}

func (m *machine) servesAPI() bool { return m.apiPod && m.apiPodFlag != crashes && m.inQuorum() }

func (m *machine) powerOff() {
	m.killAgent()
	m.on = false
	m.endBoot()
	m.fake.PowerOff()
	m.follow()
}

func (m *machine) powerOn() {
	if !m.on && !m.gone {
		m.on = true
		m.fake.StartEnabled()
		m.follow()
	}
}

// unmountDisk leaves an empty mount point. The host must be off.
func (m *machine) unmountDisk() {
	if m.diskAway {
		return
	}
	check(os.Rename(m.fake.Path(dataRoot), m.fake.Path(unmounted)))
	check(os.Mkdir(m.fake.Path(dataRoot), 0o755))
	m.diskAway, m.fake.Disks = true, nil
}

// mountDisk lets systemd start containerd and the kubelet, which it has kept trying.
func (m *machine) mountDisk() {
	if !m.diskAway {
		return
	}
	m.fake.Delete(dataRoot)
	check(os.Rename(m.fake.Path(unmounted), m.fake.Path(dataRoot)))
	m.diskAway, m.fake.Disks = false, []string{dataRoot}
	if m.on {
		m.fake.StartEnabled()
	}
	m.follow()
}
