package steps

import (
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sealer-seed/sealer/agent/internal/host/hosttest"
	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/units"
	"github.com/sealer-seed/sealer/plan"
)

// scenario is a host with a plan that it has yet to follow. converge_test.go puts each through the same tests.
type scenario struct {
	name  string
	start func(*testing.T) *node
	// check looks at what following the plan has done.
	check func(*node)
}

const etcdDatabase = "/var/lib/etcd/member/snap/db"

var scenarios = []scenario{
	{"the first master founds etcd", func(t *testing.T) *node {
		n := newNode(t, "m1")
		n.replan(true)
		return n
	}, func(n *node) { n.wantFile(etcdDatabase, hosttest.BootstrappedData) }},

	{"a later master joins etcd", func(t *testing.T) *node {
		n := newNode(t, "m1")
		n.replan(false)
		return n.through(plan.WriteCAs)
	}, func(n *node) { n.wantFile(etcdDatabase, hosttest.JoinedData) }},

	{"a worker joins", func(t *testing.T) *node {
		n := newNode(t, "w1")
		n.replan(false)
		return n.through(plan.ProvideIptables)
	}, func(n *node) {
		if n.Exists(plan.PKIDir + "/ca.key") {
			n.t.Error("the worker has the CA's key")
		}
	}},

	{"a worker joins with dual stack", dualStackWorker, wantLearntRoutesKept},

	{"a worker does without kube-proxy", withoutKubeProxy, func(n *node) { n.wantChanges("remove kube-proxy's", "rules") }},

	{"a worker keeps its own containerd", func(t *testing.T) *node {
		n := newNode(t, "w1")
		n.Put(units.Containerd.Path(), "ExecStart=/usr/bin/containerd\n")
		n.Units[units.Containerd.Name], n.spec.Hosts[1].Facts.ForeignRuntime = hosttest.Unit{}, true
		n.note(func(e *journal.Entries) {
			e.Runtime = &journal.Runtime{
				Foreign:      true,
				Ctr:          "/usr/bin/ctr",
				CNIBinDir:    "/usr/lib/cni",
				CNIConfDir:   "/etc/cni/net.d",
				SandboxImage: "pause:3.6",
			}
		})
		n.replan(false)
		return n
	}, func(n *node) {
		n.wantChanges("restart", units.Node.Name, units.Kubelet.Name)
		if n.Images["pause:3.6"] == "" || !n.journal().Images["pause:3.6"] || n.Exists("/etc/containerd") || !n.Exists("/usr/lib/cni/bridge") {
			n.t.Errorf("its settings are not followed:\n%s", n.describe())
		}
	}},

	{"a master gets every setting", func(t *testing.T) *node {
		n := installed(t, "m1")
		n.Pods["default/web"], n.Pods["default/agent"] = hosttest.Pod{IP: "100.64.1.5"}, hosttest.Pod{}
		n.Disks = []string{"/var/lib/etcd"}
		everySetting(&n.spec)
		n.replan(false)
		return n
	}, func(n *node) {
		n.wantChanges("restart", units.Containerd.Name, units.Kubelet.Name)
		n.wantChanges("stop the pod", "default/web")
		n.wantChanges("etcd:", "hand over the lead")
		// The host has had a kubelet, so the scripts for before the install are past.
		n.wantChanges("run the script", "hello at post-init-host")
	}},

	{"a worker runs its scripts", func(t *testing.T) *node {
		n := newNode(t, "w1")
		everySetting(&n.spec)
		n.replan(false)
		// The planner adds this step once the addons are up.
		last := plan.ScriptsInput{Runs: []plan.ScriptRun{{Key: "hello at PostInstall"}}}
		n.insertAfter(plan.RunNodeScripts, plan.Step{Kind: plan.RunLastScripts, Input: last})
		return n
	}, func(n *node) {
		n.wantChanges("run the script", "hello at Originally", "hello at PreInit", "hello at post-init-host", "hello at PostInstall")
	}},

	{"a master drops every setting", func(t *testing.T) *node {
		n := installed(t, "m1")
		plain := n.spec
		everySetting(&n.spec)
		n.replan(false)
		n.converge().spec = plain
		n.replan(false)
		return n
	}, func(n *node) {
		n.wantFile("/etc/hosts", "127.0.0.1 localhost\n")
		n.wantFile(registryHostsDir+"/hub.example.com/hosts.toml", "")
	}},

	policyTurnedOn, policyTurnedOff, rootGetsAKubeconfig,
	checksBegin, credentialsRevoked, nameInherited,
	aMasterReboots, etcdRestarts, theKubeletRestarts, shutdownIsDelayed,
	masterChangesKeys, workerChangesKeys,
	{"a master gets files and a runtime", getsFiles, wantFiles},
	{"a master's files are unlisted", losesFiles, wantNoFiles},
	volumesOnAMaster, volumesOnAWorker, volumesTurnedOff,
	defaultsTaken, foundedWithProfile, joinedWithProfile, profileTurnedOn, profileTurnedOff, replacedWithProfile, demotedWithProfile,

	{"the operator renews the certificates", func(t *testing.T) *node {
		n := installed(t, "m1")
		n.spec.Renewal++
		n.replan(false)
		return n
	}, wantRenewal},

	{"the certificates are near their end", func(t *testing.T) *node {
		n := installed(t, "m1")
		time.Sleep(360 * 24 * time.Hour)
		return n
	}, func(n *node) {
		wantRenewal(n)
		for _, cert := range Certificates(n.Root) {
			if time.Until(cert.Expires) < renewalMargin {
				n.t.Errorf("%s expires on %s", cert.Name, cert.Expires)
			}
		}
	}},

	{"the leader orders a restart", func(t *testing.T) *node {
		n := installed(t, "w1")
		n.insertAfter(plan.StartKubelet, plan.Step{Kind: plan.RestartServices, Input: plan.RestartInput{Serial: 1, Level: 2}})
		return n
	}, func(n *node) { n.wantChanges("restart", units.Containerd.Name, units.Kubelet.Name) }},

	{"a master's etcd member is replaced", func(t *testing.T) *node {
		n := installed(t, "m1")
		n.planMember(1)
		n.insertAfter(plan.ServeAPIProxy, plan.Step{Kind: plan.RetireEtcd, Input: plan.EtcdInput{Incarnation: 1}})
		return n
	}, func(n *node) {
		n.wantFile(etcdDatabase, hosttest.JoinedData)
		n.wantAside(hosttest.BootstrappedData)
	}},

	{"a master restores a backup", func(t *testing.T) *node {
		const snapshot = "the backup's keys"
		n := installed(t, "m1")
		digest := string(image.DigestOf([]byte(snapshot)))
		staging := n.agent.LocalEtcd(n.plan)
		must(t, staging.StageRestore(t.Context(), plan.RestoreDir, strings.NewReader(snapshot), strings.TrimPrefix(digest, "sha256:"), 100))
		must(t, n.try(plan.Step{Kind: plan.StopControlPlane}, plan.Step{Kind: plan.RetireEtcd, Input: plan.EtcdInput{Incarnation: 1}}))
		n.replan(true)
		editInput(n, plan.BootstrapEtcd, func(in *plan.EtcdInput) { in.Restored = plan.Restored{Snapshot: digest, Generation: 3} })
		editInput(n, plan.StartKubelet, func(in *plan.KubeletInput) { in.Restored = 3 })
		n.planMember(1)
		return n
	}, func(n *node) {
		n.wantFile(etcdDatabase, "the backup's keys")
		n.wantAside(hosttest.BootstrappedData)
		n.wantChanges("restart", units.Kubelet.Name)
	}},

	{"a master is detached", func(t *testing.T) *node {
		n := installed(t, "m1")
		n.endWith(plan.ServeAPIProxy, plan.StopControlPlane)
		return n
	}, func(n *node) { n.wantPods("kube-system/etcd-m1") }},

	{"a master is demoted", func(t *testing.T) *node {
		n := installed(t, "m1")
		n.endWith(plan.FetchLayers, plan.RemoveControlPlane)
		return n
	}, func(n *node) {
		n.wantPods()
		left := slices.Concat(n.List(plan.PKIDir), n.Glob(plan.KubernetesDir+"/*.conf"), n.List("/var/lib/etcd"))
		if !slices.Equal(left, []string{caCertPath, plan.KubeletConfig}) {
			n.t.Errorf("left %v", left)
		}
	}},

	{"a worker is removed", func(t *testing.T) *node {
		n := installed(t, "w1")
		n.plan.Steps, n.plan.Awaits = []plan.Step{{Kind: plan.Leave}}, plan.BarrierRemoval
		return n
	}, func(n *node) {
		if len(n.Changes) != 1 || !strings.HasSuffix(n.Changes[0], plan.AgentBinary+" uninstall --cluster-id ours") {
			n.t.Errorf("did %q", n.Changes)
		}
	}},
}

func everySetting(s *plan.Spec) {
	s.CertSANs, s.Network.MTU, s.Cloud.RAMRole = []string{"api.example.com"}, 1400, "masters"
	s.Kubernetes = plan.Kubernetes{
		AuditLog: true, EncryptSecrets: true, PodSecurity: "baseline",
		Etcd:    plan.Component{Args: map[string]string{"quota-backend-bytes": "4294967296"}},
		Kubelet: plan.Component{Args: map[string]string{"max-pods": "50"}},
	}
	s.DNS.NodeLocal = netip.MustParseAddr("169.254.20.10")
	s.HostAliases = []plan.HostAlias{{IP: netip.MustParseAddr("192.0.2.9"), Hostnames: []string{"hub.example.com"}}}
	s.Proxy = plan.Proxy{HTTPS: `http://user:pa$$"word@proxy.example.com:3128`}
	s.Registries = []plan.Registry{
		{Host: "hub.example.com", MirrorFor: []string{"docker.io"}, CA: "its CA", Username: "user", Password: "secret"},
	}
	s.Scripts = []plan.Script{{Name: "hello", Text: "echo hello", Actions: []string{"Originally", "PreInit", "post-init-host", "PreClean"}}}
}

// wantRenewal allows the restart only of what reads its certificate once.
func wantRenewal(n *node) {
	n.wantChanges("stop the pod", "kube-system/kube-controller-manager-m1", "kube-system/kube-scheduler-m1")
	n.wantChanges("restart", units.Kubelet.Name)
}

// through runs the steps that another scenario covers, up to and with this one.
func (n *node) through(kind plan.StepKind) *node {
	must(n.t, n.try(n.plan.Steps[:n.indexOf(kind)+1]...))
	return n
}

func (n *node) insertAfter(kind plan.StepKind, step plan.Step) {
	n.plan.Steps = slices.Insert(n.plan.Steps, n.indexOf(kind)+1, step)
}

// endWith makes the plan that of a host which leaves its role.
func (n *node) endWith(kept, last plan.StepKind) {
	n.plan.Steps, n.plan.Awaits = append(n.plan.Steps[:n.indexOf(kept)+1], plan.Step{Kind: last}), plan.BarrierRemoval
}

func (n *node) wantFile(path, content string) {
	n.t.Helper()
	if got := n.Text(path); got != content {
		n.t.Errorf("%s holds %q, want %q", path, got, content)
	}
}

func (n *node) wantAside(database string) {
	n.t.Helper()
	aside := n.Glob("/var/lib/etcd/aside-*/snap/db")
	if len(aside) != 1 {
		n.t.Fatalf("set aside %q", aside)
	}
	n.wantFile(aside[0], database)
}

func (n *node) wantPods(want ...string) {
	n.t.Helper()
	if line := "=== pods [" + strings.Join(want, " ") + "]"; !strings.Contains(n.describe(), line) {
		n.t.Errorf("the pods are %v, want %v", n.Pods, want)
	}
}
