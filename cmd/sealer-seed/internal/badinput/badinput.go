// Package badinput marks a mistake in what the operator gave, found before any host was changed. The seed exits with 2 for one.
package badinput

import (
	"errors"
	"fmt"

	"github.com/sealer-seed/sealer/internal/userfiles"
	"github.com/sealer-seed/sealer/providers"
)

type mistake struct{ error }

func (m mistake) Unwrap() error { return m.error }

// Wrap marks an error. It leaves nil as it is.
func Wrap(err error) error {
	if err == nil {
		return nil
	}
	return mistake{err}
}

// Errorf is fmt.Errorf for a mistake.
func Errorf(format string, args ...any) error { return mistake{fmt.Errorf(format, args...)} }

// Is reports whether an error, or one that it wraps, is marked, or is such a mistake by its type.
func Is(err error) bool {
	return errors.As(err, new(mistake)) || errors.As(err, new(providers.LoginError)) || errors.As(err, new(userfiles.UnwritableError))
}
