package clusterfile_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sealer-seed/sealer/plan/clusterfile"
)

const password = "hunter2hunter2"

func TestPrintingNeverRevealsASecret(t *testing.T) {
	f := parse(t, with("ssh: {passwd: "+password+", bastion: {address: a, pkPasswd: "+password+"}}"))
	var out bytes.Buffer
	for _, v := range []any{f, f.SSH.Bastion, f.SSH.Passwd} {
		for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%d"} {
			fmt.Fprintf(&out, verb, v)
		}
		if err := json.NewEncoder(&out).Encode(v); err != nil {
			t.Fatal(err)
		}
		slog.New(slog.NewTextHandler(&out, nil)).Info("", "v", v)
		slog.New(slog.NewJSONHandler(&out, nil)).Info("", "v", v)
	}
	if strings.Contains(out.String(), password) || !strings.Contains(out.String(), "[redacted]") {
		t.Errorf("printed %s", &out)
	}
}

// checkOutcome asserts what holds of every input.
func checkOutcome(t rapid.TB, text string) []clusterfile.Problem {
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

func seed(t *testing.T) {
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

func TestProblemsNeverRepeatAPassword(t *testing.T) {
	seed(t)
	places := rapid.SampledFrom([]string{
		"ssh:\n    passwd: %s", "ssh:\n    passwd:%s", "ssh:\n    user: a\n      passwd:%s", "ssh:\n    password: %s",
		"ssh: {passwd: %s}", "ssh: {passwd:%s}", "ssh: {bastion: {address: a, pkPasswd: %s}}", "ssh:\n    pk: %s",
		"ssh:\n    passwd:\n      %s", "ssh:\n    passwd: {fromEnv: %s}", "ssh:\n    passwd: &p %s\n  provider: *p\n  *p : 1",
		"hostOverrides: [{address: 192.0.2.1, ssh: {sudoPasswd: %s}}]", "nodes:\n    ipList:\n    - root:%s@a",
		"registries:\n  - password: %s", "hosts: [{ips: [a], ssh: {passwd: %s}}]", "registry: {externalRegistry: {domain: a, password: %s}}", "env: [A=%s]",
	})
	noise := rapid.Map(rapid.SliceOfN(punctuation, 0, 3), func(s []string) string { return strings.Join(s, "") })
	rapid.Check(t, func(t *rapid.T) {
		typed := noise.Draw(t, "before") + password + noise.Draw(t, "after")
		for _, p := range checkOutcome(t, with(fmt.Sprintf(places.Draw(t, "place"), typed))) {
			if strings.Contains(p.String(), password) {
				t.Fatalf("leaked: %s", p)
			}
		}
	})
}

func TestDamagedFilesNeverPanic(t *testing.T) {
	seed(t)
	originals := rapid.SampledFrom(append(readExamples(t), sealerV2))
	rapid.Check(t, func(t *rapid.T) { checkOutcome(t, damage(t, originals.Draw(t, "example"))) })
}

func damage(t *rapid.T, text string) string {
	for range rapid.IntRange(1, 3).Draw(t, "edits") {
		from := rapid.IntRange(0, len(text)).Draw(t, "from")
		to := min(len(text), from+rapid.IntRange(0, 30).Draw(t, "length"))
		text = text[:from] + punctuation.Draw(t, "insert") + text[to:]
	}
	return text
}

func FuzzParse(f *testing.F) {
	for _, text := range append(readExamples(f), sealerV2) {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) { checkOutcome(t, text) })
}
