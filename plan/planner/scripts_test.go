package planner

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
)

func TestSelectorsPickHosts(t *testing.T) {
	spec := testSpec(2, 2)
	spec.Hosts[1].First, spec.Hosts[2].Labels = true, map[string]string{plan.RoleLabel + "db": "", "disk": "ssd"}
	for picked, sel := range map[string]plan.Selector{
		"m1 m2 w1 w2": {}, "m2": {Roles: []string{plan.FirstMaster}}, "m1 m2 w1": {Roles: []string{"master", "db"}},
		"w1": {Labels: "disk=ssd"}, "w1 w2": {Labels: "role=node"}, "m1": {Addresses: []string{"192.0.2.1"}},
	} {
		var names []string
		for _, h := range spec.Hosts {
			if picks(spec, sel, h) {
				names = append(names, h.ID)
			}
		}
		want(t, fmt.Sprint(sel), strings.Join(names, " "), picked)
	}
}

func TestHooksRunByNameAndEarlierActionsInTheFilesOrder(t *testing.T) {
	spec := testSpec(1, 0)
	spec.Hosts[0].First = true
	for _, name := range []string{"c", "SHELL-2", "SHELL-10", "a"} {
		spec.Scripts = append(spec.Scripts, plan.Script{Name: name, Actions: []string{"pre-init-host", "PreInit"}})
	}
	spec.Scripts = append(spec.Scripts, plan.Script{Name: "z", Actions: []string{"pre-install"}})
	spec.Rendered.Scripts = []plan.Script{{Name: "plugins/x.yaml:b", Actions: []string{"pre-init-host", "PreInit"}}}
	for step, order := range map[plan.StepKind]string{
		plan.RunFirstScripts: "z SHELL-2 SHELL-10 a plugins/x.yaml:b c",
		plan.RunInitScripts:  "c SHELL-2 SHELL-10 a plugins/x.yaml:b",
	} {
		var names []string
		for _, run := range scriptsOf(spec, spec.Hosts[0])[step].Runs {
			names = append(names, strings.Fields(run.Key)[0])
		}
		want(t, string(step), strings.Join(names, " "), order)
	}
}

func TestCommandsWaitForScriptsAndLastScriptsForCommands(t *testing.T) {
	c := installed(t, testSpec(1, 1))
	c.edit(func(s *plan.Spec) {
		s.Scripts, s.Launch.Commands = []plan.Script{
			{Name: "s", Actions: []string{"PreGuest", "PostInstall"}},
		}, []string{
			"PASSWORD=secret helm install",
		}
	})
	commands := func() []Task {
		return slices.DeleteFunc(c.decide(), func(task Task) bool { return task.Addon.Kind != CommandAddon })
	}
	hasLast := func() bool {
		c.decide()
		_, has := c.s.Plans["w1"].Step(plan.RunLastScripts)
		return has
	}
	c.decide()
	c.converge("m1")
	want(t, "commands while w1 is still to run PreGuest", len(commands()), 0)
	c.converge("w1")
	due := commands()
	want(t, "commands", len(due), 1)
	want(t, "a secret in its name", strings.Contains(due[0].String(), "secret"), false)
	want(t, "the last scripts before the command", hasLast(), false)
	c.commit(c.s.RecordAddon(due[0].Addon.Name, fsm.AddonRecord{Digest: due[0].Addon.Digest, Ready: true}))
	want(t, "the last scripts after it", hasLast(), true)
	want(t, "it is in a restore", len(c.s.RestoreFrom("s").Ran), 1)

	c.edit(func(s *plan.Spec) { s.Env = map[string]string{"A": "b"} })
	c.decide()
	c.converge("m1", "w1")
	want(t, "commands after a change of env", len(commands()), 0)
}

func TestAnUpgradesScriptsAreNotHeldBackForCommands(t *testing.T) {
	c := installed(t, testSpec(1, 1))
	c.edit(func(s *plan.Spec) {
		s.Scripts, s.Launch.Commands = []plan.Script{{Name: "s", Actions: []string{"upgrade-host"}}}, []string{"helm install"}
	})
	c.decide()
	want(t, "the script in the plan", slices.ContainsFunc(c.s.Plans["w1"].Steps, func(s plan.Step) bool {
		input, scripted := s.Input.(plan.ScriptsInput)
		return scripted && input.Runs[0].Trigger == plan.AfterUpgrade
	}), true)
}

func TestACommandsNameHasNoneOfItsArguments(t *testing.T) {
	var s plan.Spec
	s.Launch.Commands = []string{"./login hunter", "kubectl create secret generic hunter"}
	var names []string
	for _, c := range s.Commands() {
		name, _, _ := strings.Cut(c.Name, " (")
		names = append(names, name)
		want(t, "an argument in "+c.Name, strings.Contains(c.Name, "hunter"), false)
	}
	want(t, "the names", strings.Join(names, ", "), "command ./login, command kubectl create")
}

func TestTheReviewSaysWhereANewScriptRuns(t *testing.T) {
	before := testSpec(1, 2)
	before.Hosts[2].Joined, before.Hosts[2].Labels = 2, map[string]string{"pool": "gpu"}
	for line, script := range map[string]plan.Script{
		"the script s at PostInstall runs on no host: it comes only to the hosts that the cluster began with": {Actions: []string{"PostInstall"}, Hosts: plan.Selector{Labels: "pool=gpu"}},
		"the script s at PostInstall runs on 192.0.2.1, 192.0.2.2":                                            {Actions: []string{"PostInstall"}},
		"the script s at PreGuest runs on no host: none matches its selector":                                 {Actions: []string{"PreGuest"}, Hosts: plan.Selector{Labels: "pool=db"}},
		"the script s at Originally runs on no host: it comes only before a host is installed":                {Actions: []string{"Originally"}},
		"the script s at PreClean runs on 192.0.2.3, when each is cleared":                                    {Actions: []string{"PreClean"}, Hosts: plan.Selector{Labels: "pool=gpu"}},
	} {
		next := before
		script.Name = "s"
		next.Scripts = []plan.Script{script}
		if review, err := ReviewSpec(before, next, nil); !slices.Contains(review.Cluster, line) {
			t.Errorf("want %q, got %q, %v", line, review.Cluster, err)
		}
		review, _ := ReviewSpec(next, next, nil)
		want(t, "the lines for a script that is not new", len(review.Cluster), 0)
	}
}

func TestCommandsAreAwaitedOnceEveryAddonIsIn(t *testing.T) {
	c := installed(t, testSpec(1, 0))
	c.edit(func(s *plan.Spec) {
		s.Launch.Commands, s.Manifests = []string{"kubectl apply -f a"}, []plan.Manifest{{Source: "storage", Text: "1"}}
		s.Scripts = []plan.Script{{Name: "s", Actions: []string{"PostInstall"}}}
	})
	var order []string
	for range 4 {
		c.decide()
		c.converge("m1")
		tasks := c.decide()
		if len(tasks) == 0 {
			t.Fatalf("nothing follows %q", order)
		}
		task := tasks[0]
		_, last := c.s.Plans["m1"].Step(plan.RunLastScripts)
		order = append(order, fmt.Sprint(task.Kind, " ", strings.Fields(task.Addon.Name)[0], " ", last))
		c.finish(task)
	}
	want(t, "the tasks, and whether the last scripts may run", strings.Join(order, ", "),
		"apply-addon command false, apply-addon manifest false, await-addon manifest false, await-addon command true")
}
