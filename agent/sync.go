package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/internal/sleep"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

const (
	reportInterval = 3 * time.Second
	// progressInterval is for the count of bytes; a finished step is reported at once.
	progressInterval = 2 * time.Second
	callDeadline     = 5 * time.Second
	watchDeadline    = time.Minute
	lagTimeout       = 5 * time.Second
	nextMasterDelay  = 200 * time.Millisecond
)

// sync stays with one master while that one reaches the leader, and otherwise tries the next.
func (a *Agent) sync(ctx context.Context) {
	var lastLogged time.Time
	for ctx.Err() == nil {
		for _, master := range (masters{a.mesh}).inOrder() {
			err := a.syncWith(ctx, master)
			if !sleep.For(ctx, nextMasterDelay) {
				return
			}
			if time.Since(lastLogged) > time.Minute {
				lastLogged = time.Now()
				a.log.Info("trying the next master", "after", master.NodeName, "reason", err)
			}
		}
	}
}

func (a *Agent) syncWith(ctx context.Context, master pki.Member) error {
	conn, err := a.mesh.Conn(master.ID)
	if err != nil {
		return err
	}
	client := api.NewMemberClient(conn)
	session, ctx := errgroup.WithContext(ctx)
	session.Go(func() error { return a.keepReporting(ctx, client) })
	session.Go(func() error {
		for {
			if err := a.watch(ctx, client); err != nil {
				return err
			}
		}
	})
	return session.Wait()
}

// keepReporting also ends with a master that reaches the leader and yet serves no
// new plan, as one does whose log cannot grow.
func (a *Agent) keepReporting(ctx context.Context, client api.MemberClient) error {
	var held plan.Stamp
	lastCurrent := time.Now()
	for {
		report := a.Report()
		call, cancel := context.WithTimeout(ctx, callDeadline)
		answer, err := client.Report(call, &api.ReportRequest{ReportJson: api.Encode(report)})
		cancel()
		switch {
		case err != nil:
			return err
		case !answer.GetBehind() || report.Stamp != held:
			held, lastCurrent = report.Stamp, time.Now()
		case time.Since(lastCurrent) > lagTimeout:
			return errors.New("its copy of the log lags behind the leader's")
		}
		interval := reportInterval
		if !report.Converged && report.Failure == nil {
			interval = progressInterval
		}
		if !sleep.Until(ctx, a.runner.Changed(), interval) {
			return ctx.Err()
		}
	}
}

func (a *Agent) watch(ctx context.Context, client api.MemberClient) error {
	ctx, cancel := context.WithTimeout(ctx, watchDeadline)
	defer cancel()
	news, err := client.Watch(ctx, &api.WatchRequest{
		PlanStampJson:       api.Encode(a.runner.Plan().Stamp),
		MemberListStampJson: api.Encode(a.mesh.MemberList().Stamp()),
		PublicKey:           a.identity.Key.Public,
	})
	if err != nil {
		return err
	}
	if signed := news.GetSignedMemberList(); signed != nil {
		if err := a.Adopt(cmp.Or(news.GetEnrolment(), &api.Enrolment{SignedMemberList: signed})); err != nil {
			return err
		}
	}
	if news.GetPlanJson() == nil {
		return nil
	}
	next, err := api.Decode[plan.Plan](news.GetPlanJson())
	if err == nil {
		err = a.runner.Accept(next)
	}
	if err != nil {
		return fmt.Errorf("refused a plan: %w", err)
	}
	return nil
}
