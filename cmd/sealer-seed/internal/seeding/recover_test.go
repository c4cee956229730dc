package seeding

import (
	"errors"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

func TestOnlyALostQuorumIsRecovered(t *testing.T) {
	type exams = []api.RecoveryStatus
	var lost api.RecoveryStatus
	down, serving := api.RecoveryStatus{EtcdIntact: true}, api.RecoveryStatus{EtcdIntact: true, EtcdHealthy: true}
	begun := api.RecoveryStatus{EtcdIntact: true, EtcdHealthy: true, Recovering: true}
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
			present, byTarget := inspected(c.exams...)
			survivors, err := possibleSurvivors(present, byTarget, 3, false, false)
			if (c.refusal == "" && (err != nil || len(survivors) != 1 || survivors[0] != present[0])) ||
				(c.refusal != "" && (err == nil || !strings.Contains(err.Error(), c.refusal))) {
				t.Errorf("got %d survivors and %v", len(survivors), err)
			}
		})
	}
}

func TestRaftIsRecoveredBesideAHealthyEtcd(t *testing.T) {
	first := &target{}
	exams := map[*target]api.RecoveryStatus{first: {EtcdIntact: true, EtcdHealthy: true}}
	if survivors, err := possibleSurvivors([]*target{first}, exams, 2, true, false); err != nil || len(survivors) != 1 {
		t.Errorf("with the second of two masters re-imaged: %d survivors and %v", len(survivors), err)
	}
}

func TestTheNewestSurvivorIsChosenOnlyWhereAllAnswer(t *testing.T) {
	a, b := &target{}, &target{}
	for revisions, want := range map[[2]int64]*target{{5, 9}: b, {9, 5}: a, {9, 0}: nil} {
		exams := map[*target]api.RecoveryStatus{a: {EtcdRevision: revisions[0]}, b: {EtcdRevision: revisions[1]}}
		if got := newestSurvivor([]*target{a, b}, exams); got != want {
			t.Errorf("the wrong one is chosen at the revisions %v", revisions)
		}
	}
}

func inspected(exams ...api.RecoveryStatus) (present []*target, byTarget map[*target]api.RecoveryStatus) {
	byTarget = map[*target]api.RecoveryStatus{}
	for i, exam := range exams {
		present = append(present, &target{})
		byTarget[present[i]] = exam
	}
	return present, byTarget
}

func TestWhatALostOrRolledBackLogIsRecoveredWith(t *testing.T) {
	type exams = []api.RecoveryStatus
	serving := api.RecoveryStatus{EtcdIntact: true, EtcdHealthy: true}
	logless, bare := api.RecoveryStatus{EtcdIntact: true, EtcdHealthy: true, LogEmpty: true}, api.RecoveryStatus{LogEmpty: true}
	for name, c := range map[string]struct {
		exams  exams
		behind bool
		want   string
	}{
		"all have lost the log":           {exams{logless, logless, logless}, false, "the log"},
		"and one its etcd data":           {exams{logless, logless, bare}, false, "the log"},
		"and two their etcd data":         {exams{{EtcdIntact: true, LogEmpty: true}, bare, bare}, false, "etcd"},
		"and the third is gone":           {exams{logless, logless}, false, "etcd"},
		"and two that run are not seen":   {exams{logless}, false, "nothing"},
		"one still has the log":           {exams{logless, logless, serving}, false, "nothing"},
		"hosts are ahead of the masters'": {exams{serving, serving, serving}, true, "etcd"},
	} {
		present, byTarget := inspected(c.exams...)
		got := "nothing"
		if onlyLogIsLost(present, byTarget, 3) {
			got = "the log"
		} else if _, err := possibleSurvivors(present, byTarget, 3, false, c.behind); err == nil {
			got = "etcd"
		}
		if got != c.want {
			t.Errorf("%s: it rebuilds %s, want %s", name, got, c.want)
		}
	}
}

func TestTheLogIsRebuiltFromTheNewestCheckpoint(t *testing.T) {
	at := func(generation, index uint64) api.RecoveryStatus {
		return api.RecoveryStatus{Checkpoint: plan.Stamp{Generation: generation}, CheckpointIndex: index}
	}
	present, exams := inspected(at(2, 90), at(3, 41), at(3, 40))
	if got, err := newestCheckpoint(present, exams); err != nil || got != present[1] {
		t.Errorf("got %+v: %v", exams[got], err)
	}
	if _, err := newestCheckpoint(inspected(at(0, 0))); err == nil || !strings.Contains(err.Error(), "sealer-seed restore") {
		t.Errorf("with no checkpoint: %v", err)
	}
}

func TestCommandsNameALogThatEveryMasterHasLost(t *testing.T) {
	a, b := newAnsweringHost(t, plan.Master, "192.0.2.1"), newAnsweringHost(t, plan.Master, "192.0.2.2")
	for _, m := range []answeringHost{a, b} {
		m.info.MemberList, m.daemon.logEmpty = memberListAt(1, a.entry, b.entry), true
	}
	if _, err := sessionOf(a, b).awaitView(t.Context()); !errors.Is(err, plan.ErrLogLost) {
		t.Errorf("got %v", err)
	}
	if sessionOf(a).logIsLost(t.Context()) {
		t.Error("it is called lost with one master of two unseen")
	}
}
