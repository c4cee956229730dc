//go:build unix

package userfiles

import (
	"os"

	"golang.org/x/sys/unix"
)

// markInUse locks a file until release is called or the process ends. The lock outlasts the file's Close.
func markInUse(file *os.File) (release func()) {
	fd, err := unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return func() {}
	}
	_ = unix.Flock(fd, unix.LOCK_EX) // where there are no locks, inUse says yes to every file
	return func() { _ = unix.Close(fd) }
}

func inUse(path string) bool {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if err != nil {
		return true
	}
	defer file.Close()
	return unix.Flock(int(file.Fd()), unix.LOCK_SH|unix.LOCK_NB) != nil
}
