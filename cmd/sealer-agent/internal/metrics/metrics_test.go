package metrics

import (
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/sealer-seed/sealer/coordinator"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

func scrape(r Reading) string {
	answer := httptest.NewRecorder()
	handler(func() Reading { return r }).ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	return answer.Body.String()
}

var leader = Reading{
	Cluster:      "prod",
	Repairs:      3,
	Certificates: []api.Certificate{{Name: "a.crt", Expires: time.Unix(500, 0)}, {Name: "b.crt", Expires: time.Unix(600, 0)}},
	Master: &coordinator.Vitals{
		Quorum:     true,
		LastBackup: time.Unix(400, 0),
		HasBucket:  true,
		Status:     &plan.Status{Hosts: []plan.HostStatus{{Ready: true, EtcdDatabase: plan.EtcdDatabase{Size: 7, Quota: 9}}, {}}},
	},
}

func TestALeaderSpeaksForTheClusterAndAWorkerForItself(t *testing.T) {
	got := scrape(leader)
	for _, want := range []string{
		`sealer_quorum{cluster="prod"} 1`, `sealer_repairs_total{cluster="prod"} 3`, `sealer_last_backup_timestamp_seconds{cluster="prod"} 400`,
		`sealer_last_offsite_backup_timestamp_seconds{cluster="prod"} 0`, `sealer_offsite_backup_failing{cluster="prod"} 0`,
		`sealer_certificate_expiry_timestamp_seconds{certificate="b.crt",cluster="prod"} 600`, `sealer_hosts{cluster="prod"} 2`, `sealer_hosts_ready{cluster="prod"} 1`,
	} {
		if !strings.Contains(got, want+"\n") {
			t.Errorf("%s is missing from:\n%s", want, got)
		}
	}
	if got := scrape(Reading{}); strings.Contains(got, "sealer_quorum") || !strings.Contains(got, "sealer_host_converged") {
		t.Errorf("a worker offers:\n%s", got)
	}
}

func TestTheAlertsAndTheManualNameTheMetricsThatExist(t *testing.T) {
	names := regexp.MustCompile(`sealer_[a-z_]+`)
	offered := scrape(leader)
	alerts, err := os.ReadFile("../../../../examples/prometheus/alerts.yaml")
	manual, manualErr := os.ReadFile("../../../../docs/observing.md")
	if err != nil || manualErr != nil {
		t.Fatal(err, manualErr)
	}
	for _, name := range names.FindAllString(string(alerts)+string(manual), -1) {
		if !strings.Contains(offered, name+"{") {
			t.Errorf("there is no metric %s", name)
		}
	}
	for _, name := range names.FindAllString(offered, -1) {
		if !strings.Contains(string(manual), "`"+name+"`") {
			t.Errorf("the manual lacks %s", name)
		}
	}
}
