package sbom

import (
	"bytes"
	"encoding/json"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/image/imagetest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestItListsProgramsTheirModulesAndContainerImages(t *testing.T) {
	store := must(image.Open(t.TempDir()))
	contents := imagetest.New(t, store, 1).Contents([]string{"amd64", "arm64"})
	// This test is a Go program at hand.
	self := must(os.ReadFile(must(os.Executable())))
	contents.Put("amd64", must(store.PutFile("runc", image.Runtime, bytes.NewReader(self))))
	img := must(store.Assemble(contents))

	list := must(Of(t.Context(), store, img))
	if again := must(Of(t.Context(), store, img)); again.Digest() != list.Digest() {
		t.Error("two lists of one image differ")
	}
	var doc document
	if err := json.Unmarshal(list.Content, &doc); err != nil || doc.Metadata.Component.Ref != string(img.Digest) {
		t.Fatalf("it is about %+v: %v", doc.Metadata.Component, err)
	}
	byRef := map[string]component{}
	for _, c := range doc.Components {
		byRef[c.Ref] = c
	}
	etcd := byRef["arm64/container/registry.k8s.io/etcd:3.6.5-0"]
	wantPURL := "pkg:oci/etcd@sha256%3A" + etcd.Hashes[0].Content + "?arch=arm64&repository_url=registry.k8s.io%2Fetcd&tag=3.6.5-0"
	if etcd.PURL != wantPURL || byRef["arm64/file/kubelet"].Version != "v1.34.3" ||
		"sha256:"+byRef["amd64/file/runc"].Hashes[0].Content != string(image.DigestOf(self)) {
		t.Errorf("got %s", list.Content)
	}
	var inRunc []string
	for _, d := range doc.Dependencies {
		if slices.ContainsFunc(d.DependsOn, func(ref string) bool { return byRef[ref].Ref == "" }) {
			t.Errorf("%s contains what is not listed: %q", d.Ref, d.DependsOn)
		}
		if d.Ref == "amd64/file/runc" {
			inRunc = d.DependsOn
		}
	}
	if !strings.Contains(strings.Join(inRunc, " "), "pkg:golang/stdlib@1.") {
		t.Errorf("it contains %q", inRunc)
	}
}

func TestAModuleIsListedAsWhatReplacesIt(t *testing.T) {
	info := &debug.BuildInfo{
		GoVersion: "go1.26.8 X:nodwarf5",
		Main:      debug.Module{Path: "example.com/own", Version: "(devel)"},
		Deps: []*debug.Module{
			{Path: "example.com/plain", Version: "v2.0.0+incompatible"},
			{Path: "example.com/old", Version: "v1.0.0", Replace: &debug.Module{Path: "example.com/fork", Version: "v1.0.1"}},
			{Path: "example.com/staged", Version: "v0.0.0", Replace: &debug.Module{Path: "./staging", Version: "(devel)"}},
		},
	}
	var got []string
	for _, m := range modules(info) {
		got = append(got, library(m).PURL)
	}
	want := []string{"pkg:golang/stdlib@1.26.8", "pkg:golang/example.com/plain@v2.0.0%2Bincompatible", "pkg:golang/example.com/fork@v1.0.1"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
