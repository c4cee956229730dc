package seeding

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

const (
	// connectivityCheckDeadline lets a master of the largest cluster wait out every port of every host.
	connectivityCheckDeadline = 90 * time.Second
	clockSamples              = 3
)

// connectivityCheck is a running `sealer-agent check-connectivity`.
type connectivityCheck struct {
	conn    net.Conn
	replies *json.Decoder
}

func (r *connectivityCheck) ask(ctx context.Context, request api.ConnectivityCheckRequest) (reply api.ConnectivityCheckReply, err error) {
	_ = r.conn.SetDeadline(time.Now().Add(connectivityCheckDeadline)) // a closed pipe fails below
	defer context.AfterFunc(ctx, func() { _ = r.conn.Close() })()
	if _, err = r.conn.Write(append(api.Encode(request), '\n')); err == nil {
		err = r.replies.Decode(&reply)
	}
	if err == nil && len(reply.Outcomes) != len(request.Reach) {
		err = io.ErrUnexpectedEOF
	}
	return reply, err
}

// checkConnectivity reads the hosts' clocks and machine IDs, and has the hosts try the paths between them.
// Their listeners close as it returns; `install` and `preflight` wait on the host until they have.
func checkConnectivity(ctx context.Context, found *findings, network plan.Network, subjects []*subject) {
	of := map[*target]*subject{}
	var targets []*target
	for _, h := range subjects {
		if reachable(h.target) && !h.spared && (h.member || h.preflightResult != nil) {
			of[h.target], targets = h, append(targets, h.target)
		}
	}
	onAll := func(work func(*subject) error) {
		_ = each(targets, func(t *target) error { // a failure becomes a finding
			if err := work(of[t]); err != nil {
				f := failure(t, "agent", fmt.Errorf("its clock and its paths to other hosts cannot be checked: %w", err))
				f.Warning = of[t].member
				found.add(t, f)
				of[t].endConnectivityCheck()
			}
			return nil
		})
	}
	onAll(func(h *subject) error { return h.beginConnectivityCheck(ctx, network) })
	peers := choosePeers(subjects)
	onAll(func(h *subject) error {
		if h.connectivityCheck == nil {
			return nil
		}
		return h.tryPaths(ctx, found, network, peers[h])
	})
	for _, h := range subjects {
		h.endConnectivityCheck()
	}
}

func (h *subject) beginConnectivityCheck(ctx context.Context, network plan.Network) error {
	host, err := h.connect(ctx)
	if err != nil {
		return err
	}
	conn, err := host.Pipe(ctx, h.agentPath(), "check-connectivity")
	if err != nil {
		return err
	}
	h.connectivityCheck = &connectivityCheck{conn: conn, replies: json.NewDecoder(conn)}
	var request api.ConnectivityCheckRequest
	// A firewall that install is yet to open would only hide the listeners.
	if !h.member && h.ip.IsValid() && len(h.preflightResult.Firewalls) == 0 {
		token := pki.NewID()
		for _, port := range api.ClusterPorts(h.Role, plan.Master, network) {
			request.Listen = append(request.Listen, api.Endpoint{IP: h.ip, Port: port, Token: token})
		}
	}
	reply, err := h.connectivityCheck.ask(ctx, request)
	if err != nil {
		return err
	}
	h.machineID, h.listening = reply.MachineID, reply.Listening
	for range clockSamples {
		sent := time.Now()
		if reply, err = h.connectivityCheck.ask(ctx, api.ConnectivityCheckRequest{}); err != nil {
			return err
		}
		if reading := readClock(sent, reply.Time, time.Now()); h.clock == nil || reading.doubt < h.clock.doubt {
			h.clock = &reading
		}
	}
	return nil
}

func (h *subject) endConnectivityCheck() {
	if h.connectivityCheck != nil {
		_ = h.connectivityCheck.conn.Close() // the agent ends with its input
		h.connectivityCheck = nil
	}
}
