package support

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sealer-seed/sealer/internal/history"
	"github.com/sealer-seed/sealer/plan"
)

func span(name string, phase plan.Phase, from, to int64) history.Entry {
	return history.Entry{Span: &history.Span{Name: name, Phase: phase, Began: time.Unix(from, 0), Ended: time.Unix(to, 0)}}
}

// unpacked gives the files of an archive in which text stands wherever a host's words can.
func unpacked(t *testing.T, text string, spec plan.Spec, secrets ...string) map[string]string {
	var packed bytes.Buffer
	a := NewArchive(&packed, "c", time.Unix(0, 0), secrets)
	a.AddText("../h", "a.log", text)
	err := a.Finish(Contents{
		Spec:    spec,
		Missing: errors.New(text),
		Events:  []plan.Event{{Text: text, By: text, Details: []string{text}}},
		Status: plan.Status{
			Waiting:  text,
			Warnings: []string{text},
			Failure:  &plan.Failure{Output: text},
			Hosts:    []plan.HostStatus{{Error: text, NodeName: text}, {Activity: text}},
		},
		Histories: map[string][]history.Entry{"h": {span(text, plan.PhaseJoin, 0, 5), {Transfer: &history.Transfer{From: text, Bytes: 1}}}},
	})
	compressed, openErr := gzip.NewReader(&packed)
	if err != nil || openErr != nil {
		t.Fatal(err, openErr)
	}
	files, reader := map[string]string{}, tar.NewReader(compressed)
	for header, err := reader.Next(); !errors.Is(err, io.EOF); header, err = reader.Next() {
		data, readErr := io.ReadAll(reader)
		if err != nil || readErr != nil {
			t.Fatal(err, readErr)
		}
		files[header.Name] = string(data)
		if (strings.HasSuffix(header.Name, ".json") && !json.Valid(data)) || strings.Contains(header.Name, "/../") {
			t.Errorf("%s holds:\n%s", header.Name, data)
		}
	}
	return files
}

func TestNoSecretIsInTheArchive(t *testing.T) {
	const text = `before a"b&LEAK1 "a\"b&LEAK1" a%22b%26LEAK1 https://me:LEAK2@proxy --token=LEAK3 {"password":"LEAK4 LEAK5"} Authorization: Bearer LEAK6
eyJLEAK7.LEAK.LEAK -----BEGIN EC PRIVATE KEY-----
LEAK8
-----END EC PRIVATE KEY----- after`
	env := map[string]string{"A": "LEAK"}
	spec := plan.Spec{
		Hosts: []plan.Host{{Env: env, Facts: plan.Facts{MachineID: "LEAK"}}},
		Image: plan.Image{Product: plan.Product{Env: env}},
		Settings: plan.Settings{
			Env:        env,
			Registries: []plan.Registry{{Host: "registry", Password: "LEAK"}},
			Proxy:      plan.Proxy{HTTP: "http://u:LEAK@p"},
			Manifests: []plan.Manifest{
				{Text: "LEAK"},
			},
			Charts:     []plan.Chart{{Values: []string{"LEAK"}}},
			Scripts:    []plan.Script{{Text: "LEAK"}},
			Configs:    []plan.Config{{Data: "LEAK"}},
			Kubernetes: plan.Kubernetes{APIServer: plan.Component{Env: []string{"A=LEAK"}, Args: map[string]string{"oidc-client-secret": "LEAK"}}},
		},
	}
	files := unpacked(t, text, spec, `a"b&LEAK1`, `a"b&`, "token", "")
	for name, content := range files {
		if strings.Contains(content, "LEAK") {
			t.Errorf("%s holds a secret:\n%s", name, content)
		}
	}
	if log := files["c-report/hosts/_._h/a.log"]; !strings.HasPrefix(log, "before ") || !strings.HasSuffix(log, " after") ||
		!strings.Contains(files["c-report/spec.json"], `"registry"`) {
		t.Errorf("more than secrets were removed: %q", files)
	}
}

func TestAHostsTextStaysTextInThePage(t *testing.T) {
	page := unpacked(t, `"><script>alert(1)</script><img src=x>`, plan.Spec{})["c-report/report.html"]
	if strings.Contains(page, "<script") || strings.Contains(page, "<img") || strings.Count(page, "&lt;script&gt;") < 10 {
		t.Errorf("got:\n%s", page)
	}
}

func TestTheCriticalPathCrossesBarriers(t *testing.T) {
	all := episodes(map[string][]history.Entry{
		"master": {
			span("unpack", plan.PhaseRuntime, 0, 10),
			span("api", plan.PhaseControlPlane, 10, 30),
			span("publish", "", 30, 32),
			span("repair", plan.PhaseRuntime, 500, 501),
		},
		"worker": {span("pull", plan.PhaseRuntime, 0, 12), span("join", plan.PhaseJoin, 33, 40), span("network", plan.PhaseAddons, 40, 45)},
		"idle":   {span("pull", plan.PhaseRuntime, 0, 11), span("join", plan.PhaseJoin, 32, 39)},
	})
	var path []string
	for _, w := range all[0].Path {
		path = append(path, w.Host+" "+w.Name)
	}
	if want := []string{
		"master unpack",
		"master api",
		"master publish",
		"worker join",
		"worker network",
	}; len(all) != 2 ||
		!slices.Equal(path, want) {
		t.Errorf("%d episodes, and the path %q", len(all), path)
	}
}
