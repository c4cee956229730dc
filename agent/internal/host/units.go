package host

import (
	"context"
	"fmt"
	"strings"

	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/internal/command"
	"github.com/sealer-seed/sealer/packaging/units"
)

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
	file := File{Path: unit.Path(), Mode: 0o644, ReadBy: unit.Name}
	if unit.Private {
		file.Mode = 0o600
	}
	if err := h.Write(file, unit.Content); err != nil {
		return err
	}
	link := "/etc/systemd/system/multi-user.target.wants/" + unit.Name
	if h.Exists(link) && !h.Journal.Read().Restarts[unit.Name] {
		return nil
	}
	if err := h.ClaimIfVacant(link); err != nil {
		return err
	}
	if !h.Exists(link) {
		if err := h.Permit("enable "+unit.Name, "it would not start at boot"); err != nil {
			return err
		}
	}
	if err := h.Systemd.Enable(ctx, unit.Name); err != nil {
		return err
	}
	return h.Systemd.Reload(ctx)
}

// Run keeps a unit installed, enabled and running on its current files.
func (h *Host) Run(ctx context.Context, unit units.Unit) error {
	if err := h.Enable(ctx, unit); err != nil {
		return err
	}
	process, err := h.Systemd.Process(ctx, unit.Name)
	outdated := h.Journal.Read().Restarts[unit.Name]
	if err != nil || (process.Runs && !outdated) {
		return err
	}
	if process.AwaitsRestart && !outdated {
		return h.Crashed(ctx, unit.Name)
	}
	act, cause := "start ", "it is not running"
	if process.Runs {
		act, cause = "restart ", "its files have changed"
	}
	if err := h.Permit(act+unit.Name, cause); err != nil {
		return err
	}
	if err := h.Systemd.Restart(ctx, unit.Name); err != nil {
		return err
	}
	return h.Restarted(unit.Name)
}

// Crashed is the error of a unit that exits, with what it last said before it did.
func (m Machine) Crashed(ctx context.Context, unit string) error {
	log, _ := m.Programs.Run(ctx, "journalctl", "--unit", unit, "--lines", "400", "--output", "cat", "--no-pager")
	return &command.Error{
		Command: "journalctl -u " + unit,
		Output:  command.Tail(untilLastExit(log, unit)),
		Err:     fmt.Errorf("%s %w", unit, ErrCrashes),
	}
}

// untilLastExit drops the start that systemd has made since. Only some releases of systemd capitalise the line.
func untilLastExit(log, unit string) string {
	exit := max(strings.LastIndex(log, unit+": Main process exited"), strings.LastIndex(log, unit+": main process exited"))
	if exit > 0 {
		return log[:exit]
	}
	return log
}

// UnitLog gives the end of a unit's log, or nothing if that cannot be read.
func UnitLog(ctx context.Context, p Programs, unit string) string {
	output, _ := p.Run(ctx, "journalctl", "--unit", unit, "--lines", "12", "--output", "cat", "--no-pager")
	return command.Tail(output)
}
