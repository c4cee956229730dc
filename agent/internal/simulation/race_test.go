//go:build race

package simulation

// The race detector makes a schedule many times slower. `make simulation` runs them all, and the search for missing safety rules.
const defaultSchedules, replayedSchedules = 4, 1
