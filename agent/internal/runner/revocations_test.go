package runner

import (
	"fmt"
	"testing"

	"github.com/sealer-seed/sealer/plan"
)

func TestANewRevocationIsNoRepair(t *testing.T) {
	b := installed(t, true)
	next := b.Plan()
	for i := range 2 * repairsPerWindow {
		revoked := plan.Revocations{Groups: []string{fmt.Sprint(i)}}
		next.Stamp.Revision++
		next.Steps = []plan.Step{{Kind: plan.WriteRevocations, Input: revoked}}
		if err := b.Accept(next); err != nil {
			t.Fatal(err)
		}
		b.broken = true
		b.Pass(t.Context())
		if b.broken || b.Repairs() > 0 {
			t.Fatalf("revocation %d, with autoRepair off: %+v", i, b.Report())
		}
		b.entries.Revocations = revoked.Digest()
	}
	b.broken = true
	b.Pass(t.Context())
	if !b.broken {
		t.Error("a list that was written before was put back with autoRepair off")
	}
}
