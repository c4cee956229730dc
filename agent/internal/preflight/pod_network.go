package preflight

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vishvananda/netlink"

	"github.com/sealer-seed/sealer/agent/internal/firewall"
	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/internal/command"
	"github.com/sealer-seed/sealer/plan"
)

// checkPodNetwork finds what would keep our pod network from carrying traffic.
func (s *inspection) checkPodNetwork(ctx context.Context) {
	links, _ := netlink.LinkList() // checkAddress reports a failure to ask the kernel
	if !s.judgeLinks(links) {
		s.checkUDPPort(plan.VXLANPort)
	}
	s.checkForwarding(ctx)
}

func (s *inspection) checkForwarding(ctx context.Context) {
	for _, pods := range s.request.Network.PodRanges() {
		if block, found := firewall.ForwardBlock(ctx, pods); found {
			s.refuse("forwarding", block.Remedy, "%s", block.Problem)
		}
	}
}

// judgeLinks finds the links that an earlier pod network has left. A VXLAN link holds its port with no process to show for it.
func (s *inspection) judgeLinks(links []netlink.Link) (holdPort bool) {
	for _, link := range links {
		name := link.Attrs().Name
		remedy := "if nothing uses it, run `ip link del " + name + "`"
		if vxlan, ok := link.(*netlink.Vxlan); ok && vxlan.Port == plan.VXLANPort {
			holdPort = true
			s.refuse("leftovers", remedy, "the VXLAN link %s has UDP port %d, which the pod network needs", name, plan.VXLANPort)
		} else if name == host.OverlayLink || name == host.PodBridge {
			s.refuse("leftovers", remedy, "the link %s is left from another pod network", name)
		}
	}
	return holdPort
}

// checkOldRules finds those that `kubeadm reset` leaves. They would go on steering Services and pods to where these once were.
func (s *inspection) checkOldRules(ctx context.Context) {
	for _, tool := range []string{"iptables-save", "iptables-legacy-save", "iptables-nft-save"} {
		saved, _ := command.Run(ctx, tool) // a tool that is missing has written no rules
		for _, chain := range []string{"KUBE-SERVICES", "cali-FORWARD"} {
			if strings.Contains(saved, "\n-A "+chain+" ") {
				s.refuse("leftovers", "reboot the host, and keep them out of the rules that are loaded at boot",
					"%s shows packet rules of another Kubernetes, in the chain %s", tool, chain)
				return
			}
		}
	}
}

func (s *inspection) checkCNI(ctx context.Context, configDir, pluginDir string) {
	configs, _ := os.ReadDir(configDir)
	for _, config := range configs {
		if name := config.Name(); name <= host.CNIConfigName && slices.Contains([]string{".conf", ".conflist", ".json"}, filepath.Ext(name)) {
			s.refuse(
				"network",
				"move it aside, or set network.plugin to none",
				"%s would be used instead of the pod network",
				filepath.Join(configDir, name),
			)
		}
	}
	for _, err := range host.CheckCNIPlugins(ctx, pluginDir) {
		s.refuse("network", host.CNIPluginRemedy, "%v", err)
	}
}
