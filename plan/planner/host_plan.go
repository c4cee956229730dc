package planner

import (
	"net/netip"
	"slices"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
)

// planFor lists, in order, every step that the open barriers allow on a host.
func (s cluster) planFor(h plan.Host, masterIPs []netip.Addr) plan.Plan {
	p := plan.Plan{
		Stamp:       s.Stamp,
		Host:        h,
		Image:       s.Spec.Image,
		DataRoot:    s.Spec.DataRoot,
		Paused:      s.Paused,
		ReportOnly:  s.Spec.ReportOnly,
		LogRebuilds: s.LogRebuilds,
	}
	p.Image.Extras, p.Image.Charts, p.Image.Product = nil, nil, plan.Product{}
	add := func(phase plan.Phase, steps ...plan.Step) {
		for _, step := range steps {
			step.Phase = phase
			p.Steps = append(p.Steps, step)
		}
	}
	until := func(b plan.Barrier) plan.Plan {
		p.Awaits = b
		return p
	}
	stage, scripts := s.Slots[h.ID].Stage, map[plan.StepKind][]plan.Step{}
	if !s.Spec.StageOnly {
		scripts = scriptSteps(s.Spec, h)
	}
	// Once a host has kept scripts, it must also be told that it has none.
	if _, kept := s.Plans[h.ID].Step(plan.StoreCleanScripts); kept && scripts[plan.StoreCleanScripts] == nil {
		scripts[plan.StoreCleanScripts] = []plan.Step{{Kind: plan.StoreCleanScripts, Scripts: &plan.ScriptsInput{}}}
	}
	// A host that leaves may have had no other plan since its scripts changed.
	if stage == fsm.Clearing && h.Removal == plan.Removed {
		add(plan.PhaseLeave, append(scripts[plan.StoreCleanScripts], plan.Step{Kind: plan.Leave})...)
		return until(plan.BarrierRemoval)
	}

	add(plan.PhaseFetch, plan.Step{Kind: plan.EnsureAgent}, plan.Step{Kind: plan.CheckMounts}, plan.Step{Kind: plan.FetchLayers})
	if stage == fsm.Clearing {
		add(plan.PhaseLeave, append(scripts[plan.StoreCleanScripts], plan.Step{Kind: plan.RemoveControlPlane})...)
		return until(plan.BarrierRemoval)
	}
	if s.Spec.StageOnly {
		return until(plan.BarrierInstall)
	}
	add(
		plan.PhaseRuntime,
		slices.Concat(rootfsSteps(s.Spec, h, len(scripts) > 0), scripts[plan.StoreCleanScripts], scripts[plan.RunFirstScripts])...)
	add(plan.PhaseRuntime,
		plan.Step{Kind: plan.ConfigureKernel},
		plan.Step{Kind: plan.ConfigureResolver},
		plan.Step{Kind: plan.WriteHostAliases, Aliases: s.Spec.HostAliases},
		plan.Step{Kind: plan.InstallPrograms},
		plan.Step{Kind: plan.ServeMirror},
		plan.Step{Kind: plan.StartContainerd, Containerd: containerdInput(s.Spec, h)},
		plan.Step{Kind: plan.PullImages},
		plan.Step{Kind: plan.ProvideIptables},
	)
	add(plan.PhaseRuntime, scripts[plan.RunInitScripts]...)
	if s.KubernetesCA == "" {
		return until(plan.BarrierPKI)
	}
	add(plan.PhaseRuntime, plan.Step{Kind: plan.ServeAPIProxy, APIProxy: &plan.APIProxyInput{Masters: masterIPs, CACert: s.KubernetesCA}})

	if h.Role == plan.Master && s.Spec.Cloud.RAMRole != "" {
		add(plan.PhaseRuntime, plan.Step{Kind: plan.GuardMetadata})
	}
	if address := s.Spec.DNS.NodeLocal; address.IsValid() {
		add(plan.PhaseRuntime, plan.Step{Kind: plan.HoldDNSAddress, DNSAddress: address})
	}
	if stage == fsm.Detaching || stage == fsm.Detached {
		add(plan.PhaseLeave, plan.Step{Kind: plan.StopControlPlane})
		return until(plan.BarrierRemoval)
	}

	member := s.EtcdMembers[h.ID]
	kubelet := []plan.Step{{Kind: plan.StartKubelet, Kubelet: s.kubeletInput(h)}}
	if repair := s.Repairs[h.ID]; repair.Tries > 0 {
		kubelet = append(kubelet, plan.Step{Kind: plan.RestartServices, Restart: &plan.RestartInput{Serial: repair.Serial, Level: repair.Level}})
	}
	if h.Role == plan.Master {
		input := &plan.EtcdInput{InitialCluster: member.InitialCluster, Incarnation: member.Incarnation}
		if s.AwaitsRebootstrap() {
			add(plan.PhaseControlPlane, plan.Step{Kind: plan.StopControlPlane})
		}
		if member.Status == fsm.MemberReserved {
			add(plan.PhaseControlPlane, plan.Step{Kind: plan.RetireEtcd, Etcd: input})
		}
		if !member.Running() {
			return until(plan.BarrierEtcdMember)
		}
		add(plan.PhaseControlPlane, plan.Step{Kind: plan.WriteCAs})
		if s.EtcdClusterID == 0 {
			initialMember := *input
			initialMember.Restored = s.Restored
			add(plan.PhaseControlPlane, plan.Step{Kind: plan.BootstrapEtcd, Etcd: &initialMember})
		}
		add(plan.PhaseControlPlane, plan.Step{Kind: plan.WriteControlPlane, Kubeadm: s.controlPlaneInput(h), Etcd: input})
		add(plan.PhaseControlPlane, append(kubelet, plan.Step{Kind: plan.AwaitAPI})...)
	}
	if !s.APIOpen {
		return until(plan.BarrierAPI)
	}
	if h.Role == plan.Worker {
		add(plan.PhaseJoin, kubelet...)
	}
	if s.Spec.Network.Plugin == plan.PluginFlannel {
		// A pod that starts before kube-proxy's rules exist leaves conntrack entries that
		// cut it off from Services, so pods get the network, and the Node turns Ready, after them.
		network := &plan.PodNetworkInput{PodCIDR: s.Spec.Network.PodCIDR, SvcCIDR: s.Spec.Network.SvcCIDR, MTU: s.Spec.Network.MTU}
		add(
			plan.PhaseAddons,
			plan.Step{Kind: plan.StartPodNetwork, PodNetwork: network},
			plan.Step{Kind: plan.AwaitServiceProxy},
			plan.Step{Kind: plan.ServePodNetwork, PodNetwork: network},
		)
	} else {
		add(plan.PhaseAddons, plan.Step{Kind: plan.AwaitServiceProxy})
	}
	add(plan.PhaseAddons, plan.Step{Kind: plan.RefreshPods, Pods: podsInput(s.Spec)}, plan.Step{Kind: plan.RecordMounts})
	if h.Role == plan.Master {
		add(plan.PhaseAddons, plan.Step{Kind: plan.ProbeControlPlane})
	}
	add(plan.PhaseAddons, scripts[plan.RunNodeScripts]...)
	if last := scripts[plan.RunLastScripts]; last != nil && s.mayRunLastScripts(h) {
		add(plan.PhaseAddons, last...)
	}
	return p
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
