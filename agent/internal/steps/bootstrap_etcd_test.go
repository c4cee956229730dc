package steps

import (
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/plan"
)

// registry.k8s.io's images of etcd 3.5 need not hold etcdutl, and etcdctl 3.6 cannot restore.
func TestRestoreUsesAToolAndFlagsThatTheImageHas(t *testing.T) {
	const bump = " --bump-revision=2000000000 --mark-compacted"
	for _, c := range []struct{ tag, override, want string }{
		{"3.4.13-0", "", "etcdctl snapshot restore"},
		{"3.5.6-0", "", "etcdctl snapshot restore"},
		{"3.5.10-0", "", "etcdctl snapshot restore" + bump},
		{"3.5.33-0", "", "etcdctl snapshot restore" + bump},
		{"3.6.5-0", "", "etcdutl snapshot restore" + bump},
		{"3.7.0-0", "", "etcdutl snapshot restore" + bump},
		{"3.5.33-0", "hub.example.com:5000/etcd:v3.6.14@sha256:1.2", "etcdutl snapshot restore" + bump},
		{"3.5.33-0", "hub.example.com:5000/etcd:stable", "etcdctl snapshot restore" + bump},
	} {
		p := plan.Plan{Image: plan.Image{EtcdTag: c.tag}}
		if c.override != "" {
			p.Steps = []plan.Step{{Kind: plan.WriteControlPlane, Input: plan.ControlPlaneInput{EtcdImage: c.override}}}
		}
		if got := strings.Join(restoreCommand(p.EtcdVersion(), 2), " "); got != c.want {
			t.Errorf("%s %s: got %q, want %q", c.tag, c.override, got, c.want)
		}
	}
}
