package api

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/netip"

	"github.com/sealer-seed/sealer/internal/history"
)

// Call is a hidden command of the agent, which a seed of the same format runs over SSH. It needs no running daemon.
// The request is a line of JSON on standard input, so no secret is among the arguments. The answer is one on standard output.
type Call[Request, Answer any] string

// None is the request or the answer of a call that has none.
type None struct{}

// These calls take one request.
const (
	// CallPreflight changes nothing on the host.
	CallPreflight Call[PreflightRequest, PreflightResult] = "preflight"
	// CallInstall places and starts the agent that runs it, and opens the host's firewall.
	CallInstall      Call[InstallRequest, None]  = "install"
	CallCertificates Call[None, []Certificate]   = "certs"
	CallHistory      Call[None, []history.Entry] = "history"
	// CallStageRestore has a master try a snapshot, whose bytes follow the request.
	CallStageRestore Call[Snapshot, None] = "stage-restore"
)

// These calls take one request too. They are the parts of `sealer-seed recover`, on masters.
const (
	CallInspect    Call[None, RecoveryStatus] = "inspect"
	CallTryRecover Call[None, None]           = "try-recover"
	CallStandDown  Call[None, None]           = "stand-down"
	CallRebuildLog Call[None, None]           = "rebuild-log"
	// CallRecover takes the IDs of the masters that have stood down.
	CallRecover Call[[]string, None] = "recover"
)

// These calls last until their input ends.
const (
	// CallOffer answers with the address at which other hosts can copy the staged agent.
	CallOffer Call[PreflightRequest, netip.AddrPort] = "offer"
	// CallCheckConnectivity answers any number of requests.
	CallCheckConnectivity Call[ConnectivityCheckRequest, ConnectivityCheckReply] = "check-connectivity"
)

// Snapshot describes a snapshot of etcd.
type Snapshot struct {
	// SHA256 is in hex.
	SHA256 string `json:"sha256"`
	Size   int64  `json:"size"`
}

// Line is what the seed sends for a request.
func (Call[Request, Answer]) Line(request Request) []byte { return append(Encode(request), '\n') }

// Serve is the agent's side of one request. It leaves the rest of in unread. A request that
// was cut short is an error, since the zero request may mean something else.
func (Call[Request, Answer]) Serve(
	ctx context.Context,
	in *bufio.Reader,
	out io.Writer,
	handle func(context.Context, Request) (Answer, error),
) error {
	line, err := in.ReadBytes('\n')
	var request Request
	if err == nil {
		request, err = Decode[Request](line)
	}
	if err != nil {
		return fmt.Errorf("read the request: %w", err)
	}
	answer, err := handle(ctx, request)
	if err == nil {
		// Its newline lets a seed read the answer while the call goes on.
		err = json.NewEncoder(out).Encode(answer)
	}
	return err
}
