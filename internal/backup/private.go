package backup

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
)

// Encrypted reports whether an archive that starts with these bytes has recipients.
func Encrypted(start []byte) bool { return bytes.HasPrefix(start, []byte(ageIntro)) }

// RequirePrivate fails if others could read a file that is about to get an archive without recipients.
// FAT and many network shares accept the mode 0600, and ignore it.
func RequirePrivate(file *os.File) error {
	info, err := file.Stat()
	// Windows has no modes; a file there has the access list of its folder.
	if err == nil && runtime.GOOS != "windows" && info.Mode().Perm()&0o077 != 0 {
		err = fmt.Errorf(
			"%s cannot keep a file for its owner alone, and the archive would hold every key in the clear; choose another place, or set backup.recipients",
			filepath.Dir(file.Name()),
		)
	}
	return err
}
