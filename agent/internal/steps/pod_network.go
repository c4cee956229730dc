package steps

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"path/filepath"
	"slices"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/agent/internal/podprobe"
	"github.com/sealer-seed/sealer/agent/nodeservices"
	"github.com/sealer-seed/sealer/plan"
)

func init() {
	defineWith(plan.StartPodNetwork, job.startPodNetwork, brief, "check that a master's agent runs")
	defineWith(plan.RefreshPods, job.refreshPods, long, seeContainerdLog)
	defineWith(plan.ServePodNetwork, job.servePodNetwork, long, seeNodeLog)
}

const (
	podNetworkDir         = plan.AgentDir + "/node/pod-network"
	podNetworkCertificate = podNetworkDir + "/client.pem"
	podNetworkConflist    = podNetworkDir + "/" + host.CNIConfigName
)

func (j job) startPodNetwork(ctx context.Context, input plan.PodNetworkInput) error {
	network := nodeservices.PodNetwork{
		NodeName: j.plan.Host.NodeName, IP: j.plan.Host.IP,
		PodCIDR: input.PodCIDR, SvcCIDR: input.SvcCIDR, MTU: input.MTU,
		PodCIDRv6: input.PodCIDRv6, SvcCIDRv6: input.SvcCIDRv6,
		Kubeconfig: nodeServicesKubeconfig,
		CNIConfig:  podNetworkConflist,
		StateDir:   filepath.Join(podNetworkDir, "state"),
	}
	if err := j.ensureNodeServicesCredential(ctx); err != nil {
		return err
	}
	// The next step is to wait for what the restarted service writes.
	if config, _ := nodeservices.Load(j.Host.Path(plan.NodeServices)); config.PodNetwork != nil && config.PodNetwork.MTU != network.MTU {
		if err := j.Host.Remove(podNetworkConflist); err != nil {
			return err
		}
	}
	return j.configureNode(func(c *nodeservices.Config) { c.PodNetwork, c.NetworkPolicy = &network, j.enforcesPolicy() })
}

// refreshPods restarts the pods that a drain has left, and that still have the old MTU or name server.
func (j job) refreshPods(ctx context.Context, input plan.PodsInput) error {
	// The journal holds this text, and another spelling of it would restart every pod.
	settings := fmt.Sprintf("{%s %s %d}", input.Domain, input.DNS, input.MTU)
	if before := j.Host.Journal.Read().PodSettings; before != "" && before != settings {
		if err := j.Host.Permit("restart the pods"); err != nil {
			return err
		}
		err := j.Host.Runtime.StopPods(ctx, func(pod *cri.PodSandboxStatus) bool {
			return pod.GetLinux().GetNamespaces().GetOptions().GetNetwork() != cri.NamespaceMode_NODE
		})
		if err != nil {
			return err
		}
	}
	return j.Host.Journal.Write(func(e *journal.Entries) { e.PodSettings = settings })
}

// servePodNetwork hands the running pod network to containerd, and sees that it carries traffic.
func (j job) servePodNetwork(ctx context.Context, input plan.PodNetworkInput) error {
	runtime, err := j.runtime(ctx)
	if err != nil {
		return err
	}
	var conflist []byte
	var subnets plan.Ranges
	err = j.awaitNode(ctx, func(context.Context) (err error) {
		conflist, _ = j.Host.ReadFile(podNetworkConflist)
		subnets, err = podSubnets(conflist)
		return err
	})
	if err != nil {
		return err
	}
	// The service writes the original once, as it starts; containerd's copy is kept from here.
	copied := host.File{Path: filepath.Join(runtime.CNIConfDir, host.CNIConfigName), Mode: j.settingsMode()}
	if err := j.Host.Write(copied, string(conflist)); err != nil {
		return err
	}
	if err := j.followPodSubnets(ctx, input.PodRanges(), subnets); err != nil {
		return err
	}
	network := podprobe.Network{Conflist: string(conflist), PluginDir: runtime.CNIBinDir, Subnet: subnets[0]}
	if len(subnets) > 1 {
		network.SubnetV6 = subnets[1]
	}
	return j.provePodTraffic(ctx, input, network)
}

func podSubnets(text []byte) (subnets plan.Ranges, _ error) {
	var conflist struct {
		Plugins []struct {
			IPAM struct {
				Ranges [][]struct{ Subnet netip.Prefix }
			}
		}
	}
	if json.Unmarshal(text, &conflist) == nil && len(conflist.Plugins) > 0 {
		for _, r := range slices.Concat(conflist.Plugins[0].IPAM.Ranges...) {
			subnets = append(subnets, r.Subnet)
		}
	}
	if len(subnets) == 0 {
		return nil, errors.New("the pod network has not started")
	}
	return subnets, nil
}

// followPodSubnets restarts the pods that a re-registered Node's new subnets have left with no route.
func (j job) followPodSubnets(ctx context.Context, pods, subnets plan.Ranges) error {
	stranded := func(address *cri.PodIP) bool {
		ip, err := netip.ParseAddr(address.GetIp())
		return err == nil && pods.Contains(ip) && !subnets.Contains(ip)
	}
	if before := j.Host.Journal.Read().PodSubnet; before != "" && before != subnets.String() {
		if err := j.Host.Permit("restart the pods of the old subnet " + before); err != nil {
			return err
		}
		err := j.Host.Runtime.StopPods(ctx, func(pod *cri.PodSandboxStatus) bool {
			return stranded(&cri.PodIP{Ip: pod.GetNetwork().GetIp()}) || slices.ContainsFunc(pod.GetNetwork().GetAdditionalIps(), stranded)
		})
		if err != nil {
			return err
		}
	}
	return j.Host.Journal.Write(func(e *journal.Entries) { e.PodSubnet = subnets.String() })
}
