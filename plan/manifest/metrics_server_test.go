package manifest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/plan"
)

// metrics-server does not start with both flags.
func TestMetricsServerEitherVerifiesKubeletsOrSkipsThat(t *testing.T) {
	for _, verify := range []bool{true, false} {
		objects, err := BuiltIn(plan.MetricsServer, plan.Placement{}, verify)
		if err != nil {
			t.Fatal(err)
		}
		_, _, container, err := workload(objects)
		if err != nil {
			t.Fatal(err)
		}
		args := fmt.Sprint(container["args"])
		if strings.Contains(args, "--kubelet-certificate-authority=") != verify || strings.Contains(args, "--kubelet-insecure-tls") == verify {
			t.Errorf("to verify: %t; it has %s", verify, args)
		}
	}
}
