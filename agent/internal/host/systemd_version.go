package host

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"sync/atomic"

	"github.com/coreos/go-systemd/v22/dbus"
)

var (
	// systemdVersion is nil until systemd has been asked.
	systemdVersion atomic.Pointer[int]
	// firstNumber finds it in "systemd 208", "219" and "252.39-1~deb12u1".
	firstNumber = regexp.MustCompile(`\d+`)
)

func (systemBus) Version(ctx context.Context) (version int, _ error) {
	if known := systemdVersion.Load(); known != nil {
		return *known, nil
	}
	err := WithDBus(ctx, func(conn *dbus.Conn) error {
		text, err := conn.GetManagerProperty("Version")
		if err != nil {
			return fmt.Errorf("ask systemd for its version: %w", err)
		}
		version, _ = strconv.Atoi(firstNumber.FindString(text))
		systemdVersion.Store(&version)
		return nil
	})
	return version, err
}
