package plan

import (
	"fmt"
	"slices"
	"testing"
)

func TestALongRolloutDoesNotEraseWhoAskedForIt(t *testing.T) {
	h := History{{Kind: EventOperator, By: "ada"}}
	for i := range keptEvents + 5 {
		h = h.With(Event{Kind: EventRollout, Text: fmt.Sprint(i)})
	}
	before := slices.Clone(h)
	h.With(Event{Kind: EventRollout})
	want(t, "the number of events", len(h), keptEvents)
	want(t, "the first event's author", h[0].By, "ada")
	want(t, "the oldest stage", h[1].Text, "6")
	want(t, "the history, after another was made from it", fmt.Sprint(h), fmt.Sprint(before))
}
