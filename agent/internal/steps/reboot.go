package steps

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/agent/internal/runner"
	"github.com/sealer-seed/sealer/internal/command"
	"github.com/sealer-seed/sealer/internal/sleep"
	"github.com/sealer-seed/sealer/plan"
)

func init() {
	defineWith(plan.Reboot, job.reboot, scripted, "see `journalctl -u sealer-agent` on the host; `sealer-seed cancel` calls the reboot off")
}

const (
	bootIDFile = "/proc/sys/kernel/random/boot_id"
	// shutdownTimeout is how long a host may take to stop its agent, once systemd has agreed to reboot.
	shutdownTimeout = 10 * time.Minute
)

// bootState is what the steps of reboots and shutdowns keep between passes.
type bootState struct {
	// The report reads these while steps run. busyUntil is nil unless a command runs or the host is going down.
	busyUntil      atomic.Pointer[time.Time]
	rebootRequired atomic.Bool
	warnings       sync.Map

	// These say when needs-restarting and logind are next asked, and what they last gave.
	askPackagesAt, askLocksAt time.Time
	packagesNeedReboot        bool
	shutdownDelay             int64
}

func (b *bootState) busyFor(d time.Duration) { b.busyUntil.Store(new(time.Now().Add(d))) }

// AddBootTo completes the host's report on a plan. It may be called while a step runs.
func (p *Executor) AddBootTo(report *plan.Report, whole plan.Plan) {
	until := p.boot.busyUntil.Load()
	id, _ := p.bootID() // without one, the leader orders no reboot
	report.Boot = plan.BootReport{ID: id, RebootRequired: p.boot.rebootRequired.Load(), Busy: until != nil && time.Now().Before(*until)}
	for kind, warning := range p.boot.warnings.Range {
		if _, planned := whole.Step(kind.(plan.StepKind)); planned && warning != "" {
			conditions := plan.Conditions{fmt.Sprint(kind): warning.(string)}
			maps.Copy(conditions, report.Conditions)
			report.Conditions = conditions
		}
	}
}

func (p *Executor) bootID() (string, error) {
	id, err := p.Host.ReadFile(bootIDFile)
	return strings.TrimSpace(string(id)), err
}

// reboot ends the one boot that its input names, so it cannot reboot twice, whatever is lost or repeated.
func (j job) reboot(ctx context.Context, order plan.RebootInput) error {
	boot, err := j.bootID()
	if err != nil {
		return err
	}
	done := j.Host.Journal.Read().Chore
	awaitsCommand := order.Run != "" && done.ID != order.Chore
	switch {
	case done.ID == order.Chore && done.Failure != "":
		return &command.Error{Command: commandName, Output: done.Output, Err: errors.New(done.Failure + ", so the host is not rebooted")}
	case boot != order.Boot && awaitsCommand:
		return errors.New("the host has rebooted before " + commandName + " had finished")
	case boot != order.Boot:
		return nil
	case awaitsCommand:
		return j.runBeforeReboot(ctx, order)
	}
	if err := j.Host.Permit("reboot"); err != nil {
		return err
	}
	if err := j.releaseEtcd(ctx); err != nil {
		return err
	}
	return j.goDown(ctx, order.Boot)
}

const commandName = "the command of --run"

// runBeforeReboot does not try a command that has failed again. Nor does a new plan cut one short, as it may be installing packages.
func (j job) runBeforeReboot(ctx context.Context, order plan.RebootInput) error {
	if err := j.Host.Permit("run " + commandName); err != nil {
		return err
	}
	j.boot.busyFor(scripted)
	defer j.boot.busyUntil.Store(nil)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	ctx, cancel := context.WithTimeoutCause(context.WithoutCancel(ctx), scripted, fmt.Errorf("not done after %s", scripted))
	defer cancel()
	outcome := journal.Chore{ID: order.Chore}
	// Ubuntu's needrestart would restart the agent's unit, in which the command runs on the libraries that it has just replaced.
	env := map[string]string{"NEEDRESTART_SUSPEND": "1"}
	if err := j.Host.Programs.Script(ctx, commandName, order.Run, "/", env); err != nil {
		failure := command.Failure("", err, 0, "")
		outcome.Failure, outcome.Output = failure.Message, failure.Output
	}
	if err := j.Host.Journal.Write(func(e *journal.Entries) { e.Chore = outcome }); err != nil {
		return err
	}
	// The whole plan is checked again, since the command may have changed anything.
	return runner.Waiting{Err: errors.New(commandName + " has just ended")}
}

// releaseEtcd asks etcd itself whether a master's member may stop. The leader's word for that may be half an hour old.
func (j job) releaseEtcd(ctx context.Context) error {
	if j.plan.Host.Role != plan.Master {
		return nil
	}
	if err := j.Etcd.MaySpare(ctx, j.plan.Host); err != nil {
		return runner.Waiting{Err: fmt.Errorf("etcd cannot spare this master: %w", err)}
	}
	_ = j.Etcd.HandOver(ctx, j.plan.Host) // otherwise the others elect a leader
	return nil
}

// goDown does not return while the host shuts down, or the next pass would repair what is being stopped.
func (j job) goDown(ctx context.Context, boot string) error {
	// A plan that withdraws the order either ends ctx before the check below, or is reported together with this.
	j.boot.busyFor(shutdownTimeout)
	err := context.Cause(ctx)
	ctx, cancel := context.WithTimeout(ctx, shutdownTimeout)
	defer cancel()
	if err == nil {
		// systemctl asks logind, which lets the kubelet stop its pods first.
		_, err = j.Host.Programs.Run(context.WithoutCancel(ctx), "systemctl", "reboot")
	}
	if err != nil {
		j.boot.busyUntil.Store(nil)
		return err
	}
	for now, _ := j.bootID(); now == boot; now, _ = j.bootID() {
		if !sleep.For(ctx, time.Second) {
			return fmt.Errorf("the host is still up after `systemctl reboot`: %w", context.Cause(ctx))
		}
	}
	return nil
}
