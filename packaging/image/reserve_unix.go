//go:build unix

package image

import "syscall"

func freeBytes(dir string) (int64, error) {
	var stat syscall.Statfs_t
	err := syscall.Statfs(dir, &stat)
	return int64(stat.Bavail * uint64(stat.Bsize)), err
}
