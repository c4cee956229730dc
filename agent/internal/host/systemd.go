package host

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/coreos/go-systemd/v22/dbus"
	"golang.org/x/sys/unix"

	"github.com/sealer-seed/sealer/internal/command"
)

// Systemd is the service manager. Its methods return when the job is done.
type Systemd interface {
	// State asks about a unit, which need not exist.
	State(ctx context.Context, unit string) (UnitState, error)
	// Process costs a fraction of State, so every pass of a plan may ask it.
	Process(ctx context.Context, service string) (Process, error)
	Start(ctx context.Context, unit string) error
	Restart(ctx context.Context, unit string) error
	// Stop also takes a unit that does not exist.
	Stop(ctx context.Context, unit string) error
	// Enable makes a unit start at boot.
	Enable(ctx context.Context, unit string) error
	// Reload has systemd read the unit files again.
	Reload(ctx context.Context) error
	// Version is systemd's own, such as 252, or zero if that is no number. Every pass of a plan may ask it.
	Version(ctx context.Context) (int, error)
}

// UnitState is what systemd says of a unit.
type UnitState struct {
	Known, Masked, Active, Enabled bool
}

// Process is the main process of a service.
type Process struct {
	Runs bool
	// AwaitsRestart means that it has exited, and systemd is about to start it again.
	AwaitsRestart bool
	PID           uint32
	// Started is what the wall clock showed then, and Age is by a clock that cannot be set.
	Started time.Time
	Age     time.Duration
	// Exits counts the times that systemd has started it again. It stays zero before systemd 235.
	Exits uint32
}

// WithDBus runs use with a fresh connection to systemd, which a restart of D-Bus cannot have broken.
func WithDBus(ctx context.Context, use func(*dbus.Conn) error) error {
	conn, err := dbus.NewWithContext(ctx)
	if err != nil {
		return fmt.Errorf("connect to systemd: %w", err)
	}
	defer conn.Close()
	return use(conn)
}

type systemBus struct{}

func (systemBus) State(ctx context.Context, unit string) (state UnitState, _ error) {
	err := WithDBus(ctx, func(conn *dbus.Conn) error {
		properties, err := conn.GetUnitPropertiesContext(ctx, unit)
		if err != nil {
			return fmt.Errorf("ask systemd about %s: %w", unit, err)
		}
		state = UnitState{
			Known:   properties["LoadState"] != "not-found",
			Masked:  properties["LoadState"] == "masked",
			Active:  properties["ActiveState"] == "active",
			Enabled: properties["UnitFileState"] == "enabled",
		}
		return nil
	})
	return state, err
}

func (systemBus) Process(ctx context.Context, service string) (p Process, _ error) {
	err := WithDBus(ctx, func(conn *dbus.Conn) error {
		active, activeErr := conn.GetUnitPropertyContext(ctx, service, "ActiveState")
		sub, subErr := conn.GetUnitPropertyContext(ctx, service, "SubState")
		pid, pidErr := conn.GetServicePropertyContext(ctx, service, "MainPID")
		started, startedErr := conn.GetServicePropertyContext(ctx, service, "ExecMainStartTimestamp")
		sinceBoot, sinceBootErr := conn.GetServicePropertyContext(ctx, service, "ExecMainStartTimestampMonotonic")
		var now unix.Timespec
		if err := cmp.Or(activeErr, subErr, pidErr, startedErr, sinceBootErr, unix.ClockGettime(unix.CLOCK_MONOTONIC, &now)); err != nil {
			return fmt.Errorf("ask systemd about %s: %w", service, err)
		}
		microseconds, _ := started.Value.Value().(uint64)
		p.Runs, p.AwaitsRestart = active.Value.Value() == "active", sub.Value.Value() == "auto-restart"
		p.Started = time.UnixMicro(int64(microseconds))
		microseconds, _ = sinceBoot.Value.Value().(uint64)
		p.Age = time.Duration(now.Nano()) - time.Duration(microseconds)*time.Microsecond
		p.PID, _ = pid.Value.Value().(uint32)
		if exits, err := conn.GetServicePropertyContext(ctx, service, "NRestarts"); err == nil {
			p.Exits, _ = exits.Value.Value().(uint32)
		}
		return nil
	})
	return p, err
}

func (systemBus) Start(ctx context.Context, unit string) error {
	return runJob(ctx, "start", unit, (*dbus.Conn).StartUnitContext)
}

func (systemBus) Restart(ctx context.Context, unit string) error {
	return runJob(ctx, "restart", unit, (*dbus.Conn).RestartUnitContext)
}

func (s systemBus) Stop(ctx context.Context, unit string) error {
	// A unit whose file was deleted may still run.
	if state, err := s.State(ctx, unit); err != nil || (!state.Known && !state.Active) {
		return err
	}
	return runJob(ctx, "stop", unit, (*dbus.Conn).StopUnitContext)
}

func (systemBus) Enable(ctx context.Context, unit string) error {
	return WithDBus(ctx, func(conn *dbus.Conn) error {
		if _, _, err := conn.EnableUnitFilesContext(ctx, []string{unit}, false, true); err != nil {
			return fmt.Errorf("enable %s: %w", unit, err)
		}
		return nil
	})
}

func (systemBus) Reload(ctx context.Context) error {
	return WithDBus(ctx, func(conn *dbus.Conn) error { return conn.ReloadContext(ctx) })
}

type jobStarter func(conn *dbus.Conn, ctx context.Context, unit, mode string, result chan<- string) (int, error)

func runJob(ctx context.Context, verb, unit string, start jobStarter) error {
	return WithDBus(ctx, func(conn *dbus.Conn) error {
		result := make(chan string, 1)
		if _, err := start(conn, ctx, unit, "replace", result); err != nil {
			return fmt.Errorf("%s %s: %w", verb, unit, err)
		}
		select {
		case outcome := <-result:
			if outcome == "done" {
				return nil
			}
			return &command.Error{
				Command: "systemctl " + verb + " " + unit,
				Output:  UnitLog(ctx, localPrograms, unit),
				Err:     fmt.Errorf("the job ended as %q", outcome),
			}
		case <-ctx.Done():
			return fmt.Errorf("%s %s: %w", verb, unit, context.Cause(ctx))
		}
	})
}
