package plan

import (
	"fmt"
	"testing"
)

func TestAClusterWhoseEtcdCommitsNothingIsNotReady(t *testing.T) {
	c := installed(t, testSpec(3, 0))
	want(t, "ready at first", c.s.Outlook().Summarize(c.o).Ready, true)
	c.o.Etcd = EtcdHealth{Unprobed: true}
	want(t, "ready before etcd is asked", c.s.Outlook().Summarize(c.o).Ready, false)
	c.o.Etcd = EtcdHealth{Error: "request timed out"}
	status := c.s.Outlook().Summarize(c.o)
	want(t, "ready", status.Ready, false)
	wantText(t, "the failure", fmt.Sprint(status.Failure), "etcd takes no writes: request timed out")
}

func TestTheStatusHasTheSizeOfEachEtcdMember(t *testing.T) {
	c := installed(t, testSpec(3, 0))
	c.withEtcd(EtcdDatabase{Size: 7, InUse: 5, Quota: 90})
	want(t, "the database", fmt.Sprint(c.status("m2").EtcdDatabase), "{7 5 90 []}")
}

func TestAClusterWithAKubeletOutOfReachIsNotReady(t *testing.T) {
	c := installed(t, testSpec(1, 1))
	c.o.Kubelets = map[string]Failure{"w1": {Message: "tls: internal error", Attempts: 1}}
	want(t, "ready", c.s.Outlook().Summarize(c.o).Ready, false)
	wantText(t, "the error", c.status("w1").Error, "tls: internal error")
}

func TestAHostThatIsUnheardIsInPreflightOnlyBeforeTheInstall(t *testing.T) {
	want(t, "the phase in a new cluster", founded(t, testSpec(1, 1)).status("w1").Phase, PhasePreflight)
	c := installed(t, testSpec(1, 1))
	delete(c.o.Reports, "w1")
	want(t, "the phase under a new leader", c.status("w1").Phase, PhaseUnknown)
	want(t, "the phase with no leader", HostStatusFrom(Host{}, Report{}).Phase, PhaseUnknown)
}
