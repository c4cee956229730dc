//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientset "k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/sealer-seed/sealer/test/lab"
)

// restConfig reads the kubeconfig that the seed prints. An empty context is its current one.
func (s *site) restConfig(t *testing.T, context string) *rest.Config {
	t.Helper()
	file, err := clientcmd.Load([]byte(s.seed(t, "kubeconfig").stdout))
	check(t, err)
	config, err := clientcmd.NewDefaultClientConfig(*file, &clientcmd.ConfigOverrides{CurrentContext: context}).ClientConfig()
	check(t, err)
	config.Timeout = 10 * time.Second
	return config
}

func (s *site) client(t *testing.T, context string) *clientset.Clientset {
	t.Helper()
	return clientset.NewForConfigOrDie(s.restConfig(t, context))
}

func (s *site) contextOf(master *lab.Host) string { return s.name + "@" + master.IP.String() }

func nodeReady(node corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

func wantReadyNodes(t *testing.T, api *clientset.Clientset, count int) []corev1.Node {
	t.Helper()
	nodes, err := api.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
	check(t, err)
	ready := slices.DeleteFunc(slices.Clone(nodes.Items), func(n corev1.Node) bool { return !nodeReady(n) })
	if len(ready) != count || len(nodes.Items) != count {
		t.Fatalf("%d of %d Nodes are Ready, want all of %d", len(ready), len(nodes.Items), count)
	}
	return nodes.Items
}

// etcdVoters asks a master's own etcd member, through the member's JSON gateway.
func etcdVoters(t *testing.T, master *lab.Host) (ids []string, err error) {
	files := map[string][]byte{}
	for _, name := range []string{"etcd/ca.crt", "apiserver-etcd-client.crt", "apiserver-etcd-client.key"} {
		text, err := on(t, master, `cat "/etc/kubernetes/pki/$1"`, name)
		if err != nil {
			return nil, err
		}
		files[name] = []byte(text)
	}
	client, err := rest.HTTPClientFor(&rest.Config{Timeout: 5 * time.Second, TLSClientConfig: rest.TLSClientConfig{
		CAData:     files["etcd/ca.crt"],
		CertData:   files["apiserver-etcd-client.crt"],
		KeyData:    files["apiserver-etcd-client.key"],
		NextProtos: []string{"http/1.1"},
	}})
	if err != nil {
		return nil, err
	}
	response, err := client.Post(
		"https://"+master.IP.String()+":2379/v3/cluster/member/list",
		"application/json",
		strings.NewReader(`{"linearizable":true}`),
	)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	var list struct {
		Members []struct {
			ID, Name  string
			IsLearner bool
		}
	}
	if err := json.NewDecoder(response.Body).Decode(&list); err != nil {
		return nil, err
	}
	for _, m := range list.Members {
		if m.IsLearner || m.Name == "" {
			return nil, fmt.Errorf("etcd's members are %+v", list.Members)
		}
		ids = append(ids, m.Name+"="+m.ID)
	}
	slices.Sort(ids)
	return ids, nil
}

// wantOneEtcd wants every master to be a voter of one and the same etcd.
func wantOneEtcd(t *testing.T, masters []*lab.Host) []string {
	t.Helper()
	var first []string
	for _, master := range masters {
		voters, err := etcdVoters(t, master)
		check(t, err)
		if first == nil {
			first = voters
		}
		if len(voters) != len(masters) || !slices.Equal(voters, first) {
			t.Fatalf("%s sees the etcd members %v; the first master sees %v", master.Name, voters, first)
		}
	}
	return first
}
