// Package release names the build, and says which others it works with.
package release

// Format numbers all that builds exchange and store: RPCs, plans and their steps, the raft log and the agent's files.
// Builds of different formats refuse each other, so a release that changes any of these raises it.
//
//	1: the first release, which states no format
//	2: only `apply --upgrade-agents` replaces agents, over SSH
const Format = 2

// SeedFormatVariable gives the seed's Format to every command that it runs on a host.
const SeedFormatVariable = "SEALER_SEED_FORMAT"

// version is set by the linker.
var version = "unreleased"

// Version is the tag or commit that this program was built from.
func Version() string { return version }
