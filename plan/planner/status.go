package planner

import (
	"cmp"

	"github.com/sealer-seed/sealer/plan"
)

// Summarize gives the leader's view of the cluster.
func (k *Desired) Summarize(o Observed) plan.Status {
	s, r := k.state, newView(k, o)
	leader, _ := s.Spec.Host(o.Leader)
	status := plan.Status{
		ClusterID: s.Stamp.ClusterID, Quorum: true, Leader: leader.Address, Generation: s.Stamp.Generation, Image: s.Spec.Image.Reference,
		Hosts: []plan.HostStatus{}, Paused: s.Paused, Failure: cmp.Or(r.etcdFailure(), o.TaskFailure), Waiting: r.waitingFor(),
		Features: featuresOf(s.Spec),
	}
	if s.KubernetesCA != "" {
		status.CAFingerprint = plan.Fingerprint(s.KubernetesCA)
	}
	status.Barriers, status.Settled = r.closedBarriers(), status.Waiting == ""
	status.Ready = status.Settled && o.DNS
	status.Warnings = o.Conditions.Warnings("")
	s.reportLeftovers(&status)
	r.warnOfUnknownNodes(&status)
	r.warnOfRevocations(&status)
	r.reportOffSite(&status)
	outdated := map[string]bool{}
	for _, p := range r.due {
		outdated[p.Host.ID] = true
	}
	for _, h := range s.Spec.Hosts {
		host := r.hostStatus(h, outdated[h.ID])
		status.Ready = status.Ready && (host.Ready || host.Maintenance)
		status.Hosts = append(status.Hosts, host)
		report := o.report(h.ID)
		status.Warnings = append(status.Warnings, report.Conditions.Warnings(h.Address+": ")...)
		if report.Agent != "" && report.Agent != s.Spec.Agents[h.Facts.Arch] {
			status.Warnings = append(status.Warnings, h.Address+": its agent is not the cluster's; run `sealer-seed apply --upgrade-agents`")
		}
	}
	status.Operations = append(status.Operations, r.choreOperations()...)
	r.reportFloating(&status)
	r.reportDrift(&status)
	r.reportRotation(&status)
	return status
}

func (r *view) waitingFor() string {
	switch d := r.decide(); {
	case r.Stamp.Generation == 0:
		return "a spec"
	case len(d.Changes) > 0:
		return "new plans"
	case len(d.Tasks) > 0:
		name := d.Tasks[0].String()
		if lacks := r.o.TasksLack[name]; lacks != "" {
			name += ": " + lacks
		}
		return "the task " + name
	case r.Spec.StageOnly:
		return ""
	case !r.APIOpen:
		return barrierNames[plan.BarrierAPI]
	case r.o.Nodes == nil:
		return "the API to answer"
	case r.o.Etcd.Unprobed || r.etcdFailure() != nil:
		return "etcd to take writes"
	case r.needsReadyNodes() && !r.o.DNS:
		return "DNS to answer"
	}
	return ""
}
