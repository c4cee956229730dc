//go:build e2e && chaos

package e2e

func init() { thorough = true }
