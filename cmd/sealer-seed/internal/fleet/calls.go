package fleet

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"github.com/sealer-seed/sealer/packaging/release"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

// CallTimeout bounds a question to an agent.
const CallTimeout = 45 * time.Second

// AgentPath is that of the staged agent while there is one, and otherwise of the installed.
func (h *Host) AgentPath() string { return cmp.Or(h.Staged, plan.AgentBinary) }

// Call runs a call of the agent's that takes one request. Any data follows the request.
func Call[Request, Answer any](
	ctx context.Context,
	h *Host,
	call api.Call[Request, Answer],
	request Request,
	data ...io.Reader,
) (answer Answer, _ error) {
	output, err := h.Run(ctx, io.MultiReader(bytes.NewReader(call.Line(request)), io.MultiReader(data...)), h.AgentPath(), string(call))
	if err != nil {
		return answer, err
	}
	answer, err = api.Decode[Answer](output)
	return answer, h.Failed("read the answer to "+string(call), err)
}

// Stream is a call of the agent's that lasts until it is closed.
type Stream[Request, Answer any] struct {
	net.Conn
	call    api.Call[Request, Answer]
	answers *json.Decoder
}

// OpenStream starts a call, which also ends with ctx.
func OpenStream[Request, Answer any](ctx context.Context, h *Host, call api.Call[Request, Answer]) (*Stream[Request, Answer], error) {
	conn, err := h.Pipe(ctx, h.AgentPath(), string(call))
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() }) // the agent ends with its input
	return &Stream[Request, Answer]{conn, call, json.NewDecoder(conn)}, nil
}

// Ask sends a request, and waits for its answer.
func (s *Stream[Request, Answer]) Ask(request Request) (answer Answer, _ error) {
	_, err := s.Write(s.call.Line(request))
	if err == nil {
		err = s.answers.Decode(&answer)
	}
	return answer, err
}

// dialAgent fails with an agent of any other format, so no RPC reaches one.
func (h *Host) dialAgent(ctx context.Context, _ string) (net.Conn, error) {
	return h.Pipe(ctx, plan.AgentBinary, "pipe", fmt.Sprint("--format=", release.Format))
}

type boundedConn struct{ *grpc.ClientConn }

func (c boundedConn) Invoke(ctx context.Context, method string, request, response any, options ...grpc.CallOption) error {
	ctx, cancel := context.WithTimeout(ctx, CallTimeout)
	defer cancel()
	return c.ClientConn.Invoke(ctx, method, request, response, options...)
}

// Failed words the error of a call to this host's agent, without gRPC's framing. It leaves nil as it is.
func (h *Host) Failed(action string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %s: %w", h.Name, action, callError{err})
}

type callError struct{ error }

func (e callError) Error() string { return status.Convert(e.error).Message() }

func (e callError) Unwrap() error { return e.error }

// Describe asks the running agent about its host.
func (h *Host) Describe(ctx context.Context) (*api.DescribeResponse, error) {
	description, err := h.Agent.Describe(ctx, &api.DescribeRequest{})
	return description, h.Failed("reach the agent", err)
}

// DescribeMember fails on a host that is not part of this Clusterfile's cluster.
func (h *Host) DescribeMember(ctx context.Context) (*api.DescribeResponse, error) {
	description, err := h.Describe(ctx)
	if name := h.fleet.File.Name; err == nil && description.GetClusterName() != name {
		err = fmt.Errorf("%s is not a member of the cluster %s", h.Name, name)
	}
	return description, err
}

// Report gives the agent's report of its host, which is empty if the agent does not answer.
func (h *Host) Report(ctx context.Context) plan.Report {
	description, _ := h.Describe(ctx)
	report, _ := api.Decode[plan.Report](description.GetReportJson())
	return report
}
