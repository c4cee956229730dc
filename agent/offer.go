package agent

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"

	"github.com/sealer-seed/sealer/agent/internal/preflight"
	"github.com/sealer-seed/sealer/transport/api"
	"github.com/sealer-seed/sealer/transport/swarm"
)

// Offer sends the gzip that lies beside this staged agent to whoever connects, until the process ends. It says where.
func Offer(_ context.Context, request api.PreflightRequest) (address netip.AddrPort, _ error) {
	self, err := os.Executable()
	if err != nil {
		return address, err
	}
	ip := preflight.Address(request)
	if !ip.IsValid() {
		return address, errors.New("this host has no address for the cluster")
	}
	listener, err := net.Listen("tcp", netip.AddrPortFrom(ip, 0).String())
	if err != nil {
		return address, err
	}
	go swarm.ServeFile(listener, self+".gz")
	return netip.ParseAddrPort(listener.Addr().String())
}
