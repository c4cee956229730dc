package fleet

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/internal/sleep"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

const (
	viewTimeout = 10 * time.Second
	// electionTimeout outlasts a few elections.
	electionTimeout = 45 * time.Second
)

// ErrNoLeader ends a wait that was cut short while no master could reach a leader.
var ErrNoLeader = errors.New("no leader has answered; " + plan.LostQuorumRemedy)

// View is the leader's account of the cluster, and the master through which it came.
type View struct {
	Spec    plan.Spec
	Status  plan.Status
	Gateway *Host
}

// Installed reports whether a spec is committed that does more than stage the image.
func (v View) Installed() bool { return len(v.Spec.Hosts) > 0 && !v.Spec.StageOnly }

// View asks the leader through this master. Unless seen is zero, the spec is left empty if it is still of that generation.
func (h *Host) View(ctx context.Context, seen uint64) (v View, _ error) {
	ctx, cancel := context.WithTimeout(ctx, viewTimeout)
	defer cancel()
	response, err := h.Cluster.View(ctx, &api.ViewRequest{SeenGeneration: seen}, api.LargeView())
	if err != nil {
		return v, h.Failed("ask the leader", err)
	}
	v.Gateway = h
	if v.Spec, err = api.Decode[plan.Spec](response.GetSpecJson()); err == nil {
		v.Status, err = api.Decode[plan.Status](response.GetStatusJson())
	}
	return v, h.Failed("read the leader's answer", err)
}

// FirstView asks each of these hosts once.
func (hosts Hosts) FirstView(ctx context.Context) (View, error) {
	v, _, err := First(ctx, hosts, func(ctx context.Context, h *Host) (View, error) { return h.View(ctx, 0) })
	return v, err
}

// AwaitView asks the masters among the hosts until one reaches a leader.
func (hosts Hosts) AwaitView(ctx context.Context) (View, error) {
	giveUp := time.Now().Add(electionTimeout)
	// A master that is to become a worker is still one.
	masters := hosts.Reachable().Enrolled().Where(func(h *Host) bool { return h.Role == plan.Master || h.IsMaster() })
	for tries := 0; ; tries++ {
		v, err := masters.FirstView(ctx)
		// A first call that is only cut short says nothing of the leader.
		if err == nil || (tries == 0 && ctx.Err() != nil) {
			return v, err
		}
		if tries == 0 && hosts.LogIsLost(ctx) {
			return v, plan.ErrLogLost
		}
		if len(masters) == 0 || time.Now().After(giveUp) {
			return v, fmt.Errorf(
				"the cluster has no quorum, or this machine cannot reach it:\n%w\nkeep one of its masters under masters in the Clusterfile until new ones have joined; `sealer-seed status` shows who answers\n%s",
				err,
				plan.LostQuorumRemedy,
			)
		}
		if !sleep.For(ctx, 300*time.Millisecond) {
			return v, errors.Join(context.Cause(ctx), ErrNoLeader)
		}
	}
}

// NextView stays with one master for as long as it answers. The spec may be left empty.
func (hosts Hosts) NextView(ctx context.Context, previous View) (View, error) {
	if previous.Gateway != nil {
		if v, err := previous.Gateway.View(ctx, previous.Status.Generation); err == nil {
			return v, nil
		}
	}
	return hosts.AwaitView(ctx)
}

// ViewOptions adjust ProbeAndView.
type ViewOptions struct {
	// StartAgents starts those of the members that are stopped. Without it, nothing is changed.
	StartAgents bool
	// Reimaged are probed whatever the leader says of them.
	Reimaged Hosts
}

// ProbeAndView identifies the hosts, refuses older masters, and gives the leader's view if a spec is committed. It takes the leader's
// word for all but a few of the workers that are healthy, so a change to a large cluster needs no more logins than one to a small.
func (f *Fleet) ProbeAndView(ctx context.Context, hosts Hosts, options ViewOptions) (memberList pki.MemberList, v View, err error) {
	probe := func(some Hosts) (err error) {
		if memberList, err = hosts.agree(some.probe(ctx)); err != nil {
			return err
		}
		return some.RefuseOlderAgents()
	}
	startAgents := func() {
		if options.StartAgents {
			f.StartStoppedAgents(ctx, hosts)
		}
	}
	const probedWorkers = 8
	workers := hosts.Workers()
	sample := min(probedWorkers, len(workers))
	later := workers[sample:]
	err = probe(append(hosts.Masters(), workers[:sample]...))
	if err == nil && memberList.Generation == 0 {
		err, later = probe(later), nil
	}
	if err != nil || memberList.Generation == 0 {
		return memberList, v, err
	}
	if err := hosts.Where((*Host).IsMaster).Each((*Host).unfinishedUpgrade); err != nil {
		return memberList, v, badinput.Wrap(err)
	}
	startAgents()
	if v, err = hosts.AwaitView(ctx); err != nil {
		return memberList, v, errors.Join(err, hosts.Masters().UnreachableError())
	}
	v.spare(later.Without(options.Reimaged...))
	err = probe(later.Where(func(h *Host) bool { return !h.Spared }))
	startAgents()
	return memberList, v, err
}

// spare takes the leader's word for those of the workers that it finds healthy.
func (v View) spare(workers Hosts) {
	healthy := map[string]plan.Host{}
	for i, status := range v.Status.Hosts {
		if status.Done && !status.Maintenance && !v.Spec.StageOnly {
			healthy[status.Address] = v.Spec.Hosts[i]
		}
	}
	for _, h := range workers {
		if entry, ok := healthy[h.Name]; ok {
			h.Spared, h.Arch = true, entry.Facts.Arch
			h.Info = api.AgentInfo{ClusterID: v.Status.ClusterID, ClusterName: h.fleet.File.Name, AgentID: entry.ID, Running: true}
		}
	}
}

// StartStoppedAgents only warns: a member whose agent stays down is named when it does not report.
func (f *Fleet) StartStoppedAgents(ctx context.Context, hosts Hosts) {
	f.Warn(hosts.Reachable().Enrolled().Each(func(h *Host) error {
		if h.Info.Running {
			return nil
		}
		f.Notef("%s: starting its agent", h.Name)
		_, err := Call(ctx, h, api.CallInstall, api.InstallRequest{})
		h.Info.Running = true // one try is enough
		return err
	}))
}
