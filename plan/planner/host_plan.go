package planner

import (
	"net/netip"
	"slices"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
)

// planFor lists, in order, every step that the open barriers allow on a host.
func (s cluster) planFor(h plan.Host, masterIPs []netip.Addr) plan.Plan {
	b := builder{Plan: plan.Plan{
		Stamp:       s.Stamp,
		Host:        h,
		Image:       s.Spec.Image,
		DataRoot:    s.Spec.DataRoot,
		Paused:      s.Paused || s.held(h),
		ReportOnly:  s.Spec.ReportOnly,
		LogRebuilds: s.LogRebuilds,
	}}
	b.Image.Extras, b.Image.Charts, b.Image.Product = nil, nil, plan.Product{}
	b.Awaits = s.addSteps(&b, h, masterIPs)
	return b.Plan
}

// builder adds steps to a plan, each in the phase that was last set.
type builder struct {
	plan.Plan
	phase   plan.Phase
	scripts map[plan.StepKind]plan.ScriptsInput
}

func (b *builder) add(kinds ...plan.StepKind) {
	for _, kind := range kinds {
		b.addWith(kind, nil)
	}
}

func (b *builder) addWith(kind plan.StepKind, input any) {
	b.Steps = append(b.Steps, plan.Step{Kind: kind, Phase: b.phase, Input: input})
}

// addScripts adds a step only if the host has scripts for it.
func (b *builder) addScripts(kind plan.StepKind) {
	if input, has := b.scripts[kind]; has {
		b.addWith(kind, input)
	}
}

// addSteps returns the barrier at which it has stopped, if any.
func (s cluster) addSteps(b *builder, h plan.Host, masterIPs []netip.Addr) plan.Barrier {
	b.scripts = s.plannedScripts(h)
	stage := s.Slots[h.ID].Stage
	// A host that leaves may have had no other plan since its scripts changed.
	if stage == fsm.Clearing && h.Removal == plan.Removed {
		b.phase = plan.PhaseLeave
		b.addScripts(plan.StoreCleanScripts)
		b.add(plan.Leave)
		return plan.BarrierRemoval
	}

	b.phase = plan.PhaseFetch
	b.add(plan.EnsureAgent, plan.CheckMounts, plan.FetchLayers)
	if stage == fsm.Clearing {
		b.phase = plan.PhaseLeave
		b.addScripts(plan.StoreCleanScripts)
		s.addPruneFiles(b, h, plan.Worker)
		b.add(plan.RemoveControlPlane)
		return plan.BarrierRemoval
	}
	if s.Spec.StageOnly {
		return plan.BarrierInstall
	}

	s.addRuntime(b, h)
	if s.KubernetesCA == "" {
		return plan.BarrierPKI
	}
	b.addWith(plan.ServeAPIProxy, plan.APIProxyInput{Masters: masterIPs, CACert: s.TrustedCAs()})
	s.addFloatingAddresses(b, h)
	if h.Role == plan.Master && s.Spec.Cloud.RAMRole != "" {
		b.add(plan.GuardMetadata)
	}
	if address := s.Spec.DNS.NodeLocal; address.IsValid() {
		b.addWith(plan.HoldDNSAddress, address)
	}
	if stage == fsm.Detaching || stage == fsm.Detached {
		b.phase = plan.PhaseLeave
		b.add(plan.StopControlPlane)
		return plan.BarrierRemoval
	}

	if h.Role == plan.Master {
		s.addControlPlane(b, h)
		if !s.EtcdMembers[h.ID].Running() {
			return plan.BarrierEtcdMember
		}
	}
	if !s.APIOpen {
		return plan.BarrierAPI
	}
	if h.Role == plan.Worker {
		b.phase = plan.PhaseJoin
		s.addKubelet(b, h)
	}
	s.addNetworkAndChecks(b, h)
	s.addPoolChecks(b, h)
	s.addChoreSteps(b, h)
	return ""
}

func (s cluster) plannedScripts(h plan.Host) map[plan.StepKind]plan.ScriptsInput {
	scripts := scriptsOf(s.Spec, h)
	if s.Spec.StageOnly {
		clear(scripts)
	}
	// Once a host has kept scripts, it must also be told that it has none.
	if _, kept := s.Plans[h.ID].Step(plan.StoreCleanScripts); kept && scripts[plan.StoreCleanScripts].Runs == nil {
		scripts[plan.StoreCleanScripts] = plan.ScriptsInput{}
	}
	return scripts
}

func (s cluster) addRuntime(b *builder, h plan.Host) {
	b.phase = plan.PhaseRuntime
	// The image's files go to masters, which run its commands, and to hosts with scripts.
	if len(b.scripts) > 0 || (h.Role == plan.Master && (s.Spec.RenderInput() != "" || len(s.Spec.Commands()) > 0)) {
		b.addWith(plan.WriteRootfs, plan.RootfsInput{Dir: plan.RootfsDir(s.Spec.Name), Files: s.Spec.Rendered.Files})
	}
	b.addScripts(plan.StoreCleanScripts)
	b.addScripts(plan.RunFirstScripts)
	b.add(plan.ConfigureKernel, plan.ConfigureResolver)
	if s.Spec.Network.DualStack() {
		b.add(plan.ConfigureIPv6)
	}
	b.addWith(plan.WriteHostAliases, s.Spec.HostAliases)
	b.add(plan.InstallPrograms, plan.ServeMirror)
	s.addWriteFiles(b, h)
	b.addWith(plan.StartContainerd, containerdInput(s.Spec, h))
	b.add(plan.PullImages, plan.ProvideIptables)
	b.addScripts(plan.RunInitScripts)
}

func (s cluster) addControlPlane(b *builder, h plan.Host) {
	b.phase = plan.PhaseControlPlane
	member := s.EtcdMembers[h.ID]
	etcd := plan.EtcdInput{InitialCluster: member.InitialCluster, Incarnation: member.Incarnation}
	if s.AwaitsRebootstrap() {
		b.add(plan.StopControlPlane)
	}
	if member.Status == fsm.MemberReserved {
		b.addWith(plan.RetireEtcd, etcd)
	}
	if !member.Running() {
		return
	}
	b.add(plan.WriteCAs)
	s.addWriteRevocations(b)
	if s.EtcdClusterID == 0 {
		initialMember := etcd
		initialMember.Restored = s.Restored
		b.addWith(plan.BootstrapEtcd, initialMember)
	}
	b.addWith(plan.WriteControlPlane, s.controlPlaneInput(h, etcd))
	s.addKubelet(b, h)
	b.add(plan.AwaitAPI)
}

func (s cluster) addKubelet(b *builder, h plan.Host) {
	s.addShutdownDelay(b, h)
	b.addWith(plan.StartKubelet, s.kubeletInput(h))
	if repair := s.Repairs[h.ID]; repair.Tries > 0 {
		b.addWith(plan.RestartServices, plan.RestartInput{Serial: repair.Serial, Level: repair.Level})
	}
}

func (s cluster) addNetworkAndChecks(b *builder, h plan.Host) {
	b.phase = plan.PhaseAddons
	if network := s.Spec.Network; network.Plugin == plan.PluginFlannel {
		// A pod that starts before kube-proxy's rules exist leaves conntrack entries that
		// cut it off from Services, so pods get the network, and the Node turns Ready, after them.
		input := plan.PodNetworkInput{PodCIDR: network.PodCIDR, SvcCIDR: network.SvcCIDR, MTU: network.MTU}
		input.PodCIDRv6, input.SvcCIDRv6 = network.PodCIDRv6, network.SvcCIDRv6
		b.addWith(plan.StartPodNetwork, input)
		b.add(plan.AwaitServiceProxy)
		if network.Policy {
			b.add(plan.EnforcePolicy)
		}
		b.addWith(plan.ServePodNetwork, input)
	} else {
		s.addServiceProxy(b)
	}
	s.addLoadBalancer(b)
	b.addWith(plan.RefreshPods, podsInput(s.Spec))
	b.add(plan.RecordMounts)
	if h.Role == plan.Master {
		b.add(plan.ProbeControlPlane)
	}
	s.addVolumes(b)
	s.addAwaitRevocations(b, h)
	b.addScripts(plan.RunNodeScripts)
	if _, has := b.scripts[plan.RunLastScripts]; has && s.mayRunLastScripts(h) {
		b.addScripts(plan.RunLastScripts)
	}
	// It follows the scripts, which may give root a kubeconfig.
	if h.Role == plan.Master {
		b.add(plan.ConfigureKubectl)
	}
}

// masterIPs lists the API servers that hosts may use.
func (s cluster) masterIPs() []netip.Addr {
	var ips []netip.Addr
	for _, h := range s.Spec.Masters() {
		if !s.Slots[h.ID].Stage.Final() {
			ips = append(ips, h.IP)
		}
	}
	slices.SortFunc(ips, netip.Addr.Compare)
	return ips
}
