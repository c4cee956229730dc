//go:build linux

package mesh_test

import (
	"context"
	"net"
	"net/netip"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/plan"
	_ "github.com/sealer-seed/sealer/transport/api" // registers its services' names
	"github.com/sealer-seed/sealer/transport/mesh"
	_ "github.com/sealer-seed/sealer/transport/swarm" // likewise
)

const (
	memberService = "sealer.v1.Member"
	masterService = "sealer.v1.Master"
	swarmService  = "sealer.swarm.v1.Swarm"
)

// services names every service of the product's .proto files, so a new one is tested unasked.
func services() (names []string) {
	protoregistry.GlobalFiles.RangeFiles(func(file protoreflect.FileDescriptor) bool {
		for i := range file.Services().Len() {
			if name := string(file.Services().Get(i).FullName()); strings.HasPrefix(name, "sealer.") {
				names = append(names, name)
			}
		}
		return true
	})
	return names
}

// serve gives each service the methods Unary, which answers with the caller's ID, and Stream.
func serve(t *testing.T, m *mesh.Mesh) (address string) {
	server := m.NewServer()
	for _, name := range services() {
		unary := func(_ any, ctx context.Context, decode func(any) error, intercept grpc.UnaryServerInterceptor) (any, error) {
			request, info := &wrapperspb.StringValue{}, &grpc.UnaryServerInfo{FullMethod: "/" + name + "/Unary"}
			if err := decode(request); err != nil {
				return nil, err
			}
			return intercept(ctx, request, info, func(ctx context.Context, _ any) (any, error) {
				caller, _ := mesh.Caller(ctx)
				return wrapperspb.String(caller.ID), nil
			})
		}
		stream := func(_ any, s grpc.ServerStream) error { return s.SendMsg(wrapperspb.String("piece")) }
		server.RegisterService(&grpc.ServiceDesc{
			ServiceName: name,
			Methods:     []grpc.MethodDesc{{MethodName: "Unary", Handler: unary}},
			Streams:     []grpc.StreamDesc{{StreamName: "Stream", Handler: stream, ServerStreams: true}},
		}, nil)
	}
	listener := must(net.Listen("tcp", netip.AddrPortFrom(m.Self().IP, plan.AgentPort).String()))
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() {
		server.Stop()
		_ = listener.Close() // in case Serve has not begun
	})
	return listener.Addr().String()
}

// call wants the same outcome from a unary and a streaming call, and returns the unary one's.
func call(t *testing.T, conn *grpc.ClientConn, service string, want codes.Code) (caller string, err error) {
	t.Helper()
	var reply, piece wrapperspb.StringValue
	stream, err := conn.NewStream(t.Context(), &grpc.StreamDesc{ServerStreams: true}, "/"+service+"/Stream")
	if err == nil {
		err = stream.RecvMsg(&piece)
	}
	if status.Code(err) != want {
		t.Errorf("streaming %s: got %v, want %s", service, err, want)
	}
	if err = conn.Invoke(t.Context(), "/"+service+"/Unary", &reply, &reply); status.Code(err) != want {
		t.Errorf("unary %s: got %v, want %s", service, err, want)
	}
	return reply.GetValue(), err
}

func TestMastersCallAllServicesAndWorkersTwo(t *testing.T) {
	c := newCluster(t)
	serve(t, c.agent("m1"))
	master, worker := must(c.agent("m2").Conn("m1")), must(c.agent("w1").Conn("m1"))
	var open int
	for _, service := range services() {
		if caller, _ := call(t, master, service, codes.OK); caller != "m2" {
			t.Errorf("%s took m2 for %q", service, caller)
		}
		if service != memberService && service != swarmService {
			_, _ = call(t, worker, service, codes.PermissionDenied)
			continue
		}
		open++
		if caller, _ := call(t, worker, service, codes.OK); caller != "w1" {
			t.Errorf("%s took w1 for %q", service, caller)
		}
	}
	if open != 2 {
		t.Errorf("the services open to workers are not both among %v", services())
	}
}

func TestOnlyAMastersRequestMayBeAsLargeAsASpec(t *testing.T) {
	c := newCluster(t)
	serve(t, c.agent("m1"))
	large := wrapperspb.String(strings.Repeat("x", 5<<20))
	for caller, want := range map[string]codes.Code{"m2": codes.OK, "w1": codes.ResourceExhausted} {
		err := must(c.agent(caller).Conn("m1")).Invoke(t.Context(), "/"+memberService+"/Unary", large, &wrapperspb.StringValue{})
		if status.Code(err) != want {
			t.Errorf("%s: got %v, want %s", caller, err, want)
		}
	}
}

func TestTheGRPCPortWantsACertificateOfTheMemberList(t *testing.T) {
	c := newCluster(t)
	address := serve(t, c.agent("m1"))
	showing := func(holder mesh.Config) credentials.TransportCredentials {
		return credentials.NewTLS(c.clientOfM1(holder))
	}
	for name, client := range map[string]struct {
		credentials credentials.TransportCredentials
		want        codes.Code
	}{
		"this cluster's m2":      {showing(c.config("m2")), codes.OK},
		"no TLS":                 {insecure.NewCredentials(), codes.Unavailable},
		"no certificate":         {showing(mesh.Config{}), codes.Unavailable},
		"another cluster's m2":   {showing(newCluster(t).config("m2")), codes.Unavailable},
		"not on the member list": {showing(c.config("m9")), codes.PermissionDenied},
	} {
		t.Run(name, func(t *testing.T) {
			conn := must(grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(client.credentials), grpc.WithNoProxy()))
			defer conn.Close()
			_, _ = call(t, conn, memberService, client.want)
		})
	}
}

func TestANewMemberListAppliesToOpenConnections(t *testing.T) {
	c := newCluster(t)
	m1 := c.agent("m1")
	serve(t, m1)
	conn := must(c.agent("w1").Conn("m1"))
	_, _ = call(t, conn, masterService, codes.PermissionDenied)

	c.memberList = c.next("w1", func(m *pki.Member) { m.Role = plan.Master })
	m1.SetMemberList(c.memberList)
	_, _ = call(t, conn, masterService, codes.OK)

	m1.SetMemberList(c.without("w1"))
	for _, service := range services() {
		_, _ = call(t, conn, service, codes.PermissionDenied)
	}
}

func TestConnRefusesAnotherAgentAtTheAddress(t *testing.T) {
	c := newCluster(t)
	for name, usurper := range c.usurpers() {
		t.Run(name, func(t *testing.T) {
			serve(t, usurper)
			_, err := call(t, must(c.agent("m2").Conn("m1")), memberService, codes.Unavailable)
			if err == nil || !strings.Contains(err.Error(), "failed to verify certificate") {
				t.Errorf("got %v, want the certificate refused", err)
			}
		})
	}
}
