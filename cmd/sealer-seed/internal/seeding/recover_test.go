package seeding

import (
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/transport/api"
)

func TestOnlyALostQuorumIsRecovered(t *testing.T) {
	type exams = []api.Examination
	var lost api.Examination
	down, serving := api.Examination{EtcdIntact: true}, api.Examination{EtcdIntact: true, EtcdHealthy: true}
	begun := api.Examination{EtcdIntact: true, EtcdHealthy: true, Recovering: true}
	for name, c := range map[string]struct {
		exams   exams
		refusal string
	}{
		"one of three has data":              {exams{down, lost}, ""},
		"a recovery was cut short":           {exams{begun, lost, lost}, ""},
		"etcd serves":                        {exams{serving}, "nothing to recover"},
		"two of three have data":             {exams{down, down, lost}, "not lost for good"},
		"none has data":                      {exams{lost, lost}, "no master"},
		"an old mark in a healthy cluster":   {exams{begun, serving, serving}, "nothing to recover"},
		"an old mark on a host with no data": {exams{{Recovering: true}, lost}, "no master"},
	} {
		t.Run(name, func(t *testing.T) {
			var present []*target
			byTarget := map[*target]api.Examination{}
			for i, exam := range c.exams {
				present = append(present, &target{})
				byTarget[present[i]] = exam
			}
			survivors, err := possibleSurvivors(present, byTarget, 3, false)
			if c.refusal == "" && (err != nil || len(survivors) != 1 || survivors[0] != present[0]) ||
				c.refusal != "" && (err == nil || !strings.Contains(err.Error(), c.refusal)) {
				t.Errorf("got %d survivors and %v", len(survivors), err)
			}
		})
	}
}

func TestRaftIsRecoveredBesideAHealthyEtcd(t *testing.T) {
	first := &target{}
	exams := map[*target]api.Examination{first: {EtcdIntact: true, EtcdHealthy: true}}
	if survivors, err := possibleSurvivors([]*target{first}, exams, 2, true); err != nil || len(survivors) != 1 {
		t.Errorf("with the second of two masters re-imaged: %d survivors and %v", len(survivors), err)
	}
}

func TestTheNewestSurvivorIsChosenOnlyWhereAllAnswer(t *testing.T) {
	a, b := &target{}, &target{}
	for revisions, want := range map[[2]int64]*target{{5, 9}: b, {9, 5}: a, {9, 0}: nil} {
		exams := map[*target]api.Examination{a: {EtcdRevision: revisions[0]}, b: {EtcdRevision: revisions[1]}}
		if got := newestSurvivor([]*target{a, b}, exams); got != want {
			t.Errorf("the wrong one is chosen at the revisions %v", revisions)
		}
	}
}
