package clusterfile_test

import (
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/clusterfile"
)

func TestTrustedKeysArePathsOrPEMAndGetPrintsThem(t *testing.T) {
	const key = "-----BEGIN PUBLIC KEY-----\nMFkw\n-----END PUBLIC KEY-----\n"
	f := parse(t, with("trust:", "  keys:", "  - cosign.pub", "  - |", "    "+strings.ReplaceAll(strings.TrimSpace(key), "\n", "\n      ")))
	equal(t, "the keys", f.Trust.Keys, []string{"cosign.pub", key})

	committed := plan.Spec{Name: "c", Image: plan.Image{Reference: f.Image}, Network: f.Network, Settings: f.Settings}
	text, err := clusterfile.Render(committed, f)
	if err != nil || !strings.Contains(string(text), "- |\n        -----BEGIN PUBLIC KEY-----\n        MFkw\n") {
		t.Errorf("get prints %s: %v", text, err)
	}
}

func TestATrustThatWouldProtectNothingIsReported(t *testing.T) {
	wantProblem(t, mistakes(t, with(`trust: {keys: [""]}`)), "6: spec.trust.keys: has an empty item")
	wantProblem(t, mistakes(t, with(`trust: {keys: cosign.pub}`)), "6: spec.trust.keys: expected a list")
	wantProblem(t, mistakes(t, with(`trust: {keys: ["-----BEGIN PRIVATE`+` KEY-----"]}`)), "6: spec.trust.keys[0]: is a private key")
	wantProblem(t, parse(t, with(`trust: {keys: []}`)).Warnings, "6: spec.trust: has no keys")
}
