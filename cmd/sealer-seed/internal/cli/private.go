package cli

import (
	"fmt"
	"os"
	"runtime"
)

// printPrivate prints what may hold credentials. A shell makes the file of a redirection readable by all, so that is undone first.
func (a *app) printPrivate(text []byte) error {
	if file, ok := a.stdout.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && info.Mode().Perm()&0o077 != 0 && runtime.GOOS != "windows" {
			if err := file.Chmod(0o600); err != nil {
				return fmt.Errorf(
					"others can read the file on standard output, and this may hold credentials: %w; write to a file of your own, or to a pipe",
					err,
				)
			}
		}
	}
	_, err := a.stdout.Write(text)
	return err
}
