//go:build !embedagents

package agents

import "embed"

// binaries is empty, so that `go install` never carries agents that an earlier `make build` left behind.
var binaries embed.FS
