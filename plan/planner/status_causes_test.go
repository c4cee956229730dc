package planner

import (
	"fmt"
	"testing"

	"github.com/sealer-seed/sealer/plan"
)

func TestAClusterWhoseEtcdCommitsNothingIsNotReady(t *testing.T) {
	c := installed(t, testSpec(3, 0))
	want(t, "ready at first", NewDesired(c.s).Summarize(c.o).Ready, true)
	c.o.Etcd = plan.EtcdHealth{Unprobed: true}
	want(t, "ready before etcd is asked", NewDesired(c.s).Summarize(c.o).Ready, false)
	c.o.Etcd = plan.EtcdHealth{Error: "request timed out"}
	status := NewDesired(c.s).Summarize(c.o)
	want(t, "ready", status.Ready, false)
	wantText(t, "the failure", fmt.Sprint(status.Failure), "etcd takes no writes: request timed out")
}

func TestTheStatusHasTheSizeOfEachEtcdMember(t *testing.T) {
	c := installed(t, testSpec(3, 0))
	c.withEtcd(plan.EtcdDatabase{Size: 7, InUse: 5, Quota: 90})
	want(t, "the database", fmt.Sprint(c.status("m2").EtcdDatabase), "{7 5 90 []}")
}

func TestAClusterWithAKubeletOutOfReachIsNotReady(t *testing.T) {
	c := installed(t, testSpec(1, 1))
	c.o.Kubelets = map[string]plan.Failure{"w1": {Message: "tls: internal error", Attempts: 1}}
	want(t, "ready", NewDesired(c.s).Summarize(c.o).Ready, false)
	wantText(t, "the error", c.status("w1").Error, "tls: internal error")
}

func TestAHostThatIsUnheardIsInPreflightOnlyBeforeTheInstall(t *testing.T) {
	want(t, "the phase in a new cluster", bootstrapped(t, testSpec(1, 1)).status("w1").Phase, plan.PhasePreflight)
	c := installed(t, testSpec(1, 1))
	delete(c.o.Reports, "w1")
	want(t, "the phase under a new leader", c.status("w1").Phase, plan.PhaseUnknown)
	want(t, "the phase with no leader", plan.HostStatusFrom(plan.Host{}, plan.Report{}).Phase, plan.PhaseUnknown)
}
