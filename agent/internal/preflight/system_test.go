package preflight

import (
	"fmt"
	"strings"
	"testing"
)

// The pairs follow the tables in containerd's RELEASES.md.
func TestAHostsOwnContainerdMustSuitTheKubernetes(t *testing.T) {
	for _, c := range []struct{ kubernetes, containerd, want string }{
		{"v1.22.17", "v2.0.14", "warning false: containerd v2.0.14 has no CRI v1alpha2"},
		{"v1.22.17", "1.7.36", ""},
		{"v1.23.0", "v2.0.14", ""},
		{"v1.34.3", "1.5.9", "warning false: containerd 1.5.9 is too old"},
		{"v1.34.3", "1.6.20~ds1", ""},
		{"v1.35.0", "1.6.20~ds1", "warning true: containerd 1.6.20~ds1 is older than 1.7.28"},
		{"v1.35.0", "1.7.36", ""},
		{"v1.37.2", "v2.1.5", "warning true: containerd v2.1.5 is older than 2.2"},
		{"v1.37.2", "v2.3.7", ""},
		// check may run without the image.
		{"", "1.7.36", ""},
	} {
		var s inspection
		s.request.Kubernetes = c.kubernetes
		s.judgeContainerd(c.containerd)
		var got strings.Builder
		for _, f := range s.Findings {
			fmt.Fprintf(&got, "warning %t: %s", f.Warning, f.Problem)
		}
		if !strings.HasPrefix(got.String(), c.want) || (c.want == "" && got.Len() > 0) {
			t.Errorf("%+v: got %q", c, got.String())
		}
	}
}
