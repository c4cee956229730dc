package steps

import (
	"crypto/x509"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/packaging/units"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/lists"
)

// rotateBy commits a change of the keys, and takes the plan that follows.
func (n *node) rotateBy(change fsm.Change) *node {
	state, err := fsm.State{Stamp: plan.Stamp{ClusterID: "ours"}, APIOpen: true, Keys: n.rotation}.Apply(change)
	must(n.t, err)
	n.rotation = state.Keys
	n.replan(false)
	return n
}

func (n *node) beginRotation() *node {
	change := fsm.BeginRotation{Current: n.keys.Signers(plan.ControlPlaneKeys), New: map[plan.Key]string{}}
	var err error
	for _, key := range plan.ControlPlaneKeys {
		n.keys, change.New[key], err = n.keys.WithNew(key, nil)
		must(n.t, err)
	}
	bridge, err := n.keys.CA.Bridge(change.New[plan.KubernetesCA])
	must(n.t, err)
	change.Bridges = map[plan.Key]string{plan.KubernetesCA: bridge}
	return n.rotateBy(change)
}

func (n *node) nextStage() *node { return n.rotateBy(fsm.AdvanceRotation{}) }

// verify checks the chain in a text as a peer does that trusts one CA.
func verify(chain, ca string) error {
	leaf, err := pki.ParseCertificate(chain)
	if err != nil {
		return err
	}
	roots, _ := pki.Pool(ca)
	intermediates, _ := pki.Pool(chain)
	_, err = leaf.Verify(x509.VerifyOptions{Roots: roots, Intermediates: intermediates, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny}})
	return err
}

// wantNewSigner looks at every certificate and kubeconfig that the host has.
func wantNewSigner(n *node) {
	trust := n.rotation.Trust
	leaves := map[string]plan.Key{kubeletCertificate: plan.KubernetesCA, podNetworkCertificate: plan.KubernetesCA}
	if n.spec.CheckCredentials {
		leaves[plan.KubeletServingCertificate] = plan.KubernetesCA
	}
	configs := []string{plan.KubeletConfig, nodeServicesKubeconfig}
	if n.plan.Host.Role == plan.Master {
		for name, ca := range leafCertificates {
			leaves[plan.PKIDir+"/"+name+".crt"] = map[string]plan.Key{
				"ca": plan.KubernetesCA, "etcd/ca": plan.EtcdCA, "front-proxy-ca": plan.FrontProxyCA,
			}[ca]
		}
		configs = append(configs, lists.Map(kubeconfigs, kubeconfigPath)...)
	}
	for path, key := range leaves {
		if err := verify(n.Text(path), trust.Signer(key)); err != nil {
			n.t.Errorf("%s: %v", path, err)
		}
	}
	for _, path := range configs {
		config, err := clientcmd.LoadFromFile(n.Path(path))
		must(n.t, err)
		for _, cluster := range config.Clusters {
			if string(cluster.CertificateAuthorityData) != trust.Bundle(plan.KubernetesCA) {
				n.t.Errorf("%s does not trust the bundle", path)
			}
		}
	}
	n.wantChanges("restart", units.Kubelet.Name)
}

var masterChangesKeys = scenario{"a master changes to new keys", func(t *testing.T) *node {
	return installed(t, "m1").beginRotation().converge().nextStage()
}, func(n *node) {
	wantNewSigner(n)
	if err := verify(n.Text(plan.PKIDir+"/apiserver.crt"), n.rotation.Trust[plan.KubernetesCA][1]); err != nil {
		n.t.Errorf("a client that knows only the old CA: %v", err)
	}
}}

// The worker was off while the others learnt to trust the new CA.
var workerChangesKeys = scenario{"a worker changes to a new CA", func(t *testing.T) *node {
	n := installed(t, "w1")
	n.spec.CheckCredentials = true
	n.replan(false)
	return n.converge().beginRotation().nextStage()
}, wantNewSigner}

func TestNothingOfTheOldKeysIsLeftOnAMaster(t *testing.T) {
	bubble(t, "m1", func(n *node) {
		old, err := n.keys.Files(nil)
		must(n.t, err)
		n.beginRotation().converge().nextStage().converge().nextStage().restartAgent()
		// The kubelet forgets its pods' tokens only as it restarts.
		if n.converge(); !slices.Contains(n.Changes, "restart "+units.Kubelet.Name) {
			n.t.Errorf("for new tokens it did %q", n.Changes)
		}
		n.nextStage().rotateBy(fsm.RetireKeys(0)).nextStage().restartAgent()
		wantNewSigner(n.converge())
		for name, content := range old {
			if strings.Contains(n.Text(plan.PKIDir+"/"+name), content) {
				n.t.Errorf("%s still has the old key", name)
			}
		}
		if keys := pki.SecretsKeysIn(n.Text(plan.PKIDir + "/" + plan.EncryptSecrets)); !slices.Equal(keys, n.rotation.Trust[plan.SecretsKey]) {
			n.t.Errorf("the keys for Secrets are %v", keys)
		}
		if certs := pki.Certificates(n.Text(plan.PKIDir + "/apiserver.crt")); len(certs) != 1 {
			n.t.Errorf("the API server sends %d certificates", len(certs))
		}
	})
}

func TestAHostThatWaitsForItsSlotIsRepairedWithTheKeysOfItsPlan(t *testing.T) {
	bubble(t, "m1", func(n *node) {
		n.beginRotation().converge()
		oldKey := n.Text(plan.PKIDir + "/ca.key")
		ahead, err := n.keys.Under(plan.Trusted{plan.KubernetesCA: n.rotation.Trust[plan.KubernetesCA][1:]})
		must(n.t, err)
		n.keys = ahead
		n.Delete(plan.PKIDir + "/ca.key")
		n.Delete(kubeletCertificate)
		n.converge().wantFile(plan.PKIDir+"/ca.key", oldKey)
		n.restartAgent()
		if n.converge(); len(n.Changes) > 0 {
			n.t.Errorf("it goes on with %q", n.Changes)
		}
	})
}

func TestAMasterWritesNoKeysFromALogThatLags(t *testing.T) {
	bubble(t, "m1", func(n *node) {
		behind := n.keys
		n.beginRotation().keys = behind
		_ = n.wantError("does not hold that version")
		if keys := pki.SecretsKeysIn(n.Text(plan.PKIDir + "/" + plan.EncryptSecrets)); len(keys) != 1 {
			n.t.Errorf("the keys for Secrets are %v", keys)
		}
	})
}

func TestAKubeletThatRestartsLeavesNoOldStaticPod(t *testing.T) {
	for name, change := range map[string]func(*node){
		"new keys":     func(n *node) { n.beginRotation() },
		"new settings": func(n *node) { everySetting(&n.spec); n.replan(false) },
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, "m1", func(n *node) {
				change(n)
				n.KeepsOldPods = true
				n.converge()
			})
		})
	}
}

func TestARenewalWithoutAutoRepairKeepsTheOldCATrusted(t *testing.T) {
	bubble(t, "m1", func(n *node) {
		const path = plan.PKIDir + "/apiserver.crt"
		n.beginRotation().converge().nextStage().converge().restartAgent()
		old := n.Text(path)
		time.Sleep(360 * 24 * time.Hour)
		n.refusal = errors.New("management.autoRepair is false")
		wantNewSigner(n.converge())
		if err := verify(n.Text(path), n.rotation.Trust[plan.KubernetesCA][1]); err != nil || n.Text(path) == old {
			n.t.Errorf("it was not renewed, or a client that knows only the old CA gets %v", err)
		}
	})
}

func TestEtcdsUserGetsTheFilesOfEachStage(t *testing.T) {
	bubble(t, "m1", func(n *node) {
		wantCopies := func(n *node) *node {
			n.converge().wantFile(plan.EtcdUserDir+etcdPKIDir+"/ca.crt", n.rotation.Trust.Bundle(plan.EtcdCA))
			for _, name := range []string{"/server.crt", "/peer.crt"} {
				must(n.t, verify(n.Text(plan.EtcdUserDir+etcdPKIDir+name), n.rotation.Trust.Signer(plan.EtcdCA)))
			}
			return n
		}
		wantCopies(n.turnProfileOn().beginRotation())
		wantCopies(n.nextStage())
		wantCopies(n.nextStage().nextStage().rotateBy(fsm.RetireKeys(0)).nextStage())
	})
}
