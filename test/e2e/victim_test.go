//go:build e2e

package e2e

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientset "k8s.io/client-go/kubernetes"

	"github.com/sealer-seed/sealer/test/lab"
)

// victim is a running cluster of three masters and three workers, to be broken. A
// writer runs throughout, and the pods ping and pong sit on its first two workers.
type victim struct {
	*site
	// master and worker are the hosts that the next fault hits.
	master, worker *lab.Host
	apis           []*clientset.Clientset

	writing      sync.Mutex
	acknowledged []string
}

func newVictim(t *testing.T, s *site) *victim {
	t.Helper()
	v := &victim{site: s, master: s.masters[0], worker: s.workers[0]}
	for _, master := range s.masters {
		config := s.restConfig(t, s.contextOf(master))
		config.Timeout = 3 * time.Second
		v.apis = append(v.apis, clientset.NewForConfigOrDie(config))
	}
	wantPodsTalk(t, s.masters[0], s.workers[0].Name, s.workers[1].Name)
	ctx, stop := context.WithCancel(t.Context())
	var writer sync.WaitGroup
	writer.Go(func() { v.write(ctx) })
	t.Cleanup(func() {
		stop()
		writer.Wait()
	})
	return v
}

func (v *victim) write(ctx context.Context) {
	for i := 0; ctx.Err() == nil; i++ {
		entry := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("write-", i)}}
		v.writing.Lock()
		if _, err := v.apis[i%len(v.apis)].CoreV1().ConfigMaps("default").Create(ctx, entry, metav1.CreateOptions{}); err == nil {
			v.acknowledged = append(v.acknowledged, entry.Name)
		}
		v.writing.Unlock()
		time.Sleep(300 * time.Millisecond)
	}
}

func (v *victim) wantEveryWrite(t *testing.T) {
	t.Helper()
	v.writing.Lock()
	acknowledged := slices.Clone(v.acknowledged)
	v.writing.Unlock()
	for _, master := range v.masters {
		stored := strings.Fields(sh(t, master, `kubectl get configmaps -o jsonpath='{.items[*].metadata.name}'`))
		lost := slices.DeleteFunc(slices.Clone(acknowledged), func(name string) bool { return slices.Contains(stored, name) })
		if len(lost) > 0 || len(acknowledged) == 0 {
			t.Fatalf("%s lacks %v, of %d acknowledged writes", master.Name, lost, len(acknowledged))
		}
	}
	t.Logf("all %d acknowledged writes are there", len(acknowledged))
}

// bystander is a master that the next fault does not hit.
func (v *victim) bystander() *lab.Host { return except(v.masters, v.master)[0] }

// awaitKubelets waits until each host's kubelet has renewed its lease, since a Node stays Ready for a while without one.
func (v *victim) awaitKubelets(t *testing.T, hosts ...*lab.Host) {
	t.Helper()
	since := time.Now()
	for _, h := range hosts {
		eventually(t, h.Name+"'s kubelet reports", func() (err error) {
			for _, api := range v.apis {
				lease, failed := api.CoordinationV1().Leases("kube-node-lease").Get(t.Context(), h.Name, metav1.GetOptions{})
				if err = failed; err != nil {
					continue
				}
				if lease.Spec.RenewTime.After(since) {
					return nil
				}
				return fmt.Errorf("it last did at %s", lease.Spec.RenewTime)
			}
			return err
		})
	}
}

func (v *victim) awaitNewEtcdMember(t *testing.T, h *lab.Host, before []string) {
	t.Helper()
	eventually(t, h.Name+" has a new etcd member", func() error {
		voters, err := etcdVoters(t, h)
		if err == nil && (len(voters) != len(before) || slices.Equal(voters, before)) {
			err = fmt.Errorf("the members are %v, and were %v", voters, before)
		}
		return err
	})
}

// reimage stands in for a new disk: the host keeps its address, name and SSH key, and the cluster is not told.
func reimage(t *testing.T, h *lab.Host, clusterID string) {
	t.Helper()
	sh(t, h, `sealer-agent uninstall --cluster-id "$1"`, clusterID)
}

var embeddedCertificate = regexp.MustCompile(`client-certificate-data: (\S+)`)

// age gives the certificate in a file, or in a kubeconfig, another end. The shared kernel's clock cannot be moved instead.
func (v *victim) age(t *testing.T, h *lab.Host, path, authority string, end time.Time) {
	t.Helper()
	ca, err := tls.X509KeyPair(
		[]byte(sh(t, v.bystander(), `cat "/etc/kubernetes/pki/$1.crt"`, authority)),
		[]byte(sh(t, v.bystander(), `cat "/etc/kubernetes/pki/$1.key"`, authority)),
	)
	check(t, err)
	resign := func(text []byte) []byte {
		block, rest := pem.Decode(text)
		cert, err := x509.ParseCertificate(block.Bytes)
		check(t, err)
		cert.NotBefore, cert.NotAfter = end.AddDate(-1, 0, 0), end
		block.Bytes, err = x509.CreateCertificate(rand.Reader, cert, ca.Leaf, cert.PublicKey, ca.PrivateKey)
		check(t, err)
		return append(pem.EncodeToMemory(block), rest...)
	}
	content := sh(t, h, `cat "$1"`, path) + "\n"
	if embedded := embeddedCertificate.FindStringSubmatch(content); embedded != nil {
		text, err := base64.StdEncoding.DecodeString(embedded[1])
		check(t, err)
		content = strings.Replace(content, embedded[1], base64.StdEncoding.EncodeToString(resign(text)), 1)
	} else {
		content = string(resign([]byte(content)))
	}
	_, err = h.Exec(t.Context(), strings.NewReader(content), "sh", "-c", `cat >"$1"`, "sh", path)
	check(t, err)
}

// controlPlaneCertificates maps some of each kind of a master's certificates to their authority.
var controlPlaneCertificates = map[string]string{
	"pki/apiserver.crt":                "ca",
	"pki/apiserver-kubelet-client.crt": "ca",
	"pki/apiserver-etcd-client.crt":    "etcd/ca",
	"pki/etcd/server.crt":              "etcd/ca",
	"pki/etcd/peer.crt":                "etcd/ca",
	"scheduler.conf":                   "ca",
	"controller-manager.conf":          "ca",
	"admin.conf":                       "ca",
}

const kubeletCertificate = "/var/lib/kubelet/pki/kubelet-client-current.pem"

func awaitRenewal(t *testing.T, master *lab.Host) {
	t.Helper()
	holds(
		t,
		master,
		`kubeadm certs check-expiration --config /var/lib/sealer/kubeadm/control-plane.yaml -o 'jsonpath={range .certificates[*]}{.residualTime}{"\n"}{end}' |
awk '$1 > 300*86400 { fresh++ } END { exit fresh != 11 }'`,
	)
}
