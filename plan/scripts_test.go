package plan

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestSelectorsPickHosts(t *testing.T) {
	spec := testSpec(2, 2)
	spec.Hosts[1].First, spec.Hosts[2].Labels = true, map[string]string{RoleLabel + "db": "", "disk": "ssd"}
	for picked, sel := range map[string]Selector{
		"m1 m2 w1 w2": {}, "m2": {Roles: []string{FirstMaster}}, "m1 m2 w1": {Roles: []string{"master", "db"}},
		"w1": {Labels: "disk=ssd"}, "w1 w2": {Labels: "role=node"}, "m1": {Addresses: []string{"192.0.2.1"}},
	} {
		var names []string
		for _, h := range spec.Hosts {
			if spec.picks(sel, h) {
				names = append(names, h.ID)
			}
		}
		want(t, fmt.Sprint(sel), strings.Join(names, " "), picked)
	}
}

func TestCommandsWaitForScriptsAndLastScriptsForCommands(t *testing.T) {
	c := installed(t, testSpec(1, 1))
	c.edit(func(s *Spec) {
		s.Scripts, s.Launch.Commands = []Script{{Name: "s", Actions: []string{"PreGuest", "PostInstall"}}}, []string{"PASSWORD=secret helm install"}
	})
	commands := func() []Task {
		return slices.DeleteFunc(c.decide(), func(task Task) bool { return task.Addon.Kind != CommandAddon })
	}
	hasLast := func() bool {
		c.decide()
		_, has := c.s.Plans["w1"].Step(RunLastScripts)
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
	c.commit(c.s.RecordAddon(due[0].Addon.Name, AddonRecord{Digest: due[0].Addon.Digest, Ready: true}))
	want(t, "the last scripts after it", hasLast(), true)
	want(t, "it is in a restore", len(c.s.RestoreFrom("s").Ran), 1)

	c.edit(func(s *Spec) { s.Env = map[string]string{"A": "b"} })
	c.decide()
	c.converge("m1", "w1")
	want(t, "commands after a change of env", len(commands()), 0)
}

func TestAnUpgradesScriptsAreNotHeldBackForCommands(t *testing.T) {
	c := installed(t, testSpec(1, 1))
	c.edit(func(s *Spec) {
		s.Scripts, s.Launch.Commands = []Script{{Name: "s", Actions: []string{"upgrade-host"}}}, []string{"helm install"}
	})
	c.decide()
	want(t, "the script in the plan", slices.ContainsFunc(c.s.Plans["w1"].Steps, func(s Step) bool {
		return s.Scripts != nil && s.Scripts.Runs[0].Occasion == AfterUpgrade
	}), true)
}

func TestOnlyHarmlessCommandsRunAgain(t *testing.T) {
	for text, harmless := range map[string]bool{
		"kubectl apply -f a && kubectl apply -f b": true, "helm upgrade --install a ./a": true, clusterCheck: true,
		"helm install a": false, "kubectl apply -f a; rm -r /data": false, "kubectl apply -f a\nrm b": false, "kubectl apply -f $(mkfs /dev/sdb)": false,
	} {
		want(t, text, repeatable.MatchString(text), harmless)
	}
}

func TestACommandsNameHasNoneOfItsArguments(t *testing.T) {
	var s Spec
	s.Launch.Commands = []string{"./login hunter", "kubectl create secret generic hunter"}
	var names []string
	for _, c := range s.Commands() {
		name, _, _ := strings.Cut(c.Name, " (")
		names = append(names, name)
		want(t, "an argument in "+c.Name, strings.Contains(c.Name, "hunter"), false)
	}
	want(t, "the names", strings.Join(names, ", "), "command ./login, command kubectl create")
}
