//go:build unix

package disk

import "syscall"

// Free gives the bytes that can still be written below dir.
func Free(dir string) (int64, error) {
	var stat syscall.Statfs_t
	err := syscall.Statfs(dir, &stat)
	return int64(stat.Bavail * uint64(stat.Bsize)), err
}
