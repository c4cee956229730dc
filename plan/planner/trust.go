package planner

import (
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
)

// changedTrust has a line for each key that comes or goes.
func changedTrust(before, next plan.Trust) (changes []string) {
	for _, key := range keysBeyond(next, before) {
		changes = append(changes, "trust.keys: add the key "+key)
	}
	for _, key := range keysBeyond(before, next) {
		changes = append(changes, "trust.keys: remove the key "+key)
	}
	return changes
}

// widenedTrust says how more images would be taken. A further key counts, as a stale file may bring back one that was withdrawn.
func widenedTrust(before, next plan.Trust) []string {
	if len(before.Keys) == 0 {
		return nil
	}
	if len(next.Keys) == 0 {
		return []string{"drop trust.keys, and take images that nobody has signed"}
	}
	if added := keysBeyond(next, before); len(added) > 0 {
		return []string{"also take images that are signed by " + plan.NameSome(added)}
	}
	return nil
}

// keysBeyond gives the fingerprints of the keys that the other lacks.
func keysBeyond(t, other plan.Trust) []string {
	return lists.Map(lists.Without(t.Keys, other.Keys...), plan.KeyFingerprint)
}
