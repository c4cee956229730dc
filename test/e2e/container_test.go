//go:build e2e

package e2e

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/test/lab"
)

// TestContainer starts with one master and one worker that the provider makes, and grows them. Its first apply has a chart too.
func TestContainer(t *testing.T) {
	runAs(t, &smallCluster)
	s := newLaptop(t, "boxed")
	file := editor{s, map[string]string{}}
	declare := func(masters, nodes string) {
		file.edit(t, "provider: CONTAINER", "ssh: {}", "masters: {count: "+masters+", memory: 3}", "nodes: {count: "+nodes+"}",
			"network: {podCIDR: 10.210.0.0/16, svcCIDR: 10.211.0.0/24}", "certSANS: [boxed.example.com]")
	}
	file.declareIssuer(t)
	declare("1", "1")
	s.seed(t, "delete", "--yes")
	t.Cleanup(func() {
		s.explainFailure(t)
		_, err := s.deleteAfterwards()
		check(t, err)
	})
	container := func(name string) *lab.Host {
		address := docker(t, "inspect", "--format", "{{range .NetworkSettings.Networks}}{{.IPAddress}}{{end}}", name)
		return &lab.Host{Name: name, IP: netip.MustParseAddr(strings.TrimSpace(address))}
	}

	stage(t, "one command gives a cluster", func(t *testing.T) {
		s.expect(t, 0, []string{"plan"}, "make 1 master(s) and 1 node(s)")
		s.expect(t, 0, apply, "is ready")
		s.masters, s.workers = []*lab.Host{container("boxed-master-1")}, []*lab.Host{container("boxed-node-1")}
		if host := s.restConfig(t, "").Host; !strings.HasPrefix(host, "https://127.0.0.1:") {
			t.Fatalf("the kubeconfig points at %s, not at loopback", host)
		}
		wantReadyNodes(t, s.client(t, ""), 2)
		wantPodsTalk(t, s.masters[0], "boxed-master-1", "boxed-node-1")
		wantOutput(
			t,
			s.masters[0],
			`kubectl get pod/pong service/pong -o jsonpath='{.items[0].status.podIP} {.items[1].spec.clusterIP}' | sed -E 's/\.[0-9]+\.[0-9]+( |$)/\1/g'`,
			"10.210 10.211",
		)
		s.wantServedNames(t, "boxed.example.com", "api.example.com")
	})
	stage(t, "the kubelet's own pulls go to the mirror", func(t *testing.T) {
		// The lab has no way to the registry, and this policy asks for the image though it is there.
		sh(t, s.masters[0], `kubectl run pulled --image busybox:lab --image-pull-policy Always -- /bin/busybox sleep 3600
kubectl wait --for condition=Ready --timeout 5m pod/pulled`)
	})
	file.followIssuer(t)
	if thorough {
		stage(t, "later masters and workers join", func(t *testing.T) {
			before := s.incarnations(t)
			declare("3", "2")
			s.expect(t, 0, apply, "is ready")
			if after := s.incarnations(t); after != before {
				t.Fatalf("before:\n%s\nafter:\n%s", before, after)
			}
			s.masters = append(s.masters, container("boxed-master-2"), container("boxed-master-3"))
			wantReadyNodes(t, s.client(t, ""), 5)
			wantOneEtcd(t, s.masters)
		})
		stage(t, "they carry on without the first", func(t *testing.T) {
			check(t, s.masters[0].PowerOff(t.Context()))
			startWeb(t, s.masters[1], "later", "boxed-node-2")
			eventually(t, "a later master leads", func() error {
				if status := s.status(t); !status.Quorum {
					return fmt.Errorf("%+v", status)
				}
				return nil
			})
		})
		stage(t, "lower counts remove hosts, a dead one among them", func(t *testing.T) {
			check(t, s.masters[0].PowerOn(t.Context()))
			s.awaitReady(t)
			check(t, s.masters[2].PowerOff(t.Context()))
			sh(t, s.masters[0], "kubectl delete pod later")
			declare("1", "1")
			s.expect(t, 2, apply, "add --prune")
			s.seed(t, prune...)
			s.masters = s.masters[:1]
			wantReadyNodes(t, s.client(t, ""), 2)
			wantOneEtcd(t, s.masters)
			if left := strings.Fields(docker(t, "ps", "--all", "--quiet", "--filter", "name=boxed-")); len(left) != 2 {
				t.Fatalf("%d containers are left", len(left))
			}
		})
	}
	stage(t, "delete removes the hosts", func(t *testing.T) {
		s.seed(t, "delete", "--yes")
		if left := docker(t, "ps", "--all", "--quiet", "--filter", "name=boxed-"); strings.TrimSpace(left) != "" {
			t.Fatalf("containers are left: %s", left)
		}
	})
}
