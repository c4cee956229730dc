package steps

import (
	"errors"
	"io/fs"
	"strings"
	"testing"
	"time"

	"github.com/sealer-seed/sealer/agent/internal/host/hosttest"
	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/agent/internal/teardown"
	"github.com/sealer-seed/sealer/packaging/units"
	"github.com/sealer-seed/sealer/plan"
)

// newEtcdUser has the IDs that the fake's useradd gives.
var newEtcdUser = journal.Owner{UID: 997, GID: 996}

func (n *node) planProfile(profile string, bootstrap bool) *node {
	n.spec.Hardened, n.spec.Kubernetes.Profile = true, profile
	n.replan(bootstrap)
	return n
}

func (n *node) turnProfileOn() *node {
	n.planProfile(plan.ProfileCIS, false).converge().restartAgent()
	return n
}

func (n *node) wantMode(want fs.FileMode, paths ...string) {
	n.t.Helper()
	for _, path := range paths {
		if info, err := n.Stat(path); err != nil || info.Mode().Perm() != want {
			n.t.Errorf("%s is %v, want the mode %v: %v", path, info, want, err)
		}
	}
}

func (n *node) wantEtcdOwner(want journal.Owner) {
	n.t.Helper()
	n.Walk(func(path string, _ fs.FileMode) {
		if (path == "/var/lib/etcd" || strings.HasPrefix(path, memberDir)) && n.Owners[path] != want {
			n.t.Errorf("%s belongs to %v, want %v", path, n.Owners[path], want)
		}
	})
}

func wantEtcdAsItsUser(n *node) {
	n.t.Helper()
	n.wantEtcdOwner(newEtcdUser)
	n.wantMode(0o700, plan.EtcdUserDir)
	n.wantFile(plan.EtcdUserDir+etcdPKIDir+"/peer.key", n.Text(etcdPKIDir+"/peer.key"))
	patch := n.Text(plan.PatchesDir + "/etcd+strategic.json")
	if !strings.Contains(patch, `"runAsGroup":996,"runAsUser":997`) || !strings.Contains(patch, plan.EtcdUserDir+etcdPKIDir) {
		n.t.Errorf("etcd's patch is %s", patch)
	}
	if n.Exists(plan.EtcdUserDir+etcdPKIDir+"/ca.key") || !n.Exists(etcdManifest) {
		n.t.Errorf("etcd has its CA's key, or no manifest:\n%s", n.describe())
	}
}

func wantNoEtcdUser(n *node) {
	n.t.Helper()
	n.wantEtcdOwner(journal.Owner{})
	if n.Text("/etc/passwd")+n.Text("/etc/group") != "" || n.Exists(plan.EtcdUserDir) || n.journal().Etcd != (journal.EtcdUser{}) {
		n.t.Errorf("the journal has %+v, and the host:\n%s", n.journal().Etcd, n.describe())
	}
}

// wantEtcdDownWhileItsDataChangesHands goes by the order of the changes.
func (n *node) wantEtcdDownWhileItsDataChangesHands() {
	n.t.Helper()
	all := strings.Join(n.Changes, "\n")
	stopped, started := strings.Index(all, "remove "+etcdManifest), strings.Index(all, "write "+etcdManifest)
	if stopped < 0 || strings.Index(all, "chown") < stopped || strings.LastIndex(all, "chown") > started {
		n.t.Errorf("did:\n%s", all)
	}
	if !strings.Contains(all[:max(stopped, 0)], "remove "+manifestOf(plan.APIServerPod)) {
		n.t.Errorf("the API server outlives its etcd:\n%s", all)
	}
	n.wantChanges("etcd:", "hand over the lead")
	n.wantFile(etcdDatabase, hosttest.BootstrappedData)
}

var defaultsTaken = scenario{"a master takes the hardened defaults", func(t *testing.T) *node {
	n := installed(t, "m1")
	must(t, n.agent.Host.Files.Chmod("/var/lib/etcd", 0o755))
	return n.planProfile("", false)
}, func(n *node) {
	n.wantMode(0o600, units.Kubelet.Path(), kubeletHome+"/config.yaml", "/etc/cni/net.d/10-sealer.conflist")
	n.wantMode(0o700, "/var/lib/etcd")
	n.wantChanges("restart", units.Kubelet.Name)
	n.wantChanges("etcd:")
	wantNoEtcdUser(n)
}}

var foundedWithProfile = scenario{"the first master has the profile", func(t *testing.T) *node {
	return newNode(t, "m1").planProfile(plan.ProfileCIS, true).through(plan.WriteCAs)
}, wantEtcdAsItsUser}

var joinedWithProfile = scenario{"a later master has the profile", func(t *testing.T) *node {
	return newNode(t, "m1").planProfile(plan.ProfileCIS, false).through(plan.WriteCAs)
}, wantEtcdAsItsUser}

var profileTurnedOn = scenario{"a master gets the profile", func(t *testing.T) *node {
	return installed(t, "m1").planProfile(plan.ProfileCIS, false)
}, func(n *node) {
	wantEtcdAsItsUser(n)
	n.wantEtcdDownWhileItsDataChangesHands()
}}

var profileTurnedOff = scenario{"a master loses the profile", func(t *testing.T) *node {
	return installed(t, "m1").turnProfileOn().planProfile("", false)
}, func(n *node) {
	wantNoEtcdUser(n)
	n.wantEtcdDownWhileItsDataChangesHands()
}}

var replacedWithProfile = scenario{"the member of a master with the profile is replaced", func(t *testing.T) *node {
	n := installed(t, "m1").turnProfileOn()
	n.planMember(1)
	n.insertAfter(plan.ServeAPIProxy, plan.Step{Kind: plan.RetireEtcd, Input: plan.EtcdInput{Incarnation: 1}})
	return n
}, func(n *node) {
	wantEtcdAsItsUser(n)
	n.wantFile(etcdDatabase, hosttest.JoinedData)
}}

var demotedWithProfile = scenario{"a master with the profile is demoted", func(t *testing.T) *node {
	n := installed(t, "m1").turnProfileOn()
	n.endWith(plan.FetchLayers, plan.RemoveControlPlane)
	return n
}, wantNoEtcdUser}

func TestTheHostsOwnUserEtcdIsUsedAndStays(t *testing.T) {
	bubble(t, "m1", func(n *node) {
		const theirs = "etcd:x:52034:52034:::\n"
		n.Put("/etc/passwd", theirs)
		n.turnProfileOn().wantEtcdOwner(journal.Owner{UID: 52034, GID: 52034})
		must(n.t, errors.Join(teardown.RemoveOwned(n.agent.Host), n.agent.Host.RemoveEtcdUser(n.t.Context())))
		n.wantFile("/etc/passwd", theirs)
	})
}

func TestWhatEtcdsUserLosesComesBackWithNoRestart(t *testing.T) {
	bubble(t, "m1", func(n *node) {
		n.Put("/etc/passwd", "etcd:x:52034:52035:::\n")
		n.turnProfileOn()
		n.Delete("/etc/passwd")
		n.Delete(plan.EtcdUserDir + etcdPKIDir + "/server.key")
		delete(n.Owners, etcdDatabase)
		n.converge().wantEtcdOwner(journal.Owner{UID: 52034, GID: 52035})
		n.wantFile("/etc/passwd", "etcd:x:52034:52035:::\n")
		n.wantFile(plan.EtcdUserDir+etcdPKIDir+"/server.key", n.Text(etcdPKIDir+"/server.key"))
		n.wantChanges("remove")
	})
}

func TestEtcdsUserGetsRenewedCertificatesAndListedFiles(t *testing.T) {
	bubble(t, "m1", func(n *node) {
		const list = "/etc/site/revoked.crl"
		n.turnProfileOn().spec.Renewal++
		n.spec.Files = []plan.File{{Path: list, Mode: 0o600, Content: []byte("none")}}
		n.spec.Kubernetes.Etcd.Args = map[string]string{"client-crl-file": list}
		n.replan(false)
		wantEtcdAsItsUser(n.converge())
		n.wantFile(plan.EtcdUserDir+list, "none")
		if patch := n.Text(plan.PatchesDir + "/etcd+strategic.json"); !strings.Contains(patch, plan.EtcdUserDir+list) {
			n.t.Errorf("etcd's patch is %s", patch)
		}
		n.spec.Files, n.spec.Kubernetes.Etcd.Args = nil, nil
		n.replan(false)
		n.converge().wantFile(plan.EtcdUserDir+list, "")
	})
}

func TestEtcdsUserGetsRenewedCertificatesWithoutAutoRepair(t *testing.T) {
	bubble(t, "m1", func(n *node) {
		const peer = etcdPKIDir + "/peer.crt"
		old := n.turnProfileOn().Text(peer)
		time.Sleep(360 * 24 * time.Hour)
		n.refusal = errors.New("management.autoRepair is false")
		n.converge().wantFile(plan.EtcdUserDir+peer, n.Text(peer))
		if n.Text(peer) == old {
			n.t.Error("the certificate was not renewed")
		}
		// These two are repairs.
		delete(n.Owners, etcdDatabase)
		_ = n.wantError("autoRepair is false")
		n.Owners[etcdDatabase] = newEtcdUser
		n.Delete(plan.EtcdUserDir + peer)
		_ = n.wantError("autoRepair is false")
	})
}

func TestAnAccountThatCannotChangeLeavesEtcdRunning(t *testing.T) {
	bubble(t, "m1", func(n *node) {
		n.Failing = "useradd"
		_ = n.planProfile(plan.ProfileCIS, false).wantError("make it on this host")
		n.wantChanges("remove")
		wantNoEtcdUser(n.planProfile("", false).converge())

		n.Failing = "userdel"
		_ = n.turnProfileOn().planProfile("", false).wantError("remove the account etcd")
		if !n.agent.LocalEtcd(n.plan).Healthy(n.t.Context()) {
			n.t.Error("etcd is down")
		}
	})
}

func TestRecoveryGivesTheDataBackToEtcdsUser(t *testing.T) {
	bubble(t, "m1", func(n *node) {
		n.turnProfileOn()
		// The run that follows is root's, and may make any file anew.
		must(n.t, n.agent.LocalEtcd(n.plan).MakeSole(n.t.Context(), func() error {
			clear(n.Owners)
			return nil
		}))
		wantEtcdAsItsUser(n)
	})
}
