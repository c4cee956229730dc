// Package disk measures file systems.
package disk
