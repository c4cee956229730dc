package host

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/coreos/go-systemd/v22/dbus"

	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/packaging/units"
	"github.com/sealer-seed/sealer/transport/command"
)

// Systemd is a connection to the service manager.
type Systemd struct{ *dbus.Conn }

// WithSystemd runs use with a fresh connection, which a restart of D-Bus cannot have broken.
func WithSystemd(ctx context.Context, use func(Systemd) error) error {
	conn, err := dbus.NewWithContext(ctx)
	if err != nil {
		return fmt.Errorf("connect to systemd: %w", err)
	}
	defer conn.Close()
	return use(Systemd{conn})
}

// UnitState is what systemd says of a unit.
type UnitState struct {
	Known, Active, Enabled bool
}

// State asks about a unit, which need not exist.
func (s Systemd) State(ctx context.Context, name string) (UnitState, error) {
	properties, err := s.GetUnitPropertiesContext(ctx, name)
	if err != nil {
		return UnitState{}, fmt.Errorf("ask systemd about %s: %w", name, err)
	}
	return UnitState{
		Known:   properties["LoadState"] != "not-found",
		Active:  properties["ActiveState"] == "active",
		Enabled: properties["UnitFileState"] == "enabled",
	}, nil
}

// activeState costs a fraction of State, and every pass of a plan asks it.
func (s Systemd) activeState(ctx context.Context, name string) (string, error) {
	property, err := s.GetUnitPropertyContext(ctx, name, "ActiveState")
	if err != nil {
		return "", fmt.Errorf("ask systemd about %s: %w", name, err)
	}
	state, _ := property.Value.Value().(string)
	return state, nil
}

// Process is the main process of a service.
type Process struct {
	Runs    bool
	Started time.Time
	// Exits counts the times that systemd has started it again. It stays zero before systemd 235.
	Exits uint32
}

// Process asks about a service's.
func (s Systemd) Process(ctx context.Context, name string) (p Process, _ error) {
	state, err := s.activeState(ctx, name)
	if err != nil {
		return p, err
	}
	started, err := s.GetServicePropertyContext(ctx, name, "ExecMainStartTimestamp")
	if err != nil {
		return p, fmt.Errorf("ask systemd about %s: %w", name, err)
	}
	microseconds, _ := started.Value.Value().(uint64)
	p.Runs, p.Started = state == "active", time.UnixMicro(int64(microseconds))
	if exits, err := s.GetServicePropertyContext(ctx, name, "NRestarts"); err == nil {
		p.Exits, _ = exits.Value.Value().(uint32)
	}
	return p, nil
}

// waitsToRestart reports whether a service has exited, and systemd is about to start it again.
func (s Systemd) waitsToRestart(ctx context.Context, name string) bool {
	property, err := s.GetUnitPropertyContext(ctx, name, "SubState")
	return err == nil && property.Value.Value() == "auto-restart"
}

// Crashed is the error of a unit that exits, with what it last said before it did.
func Crashed(ctx context.Context, name string) error {
	log, _ := command.Run(ctx, "journalctl", "--unit", name, "--lines", "400", "--output", "cat", "--no-pager")
	return &command.Error{Command: "journalctl -u " + name, Output: command.Tail(untilLastExit(log, name)), Err: fmt.Errorf("%s %w", name, ErrCrashes)}
}

// untilLastExit drops the start that systemd has made since. Only some releases of systemd capitalise the line.
func untilLastExit(log, name string) string {
	if exit := max(strings.LastIndex(log, name+": Main process exited"), strings.LastIndex(log, name+": main process exited")); exit > 0 {
		return log[:exit]
	}
	return log
}

// Start returns once a unit runs.
func (s Systemd) Start(ctx context.Context, name string) error {
	return runJob(ctx, "start", name, s.StartUnitContext)
}

// Restart returns once a unit runs anew.
func (s Systemd) Restart(ctx context.Context, name string) error {
	return runJob(ctx, "restart", name, s.RestartUnitContext)
}

// Stop returns once a unit, which need not exist, has stopped.
func (s Systemd) Stop(ctx context.Context, name string) error {
	// A unit whose file was deleted may still run.
	if state, err := s.State(ctx, name); err != nil || !state.Known && !state.Active {
		return err
	}
	return runJob(ctx, "stop", name, s.StopUnitContext)
}

func runJob(ctx context.Context, verb, name string, start func(context.Context, string, string, chan<- string) (int, error)) error {
	result := make(chan string, 1)
	if _, err := start(ctx, name, "replace", result); err != nil {
		return fmt.Errorf("%s %s: %w", verb, name, err)
	}
	select {
	case outcome := <-result:
		if outcome == "done" {
			return nil
		}
		return &command.Error{Command: "systemctl " + verb + " " + name, Output: UnitLog(ctx, name), Err: fmt.Errorf("the job ended as %q", outcome)}
	case <-ctx.Done():
		return fmt.Errorf("%s %s: %w", verb, name, context.Cause(ctx))
	}
}

// UnitLog gives the end of a unit's log, or nothing if that cannot be read.
func UnitLog(ctx context.Context, name string) string {
	output, _ := command.Run(ctx, "journalctl", "--unit", name, "--lines", "12", "--output", "cat", "--no-pager")
	return command.Tail(output)
}

// NeedsRestart records that a unit is to restart when it is next run. An empty name does nothing.
func (h *Host) NeedsRestart(name string) error {
	if name == "" {
		return nil
	}
	return h.Journal.Write(func(e *journal.Entries) { e.Restarts[name] = true })
}

// Restarted records that a unit has read its files.
func (h *Host) Restarted(name string) error {
	return h.Journal.Write(func(e *journal.Entries) { delete(e.Restarts, name) })
}

// Enable installs a unit and makes it start at boot.
func (h *Host) Enable(ctx context.Context, unit units.Unit) error {
	if err := h.Write(File{Path: unit.Path(), Mode: 0o644, ReadBy: unit.Name}, unit.Content); err != nil {
		return err
	}
	link := "/etc/systemd/system/multi-user.target.wants/" + unit.Name
	if Exists(link) && !h.Journal.Read().Restarts[unit.Name] {
		return nil
	}
	if err := h.ClaimIfVacant(link); err != nil {
		return err
	}
	if !Exists(link) {
		if err := h.Permit("enable " + unit.Name + ", as it would not start at boot"); err != nil {
			return err
		}
	}
	return WithSystemd(ctx, func(s Systemd) error {
		if _, _, err := s.EnableUnitFilesContext(ctx, []string{unit.Name}, false, true); err != nil {
			return fmt.Errorf("enable %s: %w", unit.Name, err)
		}
		return s.ReloadContext(ctx)
	})
}

// Run keeps a unit installed, enabled and running on its current files.
func (h *Host) Run(ctx context.Context, unit units.Unit) error {
	if err := h.Enable(ctx, unit); err != nil {
		return err
	}
	return WithSystemd(ctx, func(s Systemd) error {
		state, err := s.activeState(ctx, unit.Name)
		active, outdated := state == "active", h.Journal.Read().Restarts[unit.Name]
		if err != nil || active && !outdated {
			return err
		}
		if !outdated && s.waitsToRestart(ctx, unit.Name) {
			return Crashed(ctx, unit.Name)
		}
		act := "start " + unit.Name + ", as it is not running"
		if active {
			act = "restart " + unit.Name + ", as its files have changed"
		}
		if err := h.Permit(act); err != nil {
			return err
		}
		if err := s.Restart(ctx, unit.Name); err != nil {
			return err
		}
		return h.Restarted(unit.Name)
	})
}
