package preflight

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/sealer-seed/sealer/internal/parallel"
	"github.com/sealer-seed/sealer/transport/api"
)

const (
	// reachTimeout lets TCP send its first packet three times.
	reachTimeout = 4 * time.Second
	resendEvery  = 200 * time.Millisecond
	reachAtOnce  = 512
	// abandonedAfter frees the ports of a seed that vanished without closing its connection.
	abandonedAfter = 2 * time.Minute
)

// CheckConnectivity answers a seed's requests until they end, and then closes all that it opened.
// It leaves alone the ports for which spare is true.
func CheckConnectivity(ctx context.Context, in io.Reader, out io.Writer, spare func(api.Port) bool) error {
	for requests := json.NewDecoder(in); ; {
		request, err := nextRequest(ctx, requests)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("read a request: %w", err)
		}
		outcomes := parallel.Map(request.Reach, reachAtOnce, func(e api.Endpoint) api.Outcome { return outcomeOf(reach(ctx, e)) })
		reply := api.ConnectivityCheckReply{MachineID: machineID(), Outcomes: outcomes}
		for _, endpoint := range request.Listen {
			if spare(endpoint.Port) {
				continue
			}
			// Preflight reports a port that is in use.
			if socket, err := listen(endpoint); err == nil {
				defer socket.Close()
				reply.Listening = append(reply.Listening, endpoint)
			}
		}
		reply.Time = time.Now()
		if err := json.NewEncoder(out).Encode(reply); err != nil {
			return err
		}
	}
}

func nextRequest(ctx context.Context, requests *json.Decoder) (api.ConnectivityCheckRequest, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, abandonedAfter, fmt.Errorf("the seed has said nothing for %s", abandonedAfter))
	defer cancel()
	return parallel.Race(ctx, func() (request api.ConnectivityCheckRequest, _ error) {
		err := requests.Decode(&request)
		return request, err
	})
}

func addressOf(e api.Endpoint) string { return netip.AddrPortFrom(e.IP, e.Port.Number).String() }

// listen sends the token to whoever connects, and back to whoever sends it in a datagram.
func listen(e api.Endpoint) (io.Closer, error) {
	if e.Port.Protocol == "udp" {
		socket, err := net.ListenPacket("udp4", addressOf(e))
		if err == nil {
			go echo(socket, e.Token)
		}
		return socket, err
	}
	listener, err := net.Listen("tcp4", addressOf(e))
	if err == nil {
		go greet(listener, e.Token)
	}
	return listener, err
}

func echo(socket net.PacketConn, token string) {
	for buffer := make([]byte, len(token)+1); ; {
		n, sender, err := socket.ReadFrom(buffer)
		if err != nil {
			return
		}
		if string(buffer[:n]) == token {
			_, _ = socket.WriteTo(buffer[:n], sender) // the sender tries again
		}
	}
}

func greet(listener net.Listener, token string) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		_, _ = io.WriteString(conn, token) // the other end reports a failure
		_ = conn.Close()
	}
}

var errOtherAnswerer = errors.New("the answer is not the token")

func reach(ctx context.Context, e api.Endpoint) error {
	ctx, cancel := context.WithTimeout(ctx, reachTimeout)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, e.Port.Protocol+"4", addressOf(e))
	if err != nil {
		return err
	}
	defer conn.Close()
	answer := make([]byte, len(e.Token))
	for read := 0; read < len(answer); {
		if e.Port.Protocol == "udp" {
			if _, err := io.WriteString(conn, e.Token); err != nil {
				return err
			}
		}
		_ = conn.SetReadDeadline(time.Now().Add(resendEvery)) // the socket is open
		n, err := conn.Read(answer[read:])
		read += n
		switch {
		case errors.Is(err, io.EOF), string(answer[:read]) != e.Token[:read]:
			return errOtherAnswerer
		case err != nil && (!errors.Is(err, os.ErrDeadlineExceeded) || ctx.Err() != nil):
			return err
		}
	}
	return nil
}

func outcomeOf(err error) api.Outcome {
	switch {
	case err == nil:
		return api.Reached
	case errors.Is(err, errOtherAnswerer):
		return api.OtherAnswerer
	case errors.Is(err, syscall.ECONNREFUSED), errors.Is(err, syscall.ECONNRESET):
		return api.Refused
	case errors.Is(err, syscall.EHOSTUNREACH), errors.Is(err, syscall.ENETUNREACH), errors.Is(err, os.ErrPermission):
		return api.NoRoute
	}
	return api.NoAnswer
}

func machineID() string {
	id, _ := os.ReadFile("/etc/machine-id") // a host without one has no twin
	return strings.TrimSpace(string(id))
}
