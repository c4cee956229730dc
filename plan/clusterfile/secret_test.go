package clusterfile_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"pgregory.net/rapid"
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

func TestProblemsNeverRepeatAPassword(t *testing.T) {
	fixRandomness(t)
	places := rapid.SampledFrom([]string{
		"ssh:\n    passwd: %s",
		"ssh:\n    passwd:%s",
		"ssh:\n    user: a\n      passwd:%s",
		"ssh:\n    password: %s",
		"ssh: {passwd: %s}",
		"ssh: {passwd:%s}",
		"ssh: {bastion: {address: a, pkPasswd: %s}}",
		"ssh:\n    pk: %s",
		"ssh:\n    passwd:\n      %s",
		"ssh:\n    passwd: {fromEnv: %s}",
		"ssh:\n    passwd: &p %s\n  provider: *p\n  *p : 1",
		"hostOverrides: [{address: 192.0.2.1, ssh: {sudoPasswd: %s}}]",
		"nodes:\n    ipList:\n    - root:%s@a",
		"registries:\n  - password: %s",
		"hosts: [{ips: [a], ssh: {passwd: %s}}]",
		"registry: {externalRegistry: {domain: a, password: %s}}",
		"env: [A=%s]",
	})
	noise := rapid.Map(rapid.SliceOfN(punctuation, 0, 3), func(s []string) string { return strings.Join(s, "") })
	rapid.Check(t, func(t *rapid.T) {
		typed := noise.Draw(t, "before") + password + noise.Draw(t, "after")
		for _, p := range checkParse(t, with(fmt.Sprintf(places.Draw(t, "place"), typed))) {
			if strings.Contains(p.String(), password) {
				t.Fatalf("leaked: %s", p)
			}
		}
	})
}
