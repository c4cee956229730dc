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

func readSample(t *testing.T, name string) string {
	t.Helper()
	if _, err := os.Stat(samplesDir); errors.Is(err, fs.ErrNotExist) {
		t.Skip("the samples are not beside the repository")
	}
	return read(t, samplesDir+name)
}

// outline is a file's provider, and its masters plus its nodes.
func outline(t *testing.T, text string) string {
	t.Helper()
	f := parse(t, text)
	return fmt.Sprintf("%s %d+%d", f.Provider, f.Masters.Count, f.Workers())
}

func TestFilesInTheStylesThatSealerWrites(t *testing.T) {
	for want, text := range map[string]string{
		"BAREMETAL 3+1": spec("provider: BAREMETAL", "ssh:", "  passwd:", "  pk: xxx", "  pkPasswd: xxx", "  user: root",
			"masters: {ipList: [192.0.2.1, 192.0.2.2, 192.0.2.3]}", "nodes: {ipList: [192.0.2.4]}"),
		"ALI_CLOUD 3+0": spec("provider: ALI_CLOUD", "ssh: {passwd: xxx, pk: xxx, pkPasswd: xxx}", "status: {}",
			"masters: {cpu: 2, memory: 4, count: 3, systemDisk: 40, dataDisks: [40]}"),
		"CONTAINER 1+0": spec("provider: CONTAINER", `masters: {count: "1", cpu: "2", dataDisks: ["40"]}`),
	} {
		equal(t, "outline", outline(t, text), want)
	}
}

func TestTheExamplesInSealersReference(t *testing.T) {
	lineNumbers := regexp.MustCompile(`(?m)^ +\d+ {0,2}`)
	var got []string
	for _, text := range fencedYAML(lineNumbers.ReplaceAllString(readSample(t, "clusterfile-reference.txt"), "")) {
		got = append(got, outline(t, text))
	}
	equal(t, "outlines", got, []string{"BAREMETAL 3+3", "ALI_CLOUD 3+3"})
}

func TestEverySampleReadsAsItsIndexSays(t *testing.T) {
	rows := strings.Split(strings.TrimSpace(readSample(t, "INDEX.tsv")), "\n")[1:]
	if len(rows) == 0 {
		t.Fatal("the index has no rows")
	}
	for _, row := range rows {
		columns := strings.Split(row, "\t")
		name, masters, nodes, expected := columns[0], columns[3], columns[4], columns[5]
		text, err := []byte(readSample(t, name)), error(nil)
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
		case fmt.Sprint(f.Workers()) != nodes || (fmt.Sprint(f.Masters.Count) != masters && !strings.HasPrefix(name, "gke/")):
			t.Errorf("%s: got %d+%d, want %s+%s", name, f.Masters.Count, f.Workers(), masters, nodes)
		}
	}
}
