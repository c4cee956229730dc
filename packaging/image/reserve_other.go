//go:build !linux

package image

import "math"

// freeBytes sets no limit: only Linux machines are hosts, so no other has an etcd to protect.
func freeBytes(string) (int64, error) { return math.MaxInt64, nil }
