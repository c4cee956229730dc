//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientset "k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/test/lab"
)

// issue gives a new kubeconfig's credential, and its name.
func (s *site) issue(t *testing.T, flags ...string) (_ *rest.Config, name string) {
	t.Helper()
	printed := s.seed(t, append([]string{"kubeconfig"}, flags...)...)
	config, err := clientcmd.RESTConfigFromKubeConfig([]byte(printed.stdout))
	check(t, err)
	_, named, _ := strings.Cut(printed.stderr, "issued the kubeconfig ")
	name, _, _ = strings.Cut(named, ",")
	return config, name
}

// discover makes a request to which anybody with a valid credential has the right.
func discover(t *testing.T, credential *rest.Config, master *lab.Host) error {
	config := rest.CopyConfig(credential)
	config.Host, config.Timeout = "https://"+master.IP.String()+":6443", 10*time.Second
	return clientset.NewForConfigOrDie(config).Discovery().RESTClient().Get().AbsPath("/api").Do(t.Context()).Error()
}

func wantAccepted(t *testing.T, credential *rest.Config, masters ...*lab.Host) {
	t.Helper()
	for _, master := range masters {
		eventually(t, master.Name+" takes the credential", func() error { return discover(t, credential, master) })
	}
}

// wantRefused waits for an answer, and fails at once on one that lets the credential in.
func wantRefused(t *testing.T, credential *rest.Config, words string, masters ...*lab.Host) {
	t.Helper()
	for _, master := range masters {
		eventually(t, master.Name+" refuses the credential", func() error {
			err := discover(t, credential, master)
			if err == nil {
				t.Fatalf("%s takes the credential", master.Name)
			}
			if strings.Contains(err.Error(), words) {
				return nil
			}
			return err
		})
	}
}

// revokesKubeconfigs revokes an admin's by its name and a user's two by theirs, and gives one of those credentials.
func (s *site) revokesKubeconfigs(t *testing.T) *rest.Config {
	admin, name := s.issue(t)
	other, _ := s.issue(t)
	first, _ := s.issue(t, "--user", "bob")
	second, _ := s.issue(t, "--user", "bob", "--group", "readers")
	wantAccepted(t, admin, s.masters...)
	s.expect(t, 2, []string{"revoke", "nobody"}, "certs --kubeconfigs")
	s.expect(t, 0, []string{"revoke", name}, name+" is revoked")
	wantRefused(t, admin, plan.RefusalReason, s.masters...)
	wantAccepted(t, first, s.masters...)
	s.seed(t, "revoke", "bob")
	wantRefused(t, first, plan.RefusalReason, s.masters...)
	wantRefused(t, second, plan.RefusalReason, s.masters...)
	_, err := clientset.NewForConfigOrDie(other).CoreV1().Secrets("").List(t.Context(), metav1.ListOptions{})
	check(t, err)

	var listed []plan.Kubeconfig
	check(t, json.Unmarshal([]byte(s.seed(t, "certs", "--kubeconfigs", "-o", "json").stdout), &listed))
	if !slices.ContainsFunc(listed, func(k plan.Kubeconfig) bool { return k.Name == name && !k.Revoked.IsZero() }) {
		t.Errorf("%s is not listed as revoked: %+v", name, listed)
	}
	s.expect(t, 0, []string{"events"}, `issued the kubeconfig "`+name, `revoked the kubeconfig "`+name)
	return admin
}

// wantKubeletsVerified has each API server call each kubelet.
func (s *site) wantKubeletsVerified(t *testing.T) {
	for _, master := range s.masters {
		holds(t, master, "ps -o args= -C kube-apiserver | grep -e --kubelet-certificate-authority=")
		for _, h := range s.hosts() {
			holds(t, master, `kubectl --server "https://$1:6443" get --raw "/api/v1/nodes/$2/proxy/healthz"`, master.IP.String(), h.Name)
		}
	}
}

// beginsToCheckCredentials is the first apply after the first release's agents were replaced.
func (s *site) beginsToCheckCredentials(t *testing.T) {
	s.expect(t, 1, []string{"revoke", "admin"}, "nothing was revoked", "sealer-seed apply")
	s.expect(t, 0, []string{"plan"}, "give each kubelet a serving certificate", "restart kube-apiserver")
	api := s.client(t, "")
	ctx, stop := context.WithCancel(t.Context())
	var caller sync.WaitGroup
	defer caller.Wait()
	defer stop()
	caller.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(500 * time.Millisecond) {
			for _, h := range s.hosts() {
				// A kubelet or an API server that restarts does not answer for a moment, which is no fault of a certificate.
				err := api.CoreV1().RESTClient().Get().AbsPath("/api/v1/nodes", h.Name, "proxy/healthz").Do(ctx).Error()
				if err != nil && strings.Contains(err.Error(), "x509") {
					t.Errorf("the API server does not trust %s: %v", h.Name, err)
					return
				}
			}
		}
	})
	s.seed(t, apply...)
	s.wantKubeletsVerified(t)
}
