package preflight

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

const (
	// connectivityCheckDeadline lets a master of the largest cluster wait out every port of every host.
	connectivityCheckDeadline = 90 * time.Second
	clockSamples              = 3
)

// checkConnectivity reads the hosts' clocks and machine IDs, and has the hosts try the paths between them.
// Their listeners close as it returns; `install` and `preflight` wait on the host until they have.
func checkConnectivity(ctx context.Context, found *Findings, network plan.Network, subjects []*subject) {
	ctx, closeListeners := context.WithCancel(ctx)
	defer closeListeners()
	// dropOnFailure makes a finding of an error, and takes the host out of the check.
	dropOnFailure := func(h *subject, err error) {
		if err != nil {
			f := failure(h.Host, "agent", fmt.Errorf("its clock and its paths to other hosts cannot be checked: %w", err))
			f.Warning, h.stream = h.member, nil
			found.Add(h.Host, f)
		}
	}
	fleet.Visit(subjects, func(h *subject) {
		if h.Reachable() && !h.Spared && (h.member || h.Preflight != nil) {
			dropOnFailure(h, h.beginConnectivityCheck(ctx, network))
		}
	})
	peers := choosePeers(subjects)
	fleet.Visit(subjects, func(h *subject) {
		if h.stream != nil {
			dropOnFailure(h, h.tryPaths(found, network, peers[h]))
		}
	})
}

func (h *subject) beginConnectivityCheck(ctx context.Context, network plan.Network) (err error) {
	if h.stream, err = fleet.OpenStream(ctx, h.Host, api.CallCheckConnectivity); err != nil {
		return err
	}
	var request api.ConnectivityCheckRequest
	// A firewall that install is yet to open would only hide the listeners.
	if !h.member && h.ip.IsValid() && len(h.Preflight.Firewalls) == 0 {
		token := pki.NewID()
		for _, port := range api.ClusterPorts(h.Role, plan.Master, network) {
			request.Listen = append(request.Listen, api.Endpoint{IP: h.ip, Port: port, Token: token})
		}
	}
	reply, err := h.ask(request)
	if err != nil {
		return err
	}
	h.machineID, h.listening = reply.MachineID, reply.Listening
	for range clockSamples {
		sent := time.Now()
		if reply, err = h.ask(api.ConnectivityCheckRequest{}); err != nil {
			return err
		}
		if reading := readClock(sent, reply.Time, time.Now()); h.clock == nil || reading.doubt < h.clock.doubt {
			h.clock = &reading
		}
	}
	return nil
}

func (h *subject) ask(request api.ConnectivityCheckRequest) (api.ConnectivityCheckReply, error) {
	_ = h.stream.SetDeadline(time.Now().Add(connectivityCheckDeadline)) // a closed pipe fails below
	reply, err := h.stream.Ask(request)
	if err == nil && len(reply.Outcomes) != len(request.Reach) {
		err = io.ErrUnexpectedEOF
	}
	return reply, err
}
