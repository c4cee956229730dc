package api

import (
	"fmt"
	"net/netip"

	"github.com/sealer-seed/sealer/plan"
)

const kubeletPort = 10250

// Port is a port on which a host serves other hosts.
type Port struct {
	// Protocol is "tcp" or "udp".
	Protocol string `json:"protocol"`
	Number   uint16 `json:"number"`
}

func (p Port) String() string { return fmt.Sprintf("%d/%s", p.Number, p.Protocol) }

// ClusterPorts lists the ports on which a host of one role serves a host of another.
// Masters use every port that a host serves.
func ClusterPorts(server, client plan.Role, network plan.Network) []Port {
	var ports []Port
	add := func(used bool, protocol string, numbers ...uint16) {
		for _, number := range numbers {
			if used {
				ports = append(ports, Port{protocol, number})
			}
		}
	}
	betweenMasters := server == plan.Master && client == plan.Master
	add(betweenMasters, "tcp", plan.EtcdClientPort, plan.EtcdPeerPort)
	add(server == plan.Master, "tcp", plan.APIServerPort)
	add(true, "tcp", plan.AgentPort)
	add(betweenMasters, "tcp", plan.RaftPort)
	add(true, "tcp", plan.GossipPort)
	add(client == plan.Master, "tcp", kubeletPort)
	add(true, "udp", plan.GossipPort)
	add(network.Plugin == plan.PluginFlannel, "udp", plan.VXLANPort)
	return ports
}

// InstallRequest says what the host's firewall has to let in. An empty one leaves the firewall alone.
type InstallRequest struct {
	Role    plan.Role    `json:"role"`
	IP      netip.Addr   `json:"ip"`
	Network plan.Network `json:"network"`
	// NewIdentity has an agent that is not enrolled make its key and ID anew.
	NewIdentity bool `json:"newIdentity,omitempty"`
}
