//go:build race

package simulation

// A schedule has one goroutine, so the race detector only slows it. `make simulation` runs them all,
// and the search for missing safety rules.
const defaultSchedules = 20
