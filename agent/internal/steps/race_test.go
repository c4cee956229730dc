//go:build race

package steps

// The race detector makes a kill at every instant take minutes. `make simulation` runs without it, and leaves out none.
const killEvery = 5
