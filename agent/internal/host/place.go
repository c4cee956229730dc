package host

import (
	"fmt"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// PlaceOf tells the directory at path from another that is later linked or mounted there. It is empty if there is none.
// It leaves out the device's number, which may change at a reboot.
func PlaceOf(path string) string {
	var stat unix.Stat_t
	var fs unix.Statfs_t
	dir, err := filepath.EvalSymlinks(path)
	if err != nil || unix.Stat(dir, &stat) != nil || unix.Statfs(dir, &fs) != nil {
		return ""
	}
	// These keep no inode numbers over a reboot.
	if fs.Type == unix.TMPFS_MAGIC || fs.Type == unix.OVERLAYFS_SUPER_MAGIC {
		return fmt.Sprintf("type %x, at %s", fs.Type, dir)
	}
	// The roots of two file systems may have one inode number, but hardly one time of birth. Not every kind records that.
	var birth unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, dir, 0, unix.STATX_BTIME, &birth) != nil || birth.Mask&unix.STATX_BTIME == 0 {
		birth = unix.Statx_t{}
	}
	return fmt.Sprintf("type %x, inode %d, born %d", fs.Type, stat.Ino, birth.Btime.Sec)
}
