package userfiles

import "os"

// Windows itself refuses to remove a file that is open.

func markInUse(*os.File) (release func()) { return func() {} }

func inUse(string) bool { return false }
