package planner

import (
	"fmt"
	"testing"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
)

// corrupt raises the alarm. Each letter is the hash of a master, in order, and a space is one that does not answer.
func (c *scene) corrupt(hashes string, named ...string) {
	c.o.Etcd.Corruption = &plan.EtcdCorruption{Named: named, Hashes: map[string]string{}}
	for i, hash := range hashes {
		if hash != ' ' {
			c.o.Etcd.Corruption.Hashes[fmt.Sprint("m", i+1)] = string(hash)
		}
	}
}

func TestACorruptMemberIsReplacedAndTheAlarmCleared(t *testing.T) {
	c := installed(t, testSpec(3, 0))
	// The alarm names a sound member, as it does when etcd's leader is the corrupt one. No API server is ready.
	c.corrupt("aab", "m2")
	for _, id := range []string{"m1", "m2", "m3"} {
		c.hear(id, plan.Report{Stamp: c.s.Plans[id].Stamp, AppliedGeneration: 1})
	}
	wantText(t, "the failure", fmt.Sprint(NewDesired(c.s).Summarize(c.o).Failure), "192.0.2.3 is corrupt")
	want(t, "the tasks", fmt.Sprint(c.decide()), "[remove-etcd-member m3]")

	c.commit(fsm.SetEtcdMember{HostID: "m3", Member: c.s.EtcdMembers["m3"].Vacated()})
	c.corrupt("aa", "m2")
	want(t, "the tasks once it has left", fmt.Sprint(c.decide()), "[clear-corrupt-alarm]")
	_, setsAside := c.s.Plans["m3"].Step(plan.RetireEtcd)
	want(t, "whether it sets its data aside", setsAside, true)

	c.o.Etcd.Corruption = nil
	c.converge("m1", "m2", "m3")
	want(t, "the tasks at the end", fmt.Sprint(c.decide()), "[add-etcd-learner m3]")
}

func TestWhatIsDoneAboutACorruptAlarm(t *testing.T) {
	for name, test := range map[string]struct {
		hashes string
		named  []string
		hinder func(*scene)
		tasks  string
	}{
		"two of five differ":            {"abaca", []string{"m2"}, nil, "[remove-etcd-member m2]"},
		"all agree by now":              {"aaa", []string{"m2"}, nil, "[remove-etcd-member m2]"},
		"it came with a snapshot":       {"a", nil, nil, "[clear-corrupt-alarm]"},
		"the only member is named":      {"a", []string{"m1"}, nil, "[]"},
		"one of two differs":            {"ab", []string{"m2"}, nil, "[]"},
		"all differ":                    {"abc", nil, nil, "[]"},
		"the third does not answer":     {"ab ", []string{"m2"}, nil, "[]"},
		"the named one does not answer": {"aa ", nil, nil, "[]"},
		"a pause":                       {"aab", nil, func(c *scene) { c.s.Paused = true }, "[]"},
		"autoRepair is off":             {"aab", nil, func(c *scene) { c.s.Spec.ReportOnly = true }, "[]"},
		"it was replaced thrice": {"aab", nil, func(c *scene) {
			member := c.s.EtcdMembers["m3"]
			member.Replaced = append(member.Replaced, c.o.Now, c.o.Now, c.o.Now)
			c.commit(fsm.SetEtcdMember{HostID: "m3", Member: member})
		}, "[]"},
	} {
		c := installed(t, testSpec(len(test.hashes), 0))
		c.corrupt(test.hashes, test.named...)
		if test.hinder != nil {
			test.hinder(c)
		}
		want(t, "with "+name+", the tasks", fmt.Sprint(c.decide()), test.tasks)
		want(t, "with "+name+", ready", NewDesired(c.s).Summarize(c.o).Ready, false)
	}
}

func TestTheCorruptAlarmLetsAMemberBeReplacedButNoneLeave(t *testing.T) {
	members := []plan.EtcdMemberHealth{{ID: 1, UnderCorruptAlarm: true}, {ID: 2, UnderCorruptAlarm: true}, {ID: 3, UnderCorruptAlarm: true}}
	want(t, "the refusal of a replacement", plan.MayRemoveEtcdMember(members, 3), nil)
	want(t, "whether a departure is refused", plan.MayDetachEtcdMember(members, 3) != nil, true)
}
