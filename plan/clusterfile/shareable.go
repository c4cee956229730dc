package clusterfile

import (
	"github.com/sealer-seed/sealer/plan"
)

// Shareable copies only the settings that are known to be harmless, so a new one stays out until it is listed here.
// It decides what a support report holds, and which values a plan shows.
func Shareable(s plan.Spec) plan.Spec {
	k := s.Kubernetes
	flags := func(c plan.Component) plan.Component { return plan.Component{Args: c.Args, Volumes: c.Volumes} }
	shared := plan.Spec{
		Name: s.Name, Image: s.Image, Network: s.Network, Agents: s.Agents, CertSANs: s.CertSANs, ControlPlaneEndpoint: s.ControlPlaneEndpoint,
		DataRoot: s.DataRoot, MastersSchedulable: s.MastersSchedulable, ReportOnly: s.ReportOnly, StageOnly: s.StageOnly, Cloud: s.Cloud,
		Renewal: s.Renewal, Prune: s.Prune, CheckCredentials: s.CheckCredentials,
		Settings: plan.Settings{
			DNS:         s.DNS,
			HostAliases: s.HostAliases,
			Proxy:       s.Proxy,
			BuiltIns:    s.BuiltIns,
			AutoUpgrade: s.AutoUpgrade,
			Window:      s.Window,
			Upgrade:     s.Upgrade,
			Backup:      s.Backup.WithoutLogin(),
			Storage:     s.Storage,
			Kubernetes: plan.Kubernetes{
				APIServer:         flags(k.APIServer),
				ControllerManager: flags(k.ControllerManager),
				Scheduler:         flags(k.Scheduler),
				Etcd:              flags(k.Etcd),
				Kubelet:           flags(k.Kubelet),
				KubeProxy:         flags(k.KubeProxy),
				AuditLog:          k.AuditLog,
				EncryptSecrets:    k.EncryptSecrets,
				SystemImages:      k.SystemImages,
				PodSecurity:       k.PodSecurity,
				Profile:           k.Profile,
			},
		},
	}
	shared.Hardened = s.Hardened
	shared.Image.Product = plan.Product{}
	shared.Chore, shared.Reboot, shared.RebootsPutOff, shared.GracefulShutdown = s.Chore, s.Reboot, s.RebootsPutOff, s.GracefulShutdown
	shared.Chore.Run = ""
	shared.ControlPlaneVIP, shared.LoadBalancer = s.ControlPlaneVIP, s.LoadBalancer
	for _, r := range s.Registries {
		public := plan.Registry{Host: r.Host, Path: r.Path, PlainHTTP: r.PlainHTTP, MirrorFor: r.MirrorFor}
		shared.Registries = append(shared.Registries, public)
	}
	for _, c := range s.Charts {
		shared.Charts = append(shared.Charts, plan.Chart{Name: c.Name, Namespace: c.Namespace})
	}
	shared.Files = withoutContent(s.Files)
	shared.Trust.Keys = s.Trust.Keys
	for _, p := range s.Pools {
		p.Files, p.Kubelet.Config, p.Containerd.Config = withoutContent(p.Files), nil, ""
		shared.Pools = append(shared.Pools, p)
	}
	for _, h := range s.Hosts {
		h.Env, h.EnvFrom, h.Facts.MachineID, h.Kubelet.Config = nil, nil, "", nil
		shared.Hosts = append(shared.Hosts, h)
	}
	return shared
}

func withoutContent(files []plan.File) (shared []plan.File) {
	for _, f := range files {
		shared = append(shared, plan.File{Path: f.Path, Mode: f.Mode, Roles: f.Roles})
	}
	return shared
}
