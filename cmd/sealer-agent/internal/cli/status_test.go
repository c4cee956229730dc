package cli

import (
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

func TestAHostsOwnStatusNamesAFullDisk(t *testing.T) {
	var text strings.Builder
	err := writeStatus(
		&text,
		&api.DescribeResponse{ClusterId: "c", ReportJson: api.Encode(plan.Report{Converged: true, FullDisk: "/var/lib/sealer"})},
	)
	if err != nil || !strings.Contains(text.String(), "/var/lib/sealer is full") {
		t.Errorf("got %q: %v", text.String(), err)
	}
}
