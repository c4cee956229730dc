// Package release names the build.
package release

// version is set by the linker.
var version = "unreleased"

// Version is the tag or commit that this program was built from.
func Version() string { return version }
