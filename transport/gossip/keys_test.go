package gossip

import (
	"bytes"
	"testing"
)

func TestAgentsHearEachOtherThroughAChangeOfKeys(t *testing.T) {
	next := bytes.Repeat([]byte{8}, 32)
	a, trusting := start(t, config("a")), config("b")
	trusting.SpareKey = next
	b := start(t, trusting)
	if err := a.SetKeys([][]byte{next, testKey}); err != nil {
		t.Fatal(err)
	}
	if _, err := b.list.Join([]string{a.address.String()}); err != nil {
		t.Errorf("one stage apart: %v", err)
	}
	if err := a.SetKeys([][]byte{next}); err != nil {
		t.Fatal(err)
	}
	if _, err := start(t, config("c")).list.Join([]string{a.address.String()}); err == nil {
		t.Error("the old key is still heard")
	}
}
