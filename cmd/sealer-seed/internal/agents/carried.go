//go:build embedagents

package agents

import "embed"

//go:embed binaries
var binaries embed.FS
