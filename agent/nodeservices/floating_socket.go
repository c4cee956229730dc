package nodeservices

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/sealer-seed/sealer/plan"
)

// This file is how the agent asks about the floating addresses. A socket, unlike a file, says nothing once its process is gone.

const (
	reportPath     = "/report"
	standAsidePath = "/stand-aside/"
	// standAsideDeadline only bounds the wait for node services that hang.
	standAsideDeadline = 10 * time.Second
)

func floatingSocket(configPath string) string {
	return filepath.Join(filepath.Dir(configPath), "floating.sock")
}

func (f *floating) serveSocket(ctx context.Context, started func()) error {
	path := floatingSocket(f.configPath)
	_ = os.Remove(path) // a killed process leaves it
	listener, err := net.Listen("unix", path)
	if err != nil {
		return err
	}
	defer listener.Close()
	if err := os.Chmod(path, 0o600); err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+reportPath, func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(f.report()) // the agent may have given up
	})
	mux.HandleFunc("PUT "+standAsidePath+"{aside}", func(_ http.ResponseWriter, r *http.Request) {
		f.keeper.StandAside(r.Context(), r.PathValue("aside") == "true")
	})
	server := &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	started()
	return server.Serve(listener)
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

func askFloating(ctx context.Context, configPath, method, path string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://node-services"+path, nil)
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", floatingSocket(configPath))
	}}
	return transport.RoundTrip(request)
}

// ReportFloating asks the node services that follow the file at configPath.
func ReportFloating(ctx context.Context, configPath string) (report plan.FloatingReport) {
	response, err := askFloating(ctx, configPath, http.MethodGet, reportPath)
	if err == nil {
		err = errors.Join(json.NewDecoder(response.Body).Decode(&report), response.Body.Close())
	}
	if err != nil {
		return plan.FloatingReport{Problem: "its node services do not answer: " + err.Error()}
	}
	return report
}

// StandAside has a master pass controlPlaneVIP on, and waits briefly for that; or it ends the standing aside.
// It cannot fail: node services that do not answer hold nothing.
func StandAside(ctx context.Context, configPath string, aside bool) {
	ctx, cancel := context.WithTimeout(ctx, standAsideDeadline)
	defer cancel()
	if response, err := askFloating(ctx, configPath, http.MethodPut, standAsidePath+strconv.FormatBool(aside)); err == nil {
		response.Body.Close()
	}
}
