package clusterfile_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/plan/clusterfile"
)

// samplesDir holds other people's files, if it is there.
const samplesDir = "../../../shared/samples/"

// TestSealersOwnFiles reads files in the styles that sealer documents and writes, and its reference too.
func TestSealersOwnFiles(t *testing.T) {
	type sample struct{ text, want string }
	samples := []sample{
		{spec("provider: BAREMETAL", "ssh:", "  passwd:", "  pk: xxx", "  pkPasswd: xxx", "  user: root",
			"masters: {ipList: [192.0.2.1, 192.0.2.2, 192.0.2.3]}", "nodes: {ipList: [192.0.2.4]}"), "BAREMETAL 3+1"},
		{spec("provider: ALI_CLOUD", "ssh: {passwd: xxx, pk: xxx, pkPasswd: xxx}", "status: {}",
			"masters: {cpu: 2, memory: 4, count: 3, systemDisk: 40, dataDisks: [40]}"), "ALI_CLOUD 3+0"},
		{spec("provider: CONTAINER", `masters: {count: "1", cpu: "2", dataDisks: ["40"]}`), "CONTAINER 1+0"},
	}
	if _, err := os.Stat(samplesDir); !errors.Is(err, fs.ErrNotExist) {
		numbered := read(t, samplesDir+"clusterfile-reference.txt")
		blocks := fencedYAML(regexp.MustCompile(`(?m)^ +\d+ {0,2}`).ReplaceAllString(numbered, ""))
		if len(blocks) != 2 {
			t.Fatalf("found %d examples in the reference, want 2", len(blocks))
		}
		samples = append(samples, sample{blocks[0], "BAREMETAL 3+3"}, sample{blocks[1], "ALI_CLOUD 3+3"})
	}
	for _, s := range samples {
		f, err := clusterfile.Parse("Clusterfile", []byte(s.text))
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprintf("%s %d+%d", f.Provider, f.Masters.Count, f.Nodes.Count)
		}
		if !strings.Contains(got, s.want) {
			t.Errorf("got %s, want %s", got, s.want)
		}
	}
}

func TestEverySampleReadsAsItsIndexSays(t *testing.T) {
	index, err := os.ReadFile(samplesDir + "INDEX.tsv")
	if errors.Is(err, fs.ErrNotExist) {
		t.Skip("the samples are not beside the repository")
	}
	rows := strings.Split(strings.TrimSpace(string(index)), "\n")[1:]
	if len(rows) == 0 {
		t.Fatalf("no rows: %v", err)
	}
	for _, row := range rows {
		columns := strings.Split(row, "\t")
		name, masters, nodes, expected := columns[0], columns[3], columns[4], columns[5]
		text, err := []byte(read(t, samplesDir+name)), error(nil)
		if !strings.HasPrefix(name, "sealer/") {
			text, _, err = clusterfile.Convert(name, text, clusterfile.ConvertOptions{Installable: anyVersion})
		}
		var f *clusterfile.File
		if err == nil {
			f, err = clusterfile.Parse(name, text)
		}
		switch {
		case (err == nil) != (expected == "accept"):
			t.Errorf("%s: got %v, want %s", name, err, expected)
		case err != nil:
			t.Log(err)
		// Google runs GKE's masters, so the index counts none.
		case fmt.Sprint(f.Nodes.Count) != nodes || fmt.Sprint(f.Masters.Count) != masters && !strings.HasPrefix(name, "gke/"):
			t.Errorf("%s: got %d+%d, want %s+%s", name, f.Masters.Count, f.Nodes.Count, masters, nodes)
		}
	}
}
