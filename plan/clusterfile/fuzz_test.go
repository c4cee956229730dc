package clusterfile_test

import (
	"errors"
	"flag"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/sealer-seed/sealer/plan/clusterfile"
)

// fixRandomness has rapid draw the same inputs on every run, and write no file.
func fixRandomness(t *testing.T) {
	for name, v := range map[string]string{"rapid.seed": "1", "rapid.checks": "3000", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, v); err != nil {
			t.Fatal(err)
		}
	}
}

var punctuation = rapid.SampledFrom([]string{
	"", "*", "&", "!", "!!", "#", "{", "}", "[", "]", ",", ":", ": ", " ", "'", `"`, `\`, "|", ">", "%", "@", "? ", "- ",
	"\t", "“", "\u00a0", "\xff", "a", "<<: ", "null",
})

func damage(t *rapid.T, text string) string {
	for range rapid.IntRange(1, 3).Draw(t, "edits") {
		from := rapid.IntRange(0, len(text)).Draw(t, "from")
		to := min(len(text), from+rapid.IntRange(0, 30).Draw(t, "length"))
		text = text[:from] + punctuation.Draw(t, "insert") + text[to:]
	}
	return text
}

// checkParse asserts that an input is refused with problems in line order, or is a whole file. It returns the problems or the warnings.
func checkParse(t rapid.TB, text string) []clusterfile.Problem {
	f, err := clusterfile.Parse("Clusterfile", []byte(text))
	var invalid *clusterfile.InvalidError
	if errors.As(err, &invalid) && len(invalid.Problems) > 0 {
		if !slices.IsSortedFunc(invalid.Problems, func(a, b clusterfile.Problem) int { return a.Line - b.Line }) {
			t.Fatalf("out of order: %v", err)
		}
		return invalid.Problems
	}
	if err != nil || f.Name == "" || f.Image == "" || f.Masters.Count == 0 || !f.Network.PodCIDR.IsValid() {
		t.Fatalf("%q gave %+v, %v", text, f, err)
	}
	return f.Warnings
}

func TestDamagedFilesNeverPanic(t *testing.T) {
	fixRandomness(t)
	originals := rapid.SampledFrom(append(readExamples(t), sealerV2))
	rapid.Check(t, func(t *rapid.T) { checkParse(t, damage(t, originals.Draw(t, "example"))) })
}

func FuzzParse(f *testing.F) {
	for _, text := range append(readExamples(f), sealerV2) {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) { checkParse(t, text) })
}

// checkConversion asserts what holds of every input: it is refused with a reason, or becomes a valid Clusterfile.
func checkConversion(t rapid.TB, text string) {
	converted, _, err := clusterfile.Convert("in", []byte(text), clusterfile.ConvertOptions{Installable: anyVersion})
	if invalid, refused := errors.AsType[*clusterfile.InvalidError](err); refused && len(invalid.Problems) > 0 {
		return
	}
	if err == nil {
		_, err = clusterfile.Parse("out", converted)
	}
	if err != nil {
		t.Fatalf("%v\nfrom\n%s\nas\n%s", err, text, converted)
	}
}

func TestDamagedFilesConvertWellOrNotAtAll(t *testing.T) {
	fixRandomness(t)
	originals := rapid.SampledFrom([]string{read(t, "testdata/cluster.yml"), gke})
	rapid.Check(t, func(t *rapid.T) { checkConversion(t, damage(t, originals.Draw(t, "original"))) })
}

func FuzzConvert(f *testing.F) {
	for _, text := range []string{read(f, "testdata/cluster.yml"), oneNode, gke} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) { checkConversion(t, text) })
}
