package ssh

import (
	"context"
	"fmt"
	"net/netip"
	"strings"
)

// ClientIP is the address from which the host sees this login come, after any NAT or bastion.
func (h *Host) ClientIP(ctx context.Context) (netip.Addr, error) {
	// sudo would drop the variable.
	said, err := h.run(ctx, elevation{}, nil, "sh", "-c", `echo "$SSH_CONNECTION"`)
	if err != nil {
		return netip.Addr{}, err
	}
	client, _, _ := strings.Cut(string(said), " ")
	address, err := netip.ParseAddr(client)
	if err != nil {
		return netip.Addr{}, fmt.Errorf("%s: its sshd does not name the client in SSH_CONNECTION", h.label)
	}
	return address.Unmap(), nil
}
