package actions

import (
	"bytes"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet/fleettest"
	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

// inspected is a cluster of some masters, of which one is present for each exam.
func inspected(masters int, exams ...api.RecoveryStatus) recovery {
	r := recovery{exams: map[*fleet.Host]api.RecoveryStatus{}}
	r.memberList.Members = slices.Repeat([]pki.Member{{Role: plan.Master}}, masters)
	for i, exam := range exams {
		r.present = append(r.present, &fleet.Host{})
		r.exams[r.present[i]] = exam
	}
	return r
}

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
			r := inspected(3, c.exams...)
			survivors, err := r.intact(), r.refuseLivingQuorum(false, false)
			if (c.refusal == "" && (err != nil || len(survivors) != 1 || survivors[0] != r.present[0])) ||
				(c.refusal != "" && (err == nil || !strings.Contains(err.Error(), c.refusal))) {
				t.Errorf("got %d survivors and %v", len(survivors), err)
			}
		})
	}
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
		r := inspected(3, c.exams...)
		got := "nothing"
		if r.onlyLogIsLost() {
			got = "the log"
		} else if r.refuseLivingQuorum(false, c.behind) == nil {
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
	r := inspected(3, at(2, 90), at(3, 41), at(3, 40))
	if got, err := r.newestCheckpoint(); err != nil || got != r.present[1] {
		t.Errorf("got %+v: %v", r.exams[got], err)
	}
	if _, err := inspected(1, at(0, 0)).newestCheckpoint(); err == nil || !strings.Contains(err.Error(), "sealer-seed restore") {
		t.Errorf("with no checkpoint: %v", err)
	}
}

func TestRaftIsRecoveredBesideAHealthyEtcd(t *testing.T) {
	r := inspected(2, api.RecoveryStatus{EtcdIntact: true, EtcdHealthy: true})
	fleettest.WantError(t, "with the second of two masters re-imaged", r.refuseLivingQuorum(true, false), "")
}

func TestTheNewestSurvivorIsChosenOnlyWhereAllAnswer(t *testing.T) {
	at := func(revision int64) api.RecoveryStatus {
		return api.RecoveryStatus{EtcdIntact: true, EtcdRevision: revision}
	}
	for revisions, want := range map[[2]int64]int{{5, 9}: 1, {9, 5}: 0, {9, 0}: -1} {
		r := inspected(5, at(revisions[0]), at(revisions[1]))
		if got := slices.Index(r.present, r.newestSurvivor()); got != want {
			t.Errorf("the wrong one is chosen at the revisions %v", revisions)
		}
	}
}

// It would be dropped like one that is off, while its etcd runs on.
func TestRecoverRefusesBesideAMasterWithADamagedFile(t *testing.T) {
	f, _ := fleettest.New(t)
	m := fleettest.NewHost(t, plan.Master, "192.0.2.1").Replies(fleettest.Probed(api.AgentInfo{Damaged: true}), "it cannot be read")
	fleettest.InCloud(f, m.Machine)
	_, err := Recover(t.Context(), f, "", errors.New)
	fleettest.WantError(t, "recover", err, "may still run etcd; switch it off")
}

func TestTheOthersStandDownBeforeTheNewestSurvivorRecovers(t *testing.T) {
	f, _ := fleettest.New(t)
	older, newer := fleettest.NewHost(t, plan.Master, "192.0.2.1"), fleettest.NewHost(t, plan.Master, "192.0.2.2")
	account, masters := fleettest.InCloud(f, older.Machine, newer.Machine), []plan.Host{older.Entry, newer.Entry}
	for i := range byte(3) {
		masters = append(masters, plan.Host{ID: fmt.Sprint(i), Role: plan.Master, IP: netip.AddrFrom4([4]byte{192, 0, 2, 3 + i})})
	}
	for i, h := range []fleettest.Host{older, newer} {
		h.Info.MemberList, h.Daemon.Status.Settled = fleettest.MemberListAt(1, masters...), true
		h.Daemon.Answer = func(command string, input []byte) (output, failure string) {
			switch name := commandName(command); name {
			case "probe":
				return fleettest.Probed(h.Info), ""
			case "inspect":
				return string(api.Encode(api.RecoveryStatus{EtcdIntact: true, EtcdRevision: int64(5 + i)})), ""
			case "recover":
				account.Note(fmt.Sprintf("%s recover %s", h.Name, bytes.TrimSpace(input)))
			default:
				account.Note(h.Name + " " + name)
			}
			return "", ""
		}
	}
	_, err := Recover(t.Context(), f, older.Name, yes)
	fleettest.WantError(t, "--from the older one", err, "192.0.2.2 has newer etcd data")
	_, err = Recover(t.Context(), f, "", errors.New)
	fleettest.WantError(t, "with a no", err, "from the etcd data of 192.0.2.2")
	dropped, err := Recover(t.Context(), f, "", yes)
	want := `192.0.2.2 try-recover, 192.0.2.1 stand-down, 192.0.2.2 recover ["` + older.Entry.ID + `"], 192.0.2.1 install`
	if err != nil || len(dropped) != 3 || account.Acts() != want {
		t.Errorf("it dropped %q, and did %s: %v", dropped, account.Acts(), err)
	}
}
