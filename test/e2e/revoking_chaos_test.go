//go:build e2e && chaos

package e2e

import (
	"crypto/x509/pkix"
	"encoding/base64"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/test/lab"
)

// credentialsOn copies a host's two client certificates, as from its disk.
func (s *site) credentialsOn(t *testing.T, h *lab.Host) (credentials []*rest.Config) {
	ca := []byte(sh(t, h, "cat /etc/kubernetes/pki/ca.crt"))
	for _, path := range []string{kubeletCertificate, "/var/lib/sealer/node/pod-network/client.pem"} {
		pair := []byte(sh(t, h, `cat "$1"`, path))
		credentials = append(credentials, &rest.Config{TLSClientConfig: rest.TLSClientConfig{CAData: ca, CertData: pair, KeyData: pair}})
	}
	return credentials
}

// renewedByKubelet has the controller manager sign a kubelet's certificate, as it does when the kubelet asks.
func renewedByKubelet(t *testing.T, master, h *lab.Host) *rest.Config {
	key := pki.NewKeyPair().Private
	signer, err := keyutil.ParsePrivateKeyPEM([]byte(key))
	check(t, err)
	request, err := cert.MakeCSR(signer, &pkix.Name{CommonName: "system:node:" + h.Name, Organization: []string{"system:nodes"}}, nil, nil)
	check(t, err)
	sh(
		t,
		master,
		`printf '{"apiVersion": "certificates.k8s.io/v1", "kind": "CertificateSigningRequest", "metadata": {"name": "renewal"}, "spec":
{"request": "%s", "signerName": "kubernetes.io/kube-apiserver-client-kubelet", "usages": ["digital signature", "client auth"]}}' "$2" |
kubectl create --as "system:node:$1" --as-group system:nodes --validate=false -f -`,
		h.Name,
		base64.StdEncoding.EncodeToString(request),
	)
	const signed = "kubectl get csr renewal -o jsonpath='{.status.certificate}' | base64 -d"
	holds(t, master, signed+" | grep END")
	return &rest.Config{TLSClientConfig: rest.TLSClientConfig{
		CAData: []byte(sh(t, master, "cat /etc/kubernetes/pki/ca.crt")), CertData: []byte(sh(t, master, signed)), KeyData: []byte(key),
	}}
}

// TestRevocationsHold revokes kubeconfigs and a host, and then tries each way in which that might be forgotten.
func TestRevocationsHold(t *testing.T) {
	s := newSite(t, "revoking", 2, 1)
	master, other, worker := s.masters[0], s.masters[1], s.workers[0]
	s.declare(t, "management: {autoRepair: false}", "kubernetes: {apiServer: {extraArgs: {authorization-mode: 'Node,RBAC'}}}")
	s.seed(t, apply...)
	s.seed(t, "backup", "-o", "early.backup")
	admin, _ := s.issue(t)
	var revoked []*rest.Config
	wantAllRefused := func(t *testing.T, words string, masters ...*lab.Host) {
		t.Helper()
		for _, credential := range revoked {
			wantRefused(t, credential, words, masters...)
		}
		wantAccepted(t, admin, masters...)
	}

	stage(t, "kubelets are verified", s.wantKubeletsVerified)
	stage(t, "kubeconfigs are revoked", func(t *testing.T) {
		revoked = append(revoked, s.revokesKubeconfigs(t))
		s.expect(t, 0, []string{"events"}, "handed out a backup")
		t.Log(s.expect(t, 0, []string{"certs"}, plan.KubeletServingCertificate, "revoked").stdout)
	})
	stage(t, "one that is issued without a quorum is revoked later", func(t *testing.T) {
		sh(t, other, "systemctl stop sealer-agent")
		credential, name := s.issue(t, "--user", "carol")
		wantAccepted(t, credential, s.masters...)
		s.expect(t, 0, []string{"events"}, name)
		sh(t, other, "systemctl start sealer-agent")
		s.expect(t, 0, []string{"revoke", "carol"}, name)
		revoked = append(revoked, credential)
		wantAllRefused(t, plan.RefusalReason, s.masters...)
	})
	stage(t, "a replaced host is refused, and its successor is not", func(t *testing.T) {
		old := append(s.credentialsOn(t, worker), renewedByKubelet(t, master, worker))
		for _, credential := range old {
			wantAccepted(t, credential, master)
		}
		reimage(t, worker, s.status(t).ClusterID)
		s.seed(t, append(apply, "--replace", worker.IP.String())...)
		for _, credential := range old {
			wantRefused(t, credential, "this host was removed", s.masters...)
		}
		revoked = append(revoked, old...)
		sh(t, worker, "ps -o args= -C kubelet | grep -e --rotate-certificates=false")
		s.wantKubeletsVerified(t)
	})
	stage(t, "an earlier backup is restored", func(t *testing.T) {
		s.seed(t, "restore", "--timeout", "15m", "--yes", "-i", "early.backup")
		wantAllRefused(t, plan.RefusalReason, s.masters...)
	})
	stage(t, "the cluster is recovered from one master", func(t *testing.T) {
		revoked = append(revoked, s.credentialsOn(t, other)...)
		reimage(t, other, s.status(t).ClusterID)
		s.seed(t, "recover", "--yes")
		wantAllRefused(t, plan.RefusalReason, master)
	})
	stage(t, "the master boots with no agent, and then loses its node services", func(t *testing.T) {
		sh(t, master, `mkdir "$1"; printf '[Unit]\nConditionPathExists=/nonexistent\n' >"$1/off.conf"`, agentDropIns)
		powerCycle(t, master)
		wantAllRefused(t, plan.RefusalReason, master)
		sh(t, master, "systemctl is-active sealer-agent | grep inactive; systemctl stop sealer-node")
		// The API server keeps an answer for a minute.
		eventually(t, "the refusal needs no answer", func() error {
			err := discover(t, revoked[0], master)
			if err == nil {
				t.Fatal("the credential is taken")
			}
			if strings.Contains(err.Error(), plan.RefusalReason) {
				return err
			}
			t.Log(err)
			return nil
		})
		wantAccepted(t, admin, master)
	})
}
