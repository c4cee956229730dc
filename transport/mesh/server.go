package mesh

import (
	"context"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

// openToWorkers lists the services that any member may call. All others are for masters.
var openToWorkers = map[string]bool{"sealer.v1.Member": true, "sealer.swarm.v1.Swarm": true}

// maxWorkerRequestBytes is gRPC's default. Only masters pass a spec on.
const maxWorkerRequestBytes = 4 << 20

type callerKey struct{}

// Caller is the agent that made a call. It is absent for the operator's calls.
func Caller(ctx context.Context) (pki.Member, bool) {
	member, ok := ctx.Value(callerKey{}).(pki.Member)
	return member, ok
}

// NewServer returns a gRPC server that admits only agents on the member list, and of this format.
func (m *Mesh) NewServer() *grpc.Server {
	return grpc.NewServer(
		grpc.Creds(credentials.NewTLS(m.serverTLS())),
		grpc.MaxRecvMsgSize(api.MaxMessageBytes),
		grpc.ConnectionTimeout(handshakeTimeout),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: pingInterval / 2, PermitWithoutStream: true}),
		grpc.UnaryInterceptor(func(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
			caller, err := m.authorize(ctx, info.FullMethod)
			if err != nil {
				return nil, err
			}
			message, _ := request.(proto.Message)
			if caller.Role != plan.Master && proto.Size(message) > maxWorkerRequestBytes {
				return nil, status.Errorf(codes.ResourceExhausted, "a worker's request may take %d bytes", maxWorkerRequestBytes)
			}
			return handle(context.WithValue(ctx, callerKey{}, caller), request)
		}),
		grpc.StreamInterceptor(func(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
			if _, err := m.authorize(stream.Context(), info.FullMethod); err != nil {
				return err
			}
			return handle(server, stream)
		}),
	)
}

func (m *Mesh) authorize(ctx context.Context, method string) (pki.Member, error) {
	var info credentials.TLSInfo
	if p, ok := peer.FromContext(ctx); ok {
		info, _ = p.AuthInfo.(credentials.TLSInfo)
	}
	caller, ok := m.member(info.State)
	if !ok {
		return caller, status.Error(codes.PermissionDenied, "the caller is not on the member list")
	}
	if err := m.admitFormat(caller.ID, info.State); err != nil {
		return caller, status.Error(codes.FailedPrecondition, err.Error())
	}
	service, _, _ := strings.Cut(strings.TrimPrefix(method, "/"), "/")
	if caller.Role != plan.Master && !openToWorkers[service] {
		return caller, status.Errorf(codes.PermissionDenied, "%s is for masters only", service)
	}
	return caller, nil
}
