package plan

import (
	"net/netip"
	"slices"
)

// planFor lists, in order, every step that the open barriers allow on a host.
func (s State) planFor(h Host, masterIPs []netip.Addr) Plan {
	p := Plan{Stamp: s.Stamp, Host: h, Image: s.Spec.Image, DataRoot: s.Spec.DataRoot, Paused: s.Paused, ReportOnly: s.Spec.ReportOnly, LogRebuilds: s.LogRebuilds}
	p.Image.Extras, p.Image.Charts, p.Image.Product = nil, nil, Product{}
	add := func(phase Phase, steps ...Step) {
		for _, step := range steps {
			step.Phase = phase
			p.Steps = append(p.Steps, step)
		}
	}
	until := func(b Barrier) Plan {
		p.Awaits = b
		return p
	}
	stage, scripts := s.Turns[h.ID].Stage, map[StepKind][]Step{}
	if !s.Spec.StageOnly {
		scripts = s.Spec.scriptSteps(h)
	}
	// Once a host has kept scripts, it must also be told that it has none.
	if _, kept := s.Plans[h.ID].Step(KeepCleanScripts); kept && scripts[KeepCleanScripts] == nil {
		scripts[KeepCleanScripts] = []Step{{Kind: KeepCleanScripts, Scripts: &ScriptsInput{}}}
	}
	// A host that leaves may have had no other plan since its scripts changed.
	if stage == Clearing && h.Fate == Removed {
		add(PhaseLeave, append(scripts[KeepCleanScripts], Step{Kind: Leave})...)
		return until(BarrierDeparture)
	}

	add(PhaseFetch, Step{Kind: KeepAgent}, Step{Kind: CheckMounts}, Step{Kind: FetchLayers})
	if stage == Clearing {
		add(PhaseLeave, append(scripts[KeepCleanScripts], Step{Kind: ShedControlPlane})...)
		return until(BarrierDeparture)
	}
	if s.Spec.StageOnly {
		return until(BarrierInstall)
	}
	add(PhaseRuntime, slices.Concat(s.Spec.rootfsSteps(h, len(scripts) > 0), scripts[KeepCleanScripts], scripts[RunFirstScripts])...)
	add(PhaseRuntime,
		Step{Kind: ConfigureKernel},
		Step{Kind: ConfigureResolver},
		Step{Kind: WriteHostAliases, Aliases: s.Spec.HostAliases},
		Step{Kind: InstallPrograms},
		Step{Kind: ServeMirror},
		Step{Kind: StartContainerd, Containerd: s.Spec.containerdInput(h)},
		Step{Kind: PullImages},
		Step{Kind: ProvideIptables},
	)
	add(PhaseRuntime, scripts[RunInitScripts]...)
	if s.KubernetesCA == "" {
		return until(BarrierPKI)
	}
	add(PhaseRuntime, Step{Kind: ServeAPIProxy, APIProxy: &APIProxyInput{Masters: masterIPs, CACert: s.KubernetesCA}})

	if h.Role == Master && s.Spec.Cloud.RAMRole != "" {
		add(PhaseRuntime, Step{Kind: GuardMetadata})
	}
	if address := s.Spec.DNS.NodeLocal; address.IsValid() {
		add(PhaseRuntime, Step{Kind: HoldDNSAddress, DNSAddress: address})
	}
	if stage == Detaching || stage == Detached {
		add(PhaseLeave, Step{Kind: StopControlPlane})
		return until(BarrierDeparture)
	}

	seat := s.Seats[h.ID]
	kubelet := []Step{{Kind: StartKubelet, Kubelet: s.kubeletInput(h)}}
	if repair := s.Repairs[h.ID]; repair.Tries > 0 {
		kubelet = append(kubelet, Step{Kind: RestartServices, Restart: &RestartInput{Serial: repair.Serial, Rung: repair.Rung}})
	}
	if h.Role == Master {
		member := &EtcdInput{InitialCluster: seat.InitialCluster, Incarnation: seat.Incarnation}
		if s.awaitsRefounding() {
			add(PhaseControlPlane, Step{Kind: StopControlPlane})
		}
		if seat.Status == SeatReserved {
			add(PhaseControlPlane, Step{Kind: RetireEtcd, Etcd: member})
		}
		if !seat.running() {
			return until(BarrierEtcdSeat)
		}
		add(PhaseControlPlane, Step{Kind: WriteAuthorities})
		if s.EtcdClusterID == 0 {
			founder := *member
			founder.Restored = s.Restored
			add(PhaseControlPlane, Step{Kind: FoundEtcd, Etcd: &founder})
		}
		add(PhaseControlPlane, Step{Kind: WriteControlPlane, Kubeadm: s.controlPlaneInput(h), Etcd: member})
		add(PhaseControlPlane, append(kubelet, Step{Kind: AwaitAPI})...)
	}
	if !s.APIOpen {
		return until(BarrierAPI)
	}
	if h.Role == Worker {
		add(PhaseJoin, kubelet...)
	}
	if s.Spec.Network.Plugin == PluginFlannel {
		// A pod that starts before kube-proxy's rules exist leaves conntrack entries that
		// cut it off from Services, so pods get the network, and the Node turns Ready, after them.
		network := &PodNetworkInput{PodCIDR: s.Spec.Network.PodCIDR, SvcCIDR: s.Spec.Network.SvcCIDR, MTU: s.Spec.Network.MTU}
		add(PhaseAddons, Step{Kind: StartPodNetwork, PodNetwork: network}, Step{Kind: AwaitServiceProxy}, Step{Kind: ServePodNetwork, PodNetwork: network})
	} else {
		add(PhaseAddons, Step{Kind: AwaitServiceProxy})
	}
	add(PhaseAddons, Step{Kind: RefreshPods, Pods: s.Spec.podsInput()}, Step{Kind: RecordMounts})
	if h.Role == Master {
		add(PhaseAddons, Step{Kind: ProbeControlPlane})
	}
	add(PhaseAddons, scripts[RunNodeScripts]...)
	if last := scripts[RunLastScripts]; last != nil && s.mayRunLastScripts(h) {
		add(PhaseAddons, last...)
	}
	return p
}

// masterIPs lists the API servers that hosts may use.
func (s State) masterIPs() []netip.Addr {
	var ips []netip.Addr
	for _, h := range s.Spec.Masters() {
		if !s.Turns[h.ID].Stage.final() {
			ips = append(ips, h.IP)
		}
	}
	slices.SortFunc(ips, netip.Addr.Compare)
	return ips
}
