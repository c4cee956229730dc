package simulation

import "time"

// clock is the host's wall clock. The runner only measures spans, by the monotonic clock, which is the world's.
func (m *machine) clock() time.Time { return m.world.now.Add(m.skew) }

// jumpClock sets the wall clock wrong, or right again. It stays so once the faults stop.
func (m *machine) jumpClock() bool {
	w := m.world
	by := pick(w, []time.Duration{0, time.Hour, -time.Hour, 400 * 24 * time.Hour, -400 * 24 * time.Hour}) - m.skew
	if by == 0 {
		return false
	}
	m.skew += by
	if m.leads() {
		w.leader.shift(by)
	}
	return true
}

// shift keeps the age of the times in a leader's memory, as their monotonic readings do. Those in the log have none.
func (t *leaderTerm) shift(by time.Duration) {
	t.began = t.began.Add(by)
	for id, reported := range t.reports {
		reported.At = reported.At.Add(by)
		t.reports[id] = reported
	}
	for id, since := range t.notReady {
		t.notReady[id] = since.Add(by)
	}
}
