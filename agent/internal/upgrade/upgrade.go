// Package upgrade is one host's part in `apply --upgrade-agents`. It runs in the new
// binary, and asks nothing of the old one.
//
// The new binary is installed before the state is touched, and the old one put back after
// the state is. The new one refuses to run in between, so wherever the power fails,
// no agent starts on state that is not its own.
package upgrade

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/internal/record"
	"github.com/sealer-seed/sealer/internal/userfiles"
	"github.com/sealer-seed/sealer/plan/lists"
	"github.com/sealer-seed/sealer/transport/api"
)

// Services are the two units that run the agent's binary.
type Services interface {
	StopAgent(context.Context) error
	// Start starts the agent, and restarts the node services if they run another binary than the installed one.
	Start(context.Context) error
}

// Host says where a host has its agent.
type Host struct {
	// Binary is the installed agent, and NewBinary the one that is to replace it.
	Binary, NewBinary string
	// StagedPrefix starts the names, in Binary's directory, of agents that are not installed.
	StagedPrefix string
	// Dir is the agent's directory, and State lists what a migration may change there.
	Dir   string
	State []string
	// Migrate brings the state to the new binary's format.
	Migrate  func() error
	Services Services
}

// recordVersion is raised only by a change that an earlier build would misread. Every version keeps the fields version and previous.
const recordVersion = 1

// Record is what a host knows of its unfinished upgrade. Builds of any format read it,
// so it has a version of its own, and a field that is unknown here is no error.
type Record struct {
	Version int `json:"version"`
	api.Upgrade
	Info api.AgentInfo `json:"presence"`
}

func (h Host) workDir() string        { return filepath.Join(h.Dir, "upgrade") }
func (h Host) copyDir() string        { return filepath.Join(h.workDir(), "state") }
func (h Host) previousBinary() string { return h.StagedPrefix + "previous" }

// RecordPath exists until the upgrade is finished or rolled back.
func (h Host) RecordPath() string { return filepath.Join(h.workDir(), "upgrade.json") }

// Pending gives the unfinished upgrade, or nil. A record beside the old binary is left
// from just before a swap or just after a rollback, and counts for nothing, whatever its version.
func (h Host) Pending() (*Record, error) {
	data, err := os.ReadFile(h.RecordPath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var head struct {
		Version  int    `json:"version"`
		Previous string `json:"previous"`
	}
	if err == nil {
		err = json.Unmarshal(data, &head)
	}
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", h.RecordPath(), err)
	}
	installed, err := host.Local.Digest(h.Binary)
	if err != nil || string(installed) == head.Previous {
		return nil, err
	}
	if head.Version != recordVersion {
		return nil, fmt.Errorf(
			"%s has version %d, and this agent reads version %d; finish the upgrade with the sealer-seed that began it",
			h.RecordPath(),
			head.Version,
			recordVersion,
		)
	}
	var r Record
	if err := json.Unmarshal(data, &r); err != nil {
		return nil, fmt.Errorf("read %s: %w", h.RecordPath(), err)
	}
	return &r, nil
}

// Do carries out one action.
func (h Host) Do(ctx context.Context, action api.UpgradeAction, request api.UpgradeRequest) error {
	steps, err := h.steps(ctx, action, request)
	for i := 0; err == nil && i < len(steps); i++ {
		err = steps[i]()
	}
	return err
}

type step = func() error

var errNoWayBack = errors.New(
	"the new agent may have changed the cluster, so its state is not put back; run `sealer-seed apply --upgrade-agents` again",
)

func (h Host) steps(ctx context.Context, action api.UpgradeAction, request api.UpgradeRequest) ([]step, error) {
	pending, err := h.Pending()
	if err != nil {
		return nil, err
	}
	stop := func() error { return h.Services.StopAgent(ctx) }
	start := func() error { return h.Services.Start(ctx) }
	if pending == nil {
		switch action {
		case api.SwapAgent:
			return h.firstSwap(stop, request)
		case api.StartAgent, api.RestoreAgent:
			return []step{h.removePrevious, h.removeWorkDir, start}, nil
		case api.FinishUpgrade, api.RestoreState:
			return nil, nil
		}
		return nil, fmt.Errorf("%q is no part of an upgrade", action)
	}

	save := func(group map[string]string, started bool) step {
		r := *pending
		r.Group, r.Started = group, started
		return h.save(r)
	}
	switch action {
	case api.SwapAgent, api.RestoreState:
		if pending.Started && len(pending.Group) == 0 {
			return nil, errNoWayBack
		}
		if action == api.RestoreState {
			return []step{stop, save(pending.Group, false), h.restoreState}, nil
		}
		return []step{stop, save(request.Group, false), h.restoreState, h.install, h.copyState, h.Migrate}, nil
	case api.StartAgent:
		return []step{save(pending.Group, true), start}, nil
	case api.FinishUpgrade:
		if !pending.Started {
			return nil, errors.New("the new agent has not been started; run `sealer-seed apply --upgrade-agents` again")
		}
		return []step{save(nil, true), h.removeStaged, func() error { return os.RemoveAll(h.copyDir()) }, h.removeWorkDir}, nil
	case api.RestoreAgent:
		if pending.Started {
			return nil, errNoWayBack
		}
		return []step{h.restoreState, func() error { return rename(h.previousBinary(), h.Binary) }, h.removeWorkDir, start}, nil
	}
	return nil, fmt.Errorf("%q is no part of an upgrade", action)
}

func (h Host) firstSwap(stop step, request api.UpgradeRequest) ([]step, error) {
	installed, err := host.Local.Digest(h.Binary)
	if err != nil {
		return nil, err
	}
	keepBinary := func() error { return os.Link(h.Binary, h.previousBinary()) }
	r := Record{Version: recordVersion, Upgrade: api.Upgrade{Previous: string(installed), Group: request.Group}, Info: request.Info}
	return []step{stop, h.removeWorkDir, h.removePrevious, keepBinary, h.save(r), h.install, h.copyState, h.Migrate}, nil
}

func (h Host) save(r Record) step {
	return func() error {
		if err := userfiles.WritePrivate(h.RecordPath(), api.Encode(r)); err != nil {
			return err
		}
		return errors.Join(record.SyncDir(h.workDir()), record.SyncDir(h.Dir))
	}
}

func (h Host) install() error { return copyFile(h.NewBinary, h.Binary, h.StagedPrefix+"next", 0o755) }

func (h Host) removePrevious() error { return os.RemoveAll(h.previousBinary()) }

func (h Host) removeWorkDir() error {
	return errors.Join(os.RemoveAll(h.workDir()), record.SyncDir(h.Dir))
}

// removeStaged removes the old agent, and the uploads of this seed and of any that was killed.
// A seed that finishes another build's upgrade still needs its own upload.
func (h Host) removeStaged() error {
	installed, installedErr := host.Local.Digest(h.Binary)
	next, err := host.Local.Digest(h.NewBinary)
	if err = errors.Join(installedErr, err); err != nil || installed != next {
		return errors.Join(err, h.removePrevious())
	}
	staged, _ := filepath.Glob(h.StagedPrefix + "*")
	return errors.Join(lists.Map(staged, os.RemoveAll)...)
}
