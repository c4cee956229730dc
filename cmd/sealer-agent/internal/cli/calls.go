package cli

import (
	"context"
	"io"

	"github.com/sealer-seed/sealer/agent"
	"github.com/sealer-seed/sealer/cmd/sealer-agent/internal/daemon"
	"github.com/sealer-seed/sealer/internal/history"
	"github.com/sealer-seed/sealer/internal/parallel"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

// addCalls answers each api.Call. unbounded is the program's context, which has no deadline.
func (p *program) addCalls(unbounded context.Context) {
	serve(p, api.CallPreflight, agent.Preflight)
	serve(p, api.CallSurveyAddresses, agent.SurveyAddresses)
	perform(p, api.CallInstall, agent.Install)
	serve(p, api.CallCertificates, func(context.Context, api.None) ([]api.Certificate, error) { return agent.Certificates(), nil })
	serve(p, api.CallHistory, func(context.Context, api.None) ([]history.Entry, error) { return history.Read(plan.HistoryFile) })
	// The upload takes as long as the operator's link needs.
	perform(p, api.CallStageRestore, func(_ context.Context, snapshot api.Snapshot) error {
		return agent.StageRestore(unbounded, p.stdin, snapshot.SHA256, snapshot.Size)
	})
	serve(p, api.CallInspect, daemon.InspectForRecovery)
	perform(p, api.CallTryRecover, daemon.TryRecover)
	perform(p, api.CallStandDown, daemon.StandDown)
	perform(p, api.CallRebuildLog, daemon.RebuildLog)
	perform(p, api.CallRecover, daemon.Recover)
	p.addVolumeCalls()
	p.addCall(string(api.CallOffer), p.offer)
	p.addCall(string(api.CallCheckConnectivity), func(ctx context.Context) error { return agent.CheckConnectivity(ctx, p.stdin, p.stdout) })
}

// offer lasts until the seed closes its input.
func (p *program) offer(ctx context.Context) error {
	if err := api.CallOffer.Serve(ctx, p.stdin, p.stdout, agent.Offer); err != nil {
		return err
	}
	_, _ = parallel.Race(ctx, func() (int64, error) { return io.Copy(io.Discard, p.stdin) }) // however it ends, the seed is done
	return nil
}

// addCall adds a hidden command that only a seed of this build's format may run.
func (p *program) addCall(name string, run func(context.Context) error) {
	p.add(name, "", bounded(func(ctx context.Context) error {
		if err := requireFormat(p.seedFormat); err != nil {
			return err
		}
		return run(ctx)
	}))
}

func serve[Request, Answer any](p *program, call api.Call[Request, Answer], handle func(context.Context, Request) (Answer, error)) {
	p.addCall(string(call), func(ctx context.Context) error { return call.Serve(ctx, p.stdin, p.stdout, handle) })
}

// perform is serve for a call that has no answer.
func perform[Request any](p *program, call api.Call[Request, api.None], handle func(context.Context, Request) error) {
	serve(p, call, func(ctx context.Context, request Request) (api.None, error) { return api.None{}, handle(ctx, request) })
}
