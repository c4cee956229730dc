//go:build e2e && chaos

package e2e

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientset "k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/test/lab"
)

const (
	legacyTokenSecret = `{"apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/service-account-token",
		"metadata": {"name": "legacy", "annotations": {"kubernetes.io/service-account.name": "default"}}}`
	keepSecret     = "kubectl create secret generic kept --from-literal=word=first"
	readKeptSecret = "kubectl get secret kept -o jsonpath='{.data.word}' | base64 -d"
	keyDigests     = "cd /etc/kubernetes/pki; sha256sum ca.key etcd/ca.key front-proxy-ca.key sa.key secrets-encrypt.key"
)

// TestChaosRotationUnderLoad replaces every key and retires the old, with the laptop gone and the leader killed once in each.
func TestChaosRotationUnderLoad(t *testing.T) {
	s := newSite(t, "rotation", 3, 2)
	s.declare(t)
	s.seed(t, apply...)
	master, worker := s.masters[0], s.workers[0]
	sh(t, master, keepSecret+`; echo "$1" | kubectl apply -f -`, legacyTokenSecret)
	load := s.startLoad(t)
	oldAdmin, oldAgent, oldKeys := s.restConfig(t, ""), agentCertificate(t, worker), sh(t, master, keyDigests)
	oldToken := &rest.Config{BearerToken: sh(t, master, "kubectl create token default --duration 24h")}

	stage(t, "every key is replaced, and the old ones still serve", func(t *testing.T) {
		s.seed(t, "rotate", "--yes", "--detach")
		s.killLeaderIn(t, plan.Issuing)
		s.awaitStage(t, plan.Issued)
		load.stop()
		load.wantNothingLost(t)
		for _, m := range s.masters {
			for line := range strings.Lines(sh(t, m, keyDigests)) {
				if strings.Contains(oldKeys, strings.TrimSpace(line)) {
					t.Errorf("%s still has %s", m.Name, line)
				}
			}
			check(t, callAPI(t, oldAdmin, m))
			check(t, callAPI(t, oldToken, m))
			check(t, callAgent(oldAgent, m))
		}
		s.expect(t, 0, []string{"plan"}, "No changes.")
	})
	stage(t, "what depends on the old keys is named", func(t *testing.T) {
		named := s.expect(t, 1, []string{"rotate", "--retire", "--yes"}, "pod default/shop-", "Secret default/legacy", "--force").stderr
		if strings.Contains(named, "kube-system/") || strings.Contains(named, "stored under an old key") {
			t.Errorf("the cluster has left work of its own:\n%s", named)
		}
		sh(t, master, "kubectl delete secret legacy; kubectl rollout restart deployment/shop")
		written := metav1.ListOptions{FieldSelector: "metadata.name!=kube-root-ca.crt"}
		check(t, clientset.NewForConfigOrDie(withoutTimeout(s.restConfig(t, ""))).CoreV1().ConfigMaps("default").
			DeleteCollection(t.Context(), metav1.DeleteOptions{}, written))
	})
	load = s.startLoad(t)
	stage(t, "the old keys are retired, and refused", func(t *testing.T) {
		s.seed(t, "rotate", "--retire", "--yes", "--detach")
		s.killLeaderIn(t, plan.Retiring)
		s.awaitStage(t, "")
		load.stop()
		load.wantNothingLost(t)
		for _, m := range s.masters {
			wantUnauthorized(t, oldAdmin, m)
			wantUnauthorized(t, oldToken, m)
			check(t, callAgent(agentCertificate(t, worker), m))
			if err := callAgent(oldAgent, m); err == nil || !strings.Contains(err.Error(), "tls: unknown certificate authority") {
				t.Errorf("%s answers the old agent certificate with %v", m.Name, err)
			}
			wantOutput(t, m, "cd /etc/kubernetes/pki; cat ca.crt etcd/ca.crt front-proxy-ca.crt sa.pub | grep -c BEGIN", "4")
			wantOutput(t, m, "grep -o 'name: sealer-' /etc/kubernetes/pki/secrets-encrypt.key | wc -l", "1")
		}
		wantOutput(t, master, "kubectl -n kube-system get configmap extension-apiserver-authentication -o yaml | grep -c BEGIN", "2")
		wantOutput(t, master, readKeptSecret, "first")
		s.awaitReady(t)
		wantOneEtcd(t, s.masters)
		s.wantKubeletsVerified(t)
		wantPodsTalk(t, master, s.workers[0].Name, s.workers[1].Name)
	})
}

// TestChaosRotationAndDisasters begins on the operator's CA, and rotates while one host is off and another joins.
func TestChaosRotationAndDisasters(t *testing.T) {
	s := newSite(t, "rekey", 1, 2)
	master, absent, late := s.masters[0], s.workers[0], s.workers[1]
	root := s.writeIntermediateCA(t)
	first, own := "nodes: {ipList: ["+absent.IP.String()+"]}", "certificateAuthority: {certFile: ca.pem, key: {fromFile: ca.key}}"
	s.declare(t, first, own)
	s.seed(t, apply...)
	oldAdmin := s.restConfig(t, "")
	sh(t, master, keepSecret)
	withToken := strings.NewReplacer("NAME", "old", "NODE", master.Name, "Token: false", "Token: true").Replace(webManifest)
	holds(t, master, `echo "$1" | kubectl apply -f - && kubectl wait --for condition=Ready --timeout 20s pod/old`, withToken)

	stage(t, "the cluster has the operator's CA", func(t *testing.T) {
		served, err := pki.ParseCertificate(sh(t, master, "cat /etc/kubernetes/pki/ca.crt"))
		check(t, err)
		check(t, served.CheckSignatureFrom(root))
		wantOutput(t, master, "grep -c BEGIN /etc/kubernetes/pki/ca.crt", "1")
		s.expect(t, 2, []string{"rotate", "--yes"}, "is the cluster's CA already")
		s.seed(t, "backup", "-o", "first.backup")
	})
	stage(t, "a rotation goes on without a host, and takes in a new one", func(t *testing.T) {
		check(t, absent.PowerOff(t.Context()))
		s.declare(t)
		s.seed(t, "rotate", "--yes", "--detach")
		s.expect(t, 1, []string{"apply", "--detach"}, absent.IP.String())
		s.awaitStage(t, plan.Issued)
		s.seed(t, "backup", "-o", "between.backup")
		s.expect(t, 1, []string{"rotate", "--retire", "--yes"}, "host "+absent.IP.String(), "pod default/old", "kubeconfig admin-")
		s.expect(t, 0, []string{"rotate", "--retire", "--yes", "--force", "--timeout", "10m"}, "has dropped its old keys")
		wantUnauthorized(t, oldAdmin, master)
		token := sh(t, master, "kubectl exec old -- /bin/busybox cat /var/run/secrets/kubernetes.io/serviceaccount/token")
		check(t, callAPI(t, &rest.Config{BearerToken: token}, master))
	})
	stage(t, "apply brings the absent host back", func(t *testing.T) {
		check(t, absent.PowerOn(t.Context()))
		holds(t, absent, "systemctl is-active ssh sealer-agent")
		s.seed(t, apply...)
		wantPodsTalk(t, master, absent.Name, late.Name)
		s.wantKubeletsVerified(t)
		s.declare(t, own)
		s.expect(t, 2, []string{"plan"}, "is not the cluster's CA")
		s.declare(t)
	})
	stage(t, "the first backup restores, and its keys stay retired", func(t *testing.T) {
		sh(t, master, "kubectl delete secret kept")
		s.seed(t, "restore", "--timeout", "10m", "--yes", "-i", "first.backup")
		wantOutput(t, master, readKeptSecret, "first")
		wantUnauthorized(t, oldAdmin, master)
		wantOutput(t, master, "kubectl -n kube-system get configmap extension-apiserver-authentication -o yaml | grep -c BEGIN", "2")
		wantPodsTalk(t, master, absent.Name, late.Name)
	})
	stage(t, "a backup from the middle of the rotation builds the cluster again", func(t *testing.T) {
		s.seed(t, "delete", "--yes")
		s.declare(t, "nodes: {ipList: []}")
		s.seed(t, "restore", "--timeout", "10m", "--yes", "-i", "between.backup")
		wantOutput(t, master, readKeptSecret, "first")
		check(t, callAPI(t, oldAdmin, master))
		if keys := s.status(t).Keys; keys.Stage != plan.Issued || !slices.Equal(keys.Rotating, plan.ControlPlaneKeys) {
			t.Errorf("the keys are %+v", keys)
		}
	})
}

func withoutTimeout(config *rest.Config) *rest.Config {
	config.Timeout = 0
	return config
}

// awaitStage waits for as long as the rotation moves.
func (s *site) awaitStage(t *testing.T, wanted plan.RotationStage) {
	t.Helper()
	const stall = 4 * time.Minute
	last, began, movedAt := "", time.Now(), time.Now()
	for ; ; time.Sleep(2 * time.Second) {
		var status plan.Status
		if json.Unmarshal([]byte(s.try(t, "status", "-o", "json").stdout), &status) == nil && status.Quorum {
			if status.Keys.Stage == wanted {
				t.Logf("the stage is %q after %s", wanted, time.Since(began).Round(time.Second))
				return
			}
			if now := fmt.Sprint(status.Operations); now != last {
				last, movedAt = now, time.Now()
				t.Log(time.Since(began).Round(time.Second), now)
			}
		}
		if time.Since(movedAt) > stall {
			t.Fatalf("the rotation stands still before %q:\n%s", wanted, s.try(t, "status").stdout)
		}
	}
}

// killLeaderIn keeps its agent down until another master leads.
func (s *site) killLeaderIn(t *testing.T, stage plan.RotationStage) {
	t.Helper()
	s.awaitStage(t, stage)
	killed := s.leader(t)
	sh(t, killed, "systemctl kill --signal KILL sealer-agent; systemctl stop sealer-agent")
	eventually(t, "another master leads", func() error {
		if s.leader(t) == killed {
			return fmt.Errorf("%s does", killed.Name)
		}
		return nil
	})
	sh(t, killed, "systemctl start sealer-agent")
}

// callAPI shows a credential to one master, whichever CA that has.
func callAPI(t *testing.T, credential *rest.Config, master *lab.Host) error {
	config := &rest.Config{
		Host: "https://" + netip.AddrPortFrom(master.IP, plan.APIServerPort).String(), BearerToken: credential.BearerToken, Timeout: time.Minute,
		TLSClientConfig: rest.TLSClientConfig{Insecure: true, CertData: credential.CertData, KeyData: credential.KeyData},
	}
	return clientset.NewForConfigOrDie(config).Discovery().RESTClient().Get().AbsPath("/api").Do(t.Context()).Error()
}

func wantUnauthorized(t *testing.T, credential *rest.Config, master *lab.Host) {
	t.Helper()
	if err := callAPI(t, credential, master); !apierrors.IsUnauthorized(err) {
		t.Errorf("%s answers an old credential with %v", master.Name, err)
	}
}

func agentCertificate(t *testing.T, h *lab.Host) *tls.Certificate {
	t.Helper()
	var stored struct {
		Data struct {
			Cert string
			Key  pki.KeyPair
		}
	}
	for _, file := range []string{"identity.json", "membership.json"} {
		check(t, json.Unmarshal([]byte(sh(t, h, `cat "$1"`, plan.AgentDir+"/"+file)), &stored))
	}
	cert, err := tls.X509KeyPair([]byte(stored.Data.Cert), []byte(stored.Data.Key.Private))
	check(t, err)
	return &cert
}

// callAgent reads the first byte that a master's agent sends to a client whose certificate it takes.
func callAgent(cert *tls.Certificate, master *lab.Host) error {
	conn, err := tls.DialWithDialer(
		&net.Dialer{Timeout: time.Minute},
		"tcp",
		netip.AddrPortFrom(master.IP, plan.AgentPort).String(),
		&tls.Config{
			InsecureSkipVerify: true, NextProtos: []string{"h2"},
			GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return cert, nil },
		},
	)
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = conn.Read(make([]byte, 1))
	return err
}

// writeIntermediateCA saves an RSA CA with its chain, as a company hands one out, and gives its root.
func (s *site) writeIntermediateCA(t *testing.T) *x509.Certificate {
	sign := func(name string, parent *x509.Certificate, signer *rsa.PrivateKey) (*x509.Certificate, *rsa.PrivateKey) {
		key, err := rsa.GenerateKey(rand.Reader, 2048)
		check(t, err)
		template := &x509.Certificate{
			Subject: pkix.Name{CommonName: name}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(3, 0, 0),
			KeyUsage: x509.KeyUsageCertSign, BasicConstraintsValid: true, IsCA: true,
		}
		if parent == nil {
			parent, signer = template, key
		}
		der, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signer)
		check(t, err)
		cert, err := x509.ParseCertificate(der)
		check(t, err)
		return cert, key
	}
	root, rootKey := sign("Example Root", nil, nil)
	ca, key := sign("Example Kubernetes", root, rootKey)
	der, err := x509.MarshalPKCS8PrivateKey(key)
	check(t, err)
	encode := func(kind string, der []byte) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	s.write(t, "ca.pem", encode("CERTIFICATE", ca.Raw)+encode("CERTIFICATE", root.Raw))
	s.write(t, "ca.key", encode("PRIVATE KEY", der))
	return root
}
