package actions

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet/fleettest"
	"github.com/sealer-seed/sealer/internal/userfiles"
	"github.com/sealer-seed/sealer/plan"
)

func TestAListedFileKeepsItsBytes(t *testing.T) {
	const odd = "\xff\xfea\x00\r\n\r"
	dir := t.TempDir()
	for name, content := range map[string]string{"odd": odd, "half": strings.Repeat("x", plan.MaxFileBytes/2+1)} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	read := func(clusters, pools string) (plan.Settings, error) {
		s := plan.Settings{Files: []plan.File{{FromFile: clusters}}, Pools: []plan.Pool{{Files: []plan.File{{FromFile: pools}}}}}
		err := errors.Join(readHostFiles(&s, userfiles.Dir(dir))...)
		return s, err
	}
	if s, err := read("half", "odd"); err != nil || string(s.Pools[0].Files[0].Content) != odd {
		t.Errorf("got %q, %v", s.Pools[0].Files[0].Content, err)
	}
	_, err := read("half", "half")
	fleettest.WantError(t, "two halves", err, "spec.pools[0].files[0]: with it, the files pass the limit")
	_, err = read("missing", "odd")
	fleettest.WantError(t, "a missing file", err, "spec.files[0]: open ")
}

func TestAFlagsFileMustBeListedOrOnTheHost(t *testing.T) {
	const path = "/srv/audit.yaml"
	plain, flagged := plan.Settings{}, plan.Settings{Kubernetes: plan.Kubernetes{APIServer: plan.Component{
		Args: map[string]string{"audit-policy-file": "/in/audit.yaml"}, Volumes: []plan.Volume{{HostPath: "/srv", MountPath: "/in"}},
	}}}
	listed, runtime := flagged, plan.Settings{Pools: []plan.Pool{{Name: "p"}}}
	listed.Files, runtime.Pools[0].Containerd.Runtimes = []plan.File{{Path: path}}, []plan.Runtime{{Name: "crun", Binary: "/usr/bin/crun"}}
	const refusal = "192.0.2.1: kube-apiserver's flag audit-policy-file names /srv/audit.yaml, which will not be there"
	for name, c := range map[string]struct {
		committed, next           plan.Settings
		missing, refusal, warning string
	}{
		"put there by hand":          {plain, flagged, "", "", ""},
		"missing":                    {plain, flagged, path, refusal, ""},
		"listed":                     {plain, listed, path, "", ""},
		"what the cluster runs with": {flagged, flagged, path, "", ""},
		"unlisted, with no original": {listed, flagged, plan.OriginalOf(path), refusal, ""},
		"a runtime's binary":         {plain, runtime, "/usr/bin/crun", "", "192.0.2.1: the runtime crun lacks its binary /usr/bin/crun"},
	} {
		f, notes := fleettest.New(t)
		h := fleettest.NewHost(t, plan.Master, "192.0.2.1").Replies(c.missing+"\n", "")
		h.Pool = "p"
		p := proposal{hosts: fleettest.Hosts(h), next: plan.Spec{Settings: c.next}}
		p.committed.Spec = plan.Spec{Settings: c.committed, Hosts: []plan.Host{h.Entry}}
		fleettest.WantError(t, name, p.requireHostFiles(t.Context(), f), c.refusal)
		if !strings.Contains(notes.String(), c.warning) || (c.warning == "" && notes.Len() > 0) {
			t.Errorf("%s: told %q", name, notes)
		}
	}
}

func TestTheLinesOfPrivateFilesAreSecrets(t *testing.T) {
	files := []plan.File{{Mode: 0o600, Content: []byte("a: 1\n  token: hunter2\r\n")}, {Mode: 0o644, Content: []byte("public")}}
	secrets := secretsIn(plan.Settings{Pools: []plan.Pool{{Files: files}}})
	if !slices.Contains(secrets, "token: hunter2") || slices.Contains(secrets, "public") {
		t.Errorf("got %q", secrets)
	}
}
