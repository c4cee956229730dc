package nodeservices

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"strconv"
	"time"

	"github.com/sealer-seed/sealer/agent/nodeservices/internal/probe"
	"github.com/sealer-seed/sealer/plan"
)

// This file is how the agent asks about the floating addresses.

const (
	reportPath     = "/floating/report"
	standAsidePath = "/floating/stand-aside/"
	// standAsideDeadline only bounds the wait for node services that hang.
	standAsideDeadline = 10 * time.Second
)

// errNoFloating keeps an empty report from passing for a clean one.
var errNoFloating = errNotStarted("floating-addresses")

func (f *floating) answerReport(*http.Request) ([]byte, error) {
	if !f.active.Load().on {
		return nil, errNoFloating
	}
	return json.Marshal(f.report())
}

func (f *floating) answerStandAside(r *http.Request) ([]byte, error) {
	if !f.active.Load().on {
		return nil, errNoFloating
	}
	f.keeper.StandAside(r.Context(), r.PathValue("aside") == "true")
	return nil, nil
}

func (f *floating) report() (report plan.FloatingReport) {
	active, failure := f.active.Load(), f.announcer.Err()
	if active.vip.IsValid() {
		var holds bool
		if holds, report.VIPProblem = f.keeper.Report(active.vip); holds {
			report.HeldVIP = active.vip
		}
	}
	if active.speaker != nil {
		failure = cmp.Or(failure, active.speaker.Err())
	}
	if active.speaker != nil && active.speaker.MayAnnounce() {
		report.Announces = f.announcer.Networks().OnLink(active.speaker.Ranges)
	}
	if active.allocator != nil {
		allocated := active.allocator.Report()
		report.Allocates, report.AllocatorProblem = allocated.Ranges, textOf(allocated.Err)
		report.ListServices(allocated.Services)
	}
	report.Problem = textOf(failure)
	return report
}

func textOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// ReportFloating asks the node services that listen on the socket.
func ReportFloating(ctx context.Context, socket string) (report plan.FloatingReport) {
	answer, err := probe.Ask(ctx, socket, http.MethodGet, reportPath)
	if err == nil {
		err = json.Unmarshal(answer, &report)
	}
	if err != nil {
		return plan.FloatingReport{Problem: err.Error()}
	}
	return report
}

// StandAside has a master pass controlPlaneVIP on, and waits briefly for that; or it ends the standing aside.
// It cannot fail: node services that do not answer hold nothing.
func StandAside(ctx context.Context, socket string, aside bool) {
	ctx, cancel := context.WithTimeout(ctx, standAsideDeadline)
	defer cancel()
	_, _ = probe.Ask(ctx, socket, http.MethodPut, standAsidePath+strconv.FormatBool(aside))
}
