package simulation

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/agent/internal/runner"
	"github.com/sealer-seed/sealer/agent/internal/steps"
	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/packaging/units"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

// newExecutor gives the real steps this host.
func (m *machine) newExecutor() *steps.Executor {
	seen := m.fake.Machine()
	seen.Systemd, seen.Network = systemd{seen.Systemd, m}, network{seen.Network, m}
	seen.Programs = m.withReboots(seen.Programs)
	return &steps.Executor{
		Host: host.New(seen, m.journal), Probes: m.fake, Etcd: ownMember{m.fake, m},
		Store: m.world.releases.store, Fetcher: m.world.releases, Masters: masters{m},
	}
}

// Execute runs the real step, and holds it to the invariants.
func (a *agent) Execute(ctx context.Context, whole plan.Plan, step plan.Step, permits runner.Permits) error {
	m, w := a.machine, a.machine.world
	w.require(whole.Stamp.Compare(m.newest) >= 0, noStalePlan, m.NodeName+" runs a plan older than one that it has accepted")
	if w.flaw.skipsStep(step.Kind) || a.stillHolds(whole, step) {
		return nil
	}
	a.step = step.Kind
	a.order, _ = step.Input.(plan.RebootInput)
	began := a.beginRecording(whole)
	err := a.Executor.Execute(ctx, whole, step, runner.Permits{
		Change:  a.checked(permits.Change, whole, step, whole.ReportOnly),
		Renewal: a.checked(permits.Renewal, whole, step, false),
	})
	m.Look()
	if m.data != nil && m.journal.Read().EtcdHadData {
		m.data.marked = true
	}
	if err == nil {
		a.remember(step, began)
		m.noteSuccess(step)
	}
	return m.misjudge(step, err)
}

func (m *machine) noteSuccess(step plan.Step) {
	if step.Kind != plan.WriteControlPlane {
		return
	}
	m.controlPlane = step.Input.(plan.ControlPlaneInput).Config
	if m.world.changing[m.ID] == m.controlPlane {
		delete(m.world.changing, m.ID)
	}
}

// checked holds the runner's permits to what the operator has allowed.
func (a *agent) checked(permit runner.Permit, whole plan.Plan, step plan.Step, reportOnly bool) runner.Permit {
	m, w := a.machine, a.machine.world
	return func(act string, cause ...string) error {
		m.Look()
		m.revision++
		proxy, isProxy := step.Input.(plan.APIProxyInput)
		removal := step.Phase == plan.PhaseLeave || (isProxy && m.journal.Read().APIServers != fmt.Sprint(proxy.Masters))
		paused := m.pausedHere || m.stored.Paused
		if err := permit(act, cause...); err != nil {
			w.require(!removal || paused, converges, m.NodeName+" holds up a removal: "+err.Error())
			return err
		}
		w.require(!paused, withinBudget, m.NodeName+" is paused, and may "+act)
		isRepair := !removal && step.Kind != plan.Reboot && step.Kind != plan.RestartComponent && m.finished == whole.Stamp.Generation
		w.require(!isRepair || !reportOnly, withinBudget, m.NodeName+" only reports, and may "+act)
		return nil
	}
}

// systemd dates the kubelet's start by the host's own clock.
type systemd struct {
	host.Systemd
	m *machine
}

func (s systemd) Process(ctx context.Context, unit string) (host.Process, error) {
	process, err := s.Systemd.Process(ctx, unit)
	if unit == units.Kubelet.Name {
		process.Started, process.Age = s.m.kubeletStarted, time.Since(s.m.upAt)
	}
	return process, err
}

// Start succeeds even if the kubelet then exits, as it does for a service of the type simple.
func (s systemd) Start(ctx context.Context, unit string) error {
	err := s.Systemd.Start(ctx, unit)
	if unit == units.Kubelet.Name {
		return nil
	}
	return err
}

// network lets a master reach the peer ports of the others.
type network struct {
	host.Network
	m *machine
}

func (n network) Get(ctx context.Context, config *tls.Config, url string) (string, error) {
	peerURL, toPeer := strings.CutSuffix(url, "/version")
	if !toPeer {
		return n.Network.Get(ctx, config, url)
	}
	n.m.Look()
	if n.m.etcdAt(addressIn(peerURL)) == nil {
		return "", errRefused
	}
	return "ok", nil
}

// ownMember is how a master asks its own etcd member.
type ownMember struct {
	steps.Etcd
	m *machine
}

// RemoveOthers has nothing to do, since the model of --force-new-cluster leaves no other member. Nor does it wait
// for the member's pod, so a recovery ends even where the kubelet cannot run, and an operator would have to repair that first.
func (ownMember) RemoveOthers(context.Context, plan.Host) error { return nil }

// masters answers for any master in reach that has the keys.
type masters struct{ m *machine }

func (s masters) CAs(context.Context) (pki.Kubernetes, error) {
	w := s.m.world
	s.m.Look()
	for _, other := range w.machines {
		_, has := w.keys[w.log[other.applied].KubernetesCA]
		if has && other.Role == plan.Master && s.m.talksTo(other) {
			return w.keysIn(w.log[other.applied]), nil
		}
	}
	return pki.Kubernetes{}, errors.New("no master answered")
}

func (s masters) Credential(ctx context.Context, request *api.CredentialRequest) (string, error) {
	keys, err := s.CAs(ctx)
	if err == nil {
		keys, err = keys.Under(plan.Trusted{plan.KubernetesCA: {request.GetSigner()}})
	}
	if err != nil {
		return "", err
	}
	return keys.IssueNode(s.m.NodeName, request.GetPublicKey())
}
