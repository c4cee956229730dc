package fleettest

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/sealer-seed/sealer/internal/sleep"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

// Daemon is an agent that answers as it is told to.
type Daemon struct {
	api.UnimplementedHostServer
	api.UnimplementedClusterServer
	// Answer stands in for every command but the pipe. With a failure, the command exits with 1.
	Answer        func(command string, input []byte) (output, failure string)
	ID, PublicKey string
	Archive       string
	LogEmpty      bool
	Spec          plan.Spec
	Status        plan.Status
	// Drifted is what a look for drift finds. With DriftErr, the look fails.
	Drifted  plan.DriftReport
	DriftErr error
	// LeaderlessCalls is how many views fail, as during an election.
	LeaderlessCalls int32
	// Delay is how long a view takes.
	Delay time.Duration
	// Asked counts the views and admissions, which only a master may be asked for.
	Asked atomic.Int32
	// OnCommit, where set, is told of each commit.
	OnCommit func()
}

// CutOff is the Archive of a master whose etcd has no quorum.
const CutOff = "what a survivor has"

// Describe is of a member of demo.
func (d *Daemon) Describe(context.Context, *api.DescribeRequest) (*api.DescribeResponse, error) {
	report := api.Encode(plan.Report{LogEmpty: d.LogEmpty})
	return &api.DescribeResponse{AgentId: d.ID, PublicKey: d.PublicKey, ClusterName: "demo", ReportJson: report}, nil
}

// Enrol takes any enrolment.
func (d *Daemon) Enrol(context.Context, *api.Enrolment) (*api.EnrolResponse, error) {
	return &api.EnrolResponse{}, nil
}

// View gives Spec and Status.
func (d *Daemon) View(ctx context.Context, _ *api.ViewRequest) (*api.ViewResponse, error) {
	call := d.Asked.Add(1)
	sleep.For(ctx, d.Delay)
	if d.LogEmpty || call <= d.LeaderlessCalls {
		return nil, errors.New("the masters have no leader")
	}
	return &api.ViewResponse{SpecJson: api.Encode(d.Spec), StatusJson: api.Encode(d.Status)}, nil
}

// Apply takes any spec, and keeps none.
func (d *Daemon) Apply(context.Context, *api.ApplyRequest) (*api.ApplyResponse, error) {
	if d.OnCommit != nil {
		d.OnCommit()
	}
	return &api.ApplyResponse{}, nil
}

// Drift gives Drifted, and mends nothing.
func (d *Daemon) Drift(context.Context, *api.DriftRequest) (*api.DriftResponse, error) {
	return &api.DriftResponse{ReportJson: api.Encode(d.Drifted)}, d.DriftErr
}

// Admit takes any agent.
func (d *Daemon) Admit(context.Context, *api.AdmitRequest) (*api.Enrolment, error) {
	d.Asked.Add(1)
	return &api.Enrolment{}, nil
}

// Backup sends Archive.
func (d *Daemon) Backup(request *api.BackupRequest, stream api.Host_BackupServer) error {
	response := &api.BackupResponse{Data: []byte(d.Archive)}
	if d.Archive == CutOff {
		if !request.GetWithoutQuorum() {
			return errors.New("not part of a quorum")
		}
		response.Gaps = []string{"the last writes"}
	}
	return stream.Send(response)
}
