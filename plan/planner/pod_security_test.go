package planner

import (
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/plan"
)

func TestPodSecurityReachesOneAPIServerAtATime(t *testing.T) {
	c := installed(t, testSpec(3, 1))
	c.run()
	for _, level := range []string{"baseline", "restricted"} {
		c.edit(func(s *plan.Spec) { s.Kubernetes.PodSecurity = level })
		story := c.run()
		want(t, "the hosts that changed in "+story, strings.Count(story, "m"), 3)
		want(t, "a change of several together in "+story, strings.Contains(story, "+"), false)
		input := (cluster{c.s}).controlPlaneInput(c.s.Spec.Hosts[0], plan.EtcdInput{})
		want(t, "the level to write", input.PodSecurity, level)
		want(t, "the file's count as flag, host path and mount path", strings.Count(input.Config, plan.PodSecurityFile(level)), 3)
	}
}

func TestALowerPodSecurityIsAWeakening(t *testing.T) {
	at := func(level string) plan.Settings {
		return plan.Settings{Kubernetes: plan.Kubernetes{PodSecurity: level}}
	}
	for change, count := range map[[2]string]int{{"restricted", "baseline"}: 1, {"baseline", ""}: 1, {"baseline", "restricted"}: 0, {"", "baseline"}: 0} {
		want(t, "the weakenings from "+change[0]+" to "+change[1], len(Weakenings(at(change[0]), at(change[1]))), count)
	}
}
