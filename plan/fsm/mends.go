package fsm

import (
	"slices"
	"time"

	"github.com/sealer-seed/sealer/plan/internal/values"
)

// Mend is how often the leader has put one thing back, and when it last did.
type Mend struct {
	Count int       `json:"count"`
	Last  time.Time `json:"last"`
}

// GaveUp reports whether what has this key in Mends keeps changing back, so that the leader leaves it.
func (s State) GaveUp(key string) bool { return s.Mends[key].Count >= MaxTries }

// RecordMends records what has come of drift.
type RecordMends struct {
	// Counted and Forgotten are keys of State.Mends.
	Counted   []string  `json:"counted,omitempty"`
	At        time.Time `json:"at,omitzero"`
	Forgotten []string  `json:"forgotten,omitempty"`
	// The rest name addons: those that are to be waited for again, those that are to be applied again, and those that are now Matched.
	Awaited   []string `json:"awaited,omitempty"`
	Reapplied []string `json:"reapplied,omitempty"`
	Matched   []string `json:"matched,omitempty"`
}

func (c RecordMends) apply(s State) (State, error) {
	s.Mends = values.Merged(s.Mends)
	for _, key := range c.Counted {
		s.Mends[key] = Mend{Count: s.Mends[key].Count + 1, Last: c.At}
	}
	for _, key := range c.Forgotten {
		delete(s.Mends, key)
	}
	s.Addons = values.Merged(s.Addons)
	for name, record := range s.Addons {
		if slices.Contains(c.Reapplied, name) {
			record.Digest = ""
		}
		if slices.Contains(c.Awaited, name) {
			record.Ready, record.WorkloadsUp = false, false
		}
		record.Matched = record.Matched || slices.Contains(c.Matched, name)
		s.Addons[name] = record
	}
	return s, nil
}
