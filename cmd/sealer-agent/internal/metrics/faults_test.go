package metrics

import (
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/coordinator"
	"github.com/sealer-seed/sealer/plan"
)

func TestFaultsShowInTheMetrics(t *testing.T) {
	full := plan.HostStatus{NodeName: "m1", EtcdDatabase: plan.EtcdDatabase{Size: 9, InUse: 7, Quota: 8, Alarms: []string{plan.AlarmNoSpace}}}
	for name, c := range map[string]struct {
		reading Reading
		lines   []string
	}{
		"no fault":    {Reading{}, []string{`sealer_host_failing{cluster=""} 0`}},
		"a full disk": {Reading{Report: plan.Report{Converged: true, FullDisk: plan.AgentDir}}, []string{`sealer_host_failing{cluster=""} 1`}},
		"a full etcd": {Reading{Master: &coordinator.Vitals{Status: &plan.Status{Hosts: []plan.HostStatus{full}}}}, []string{
			`sealer_etcd_alarms{cluster="",node="m1"} 1`, `sealer_etcd_size_bytes{cluster="",node="m1"} 9`,
			`sealer_etcd_in_use_bytes{cluster="",node="m1"} 7`, `sealer_etcd_quota_bytes{cluster="",node="m1"} 8`,
		}},
	} {
		got := scrape(c.reading)
		for _, line := range c.lines {
			if !strings.Contains(got, line+"\n") {
				t.Errorf("with %s, there is no %s", name, line)
			}
		}
	}
}
