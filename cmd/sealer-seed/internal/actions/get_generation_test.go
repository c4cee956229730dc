package actions

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet/fleettest"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/progress"
	"github.com/sealer-seed/sealer/plan/clusterfile"
)

func TestAnEarlierGenerationRollsBackWithNoOldFile(t *testing.T) {
	s, dir := running(t, 1, "m1"), t.TempDir()
	t.Setenv("SSH_PASSWORD_1", "password")
	t.Setenv("CI_TOKEN", "LEAK-token")
	var notes strings.Builder
	open := func(text string) *fleet.Fleet {
		file, err := clusterfile.Parse("Clusterfile", []byte(text))
		if err != nil {
			t.Fatalf("%s\n%v", text, err)
		}
		f, err := fleet.Open(fleet.Config{File: file, Dir: dir, Home: s.home, Progress: progress.New(&notes)})
		fleettest.WantError(t, "open", err, "")
		t.Cleanup(f.Close)
		return f
	}
	version := func(v string) string {
		for name, text := range map[string]string{"same": "kept", "motd": "LEAK-" + v} {
			fleettest.WantError(t, "write", os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600), "")
		}
		return `{apiVersion: sealer.aliyun.com/v1alpha1, kind: Cluster, metadata: {name: demo}, spec: {image: "acme:1", ssh: {passwd: password},
			masters: {ipList: ["` + s.machines[0].address + `"]}, certSANS: [` + v + `], env: [{name: TOKEN, fromEnv: CI_TOKEN}],
			hostOverrides: [{address: "` + s.machines[0].address + `", env: [{name: OWN, fromEnv: CI_TOKEN}]}],
			files: [{path: /etc/same, fromFile: same}, {path: /etc/motd, fromFile: motd}, {path: /etc/inline, content: LEAK-` + v + `}]}}`
	}
	apply := func(text string) Outcome {
		outcome, err := Apply(t.Context(), open(text), ApplyOptions{Message: "why"})
		fleettest.WantError(t, "apply", err, "")
		return outcome
	}
	good := apply(version("good")).Generation
	bad := version("bad")
	apply(bad)

	_, err := GetGeneration(t.Context(), open(bad), good, false)
	_, written := os.Stat(filepath.Join(dir, "generation-2"))
	if err != nil || written == nil || !strings.Contains(notes.String(), "for /etc/motd, /etc/inline; add --write-files") {
		t.Errorf("without --write-files it says %q: %v", notes.String(), err)
	}
	text, err := GetGeneration(t.Context(), open(bad), good, true)
	if err != nil || strings.Contains(string(text)+notes.String(), "LEAK") {
		t.Fatalf("%s%s%v", text, notes.String(), err)
	}
	outcome := apply(string(text))
	s.with(func() {
		want, got := s.specs[good], s.state.Spec
		for i := range got.Files {
			got.Files[i].FromFile = want.Files[i].FromFile
		}
		if !got.Same(want) || got.Env["TOKEN"] != "LEAK-token" || got.Hosts[0].Env["OWN"] != "LEAK-token" || s.lastApply.GetMessage() != "why" {
			t.Errorf("got  %+v\nwant %+v", got, want)
		}
	})
	if !outcome.Changed || outcome.Generation != good+2 || outcome.Review.Fields[0].String() != `certSANS: ["bad"] -> ["good"]` {
		t.Errorf("the outcome is %+v", outcome)
	}

	fleettest.WantError(t, "edit", os.WriteFile(filepath.Join(dir, "generation-2", "1-motd"), []byte("mine"), 0o600), "")
	_, err = GetGeneration(t.Context(), open(bad), good, true)
	fleettest.WantError(t, "a copy that was edited", err, "exists with other content")

	t.Setenv("CI_TOKEN", "")
	_, err = Plan(t.Context(), open(bad), ApplyOptions{})
	if !badinput.Is(err) || err.Error() != "TOKEN in env: the environment variable CI_TOKEN is empty or not set; export it" {
		t.Errorf("without the variable: %v", err)
	}
}
