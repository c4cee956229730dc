package planner

import (
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/plan"
)

func TestARefusalNamesTheSafeRemedy(t *testing.T) {
	c := installed(t, testSpec(1, 1))
	for remedy, edit := range map[string]func(*plan.Spec){
		"remove the host with --prune": func(s *plan.Spec) { s.Hosts[1].NodeName = "other" },
		"only a new cluster":           func(s *plan.Spec) { s.Name = "other" },
	} {
		next := testSpec(1, 1)
		edit(&next)
		_, err := ReviewSpec(c.s.Spec, next, nil)
		if err == nil || !strings.Contains(err.Error(), remedy) || strings.Contains(err.Error(), "delete") {
			t.Errorf("got %v, want %q", err, remedy)
		}
	}
}

func TestAScriptThatTakesAVariableForATemplateIsRefusedUnlessCommitted(t *testing.T) {
	with := func(text string) plan.Spec {
		s := testSpec(1, 0)
		s.Env, s.Hosts[0].Env, s.Scripts = map[string]string{
			"Disk": "a",
		}, map[string]string{
			"Own": "b",
		}, []plan.Script{
			{Name: "format", Text: text},
		}
		return s
	}
	for text, refused := range map[string]bool{"mkfs {{ .Disk }}": true, "mkfs {{.Own}}": true, "ping {{ .HostIP }}": true, `mkfs "$Disk"`: false, "docker ps --format {{.ID}}": false} {
		_, err := ReviewSpec(plan.Spec{}, with(text), nil)
		want(t, "the refusal of "+text, err != nil, refused)
		_, err = ReviewSpec(with(text), with(text), nil)
		want(t, "the refusal of the committed "+text, err, nil)
	}
}
