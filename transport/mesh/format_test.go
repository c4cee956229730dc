//go:build linux

package mesh_test

import (
	"crypto/tls"
	"net/netip"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/mesh"
)

// otherProtocols are what agents of other formats offer. The first release names none for raft, and only gRPC's otherwise.
var otherProtocols = [][]string{nil, {"h2"}, {"sealer/999", "h2"}}

const remedy = "apply --upgrade-agents"

func TestACallerOfAnotherFormatIsRefusedAndNamed(t *testing.T) {
	c := newCluster(t)
	m1 := c.agent("m1")
	address, stream := serve(t, m1), listenRaft(t, m1)
	for _, offered := range otherProtocols {
		config := c.clientOfM1(c.config("m2"))
		config.NextProtos = offered
		conn := must(grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(credentials.NewTLS(config)), grpc.WithNoProxy()))
		_, err := call(t, conn, memberService, codes.FailedPrecondition)
		_ = conn.Close()
		if err == nil || !strings.Contains(err.Error(), remedy) || m1.OtherFormats()["m2"].IsZero() {
			t.Errorf("%v: got %v, and the refused are %v", offered, err, m1.OtherFormats())
		}

		given := echoOne(stream)
		raftConn := must(tls.Dial("tcp", netip.AddrPortFrom(m1.Self().IP, plan.RaftPort).String(), config))
		err = exchange(raftConn)
		_ = raftConn.Close()
		if <-given != 0 || err == nil {
			t.Errorf("%v: raft heard it", offered)
		}
	}
	_, _ = call(t, must(c.agent("m2").Conn("m1")), memberService, codes.OK)
	if len(m1.OtherFormats()) > 0 {
		t.Errorf("after its upgrade, the refused are %v", m1.OtherFormats())
	}
}

func TestAMasterOfAnotherFormatIsSentNothing(t *testing.T) {
	c := newCluster(t)
	m2, m1 := listenRaft(t, c.agent("m2")), c.config("m1")
	ip := c.memberList.Members[0].IP
	for _, offered := range otherProtocols {
		config := &tls.Config{Certificates: []tls.Certificate{must(tls.X509KeyPair([]byte(m1.Cert), []byte(m1.Key)))}, NextProtos: offered}
		listener := must(tls.Listen("tcp", netip.AddrPortFrom(ip, plan.RaftPort).String(), config))
		echoOne(listener)
		_, err := m2.Dial(mesh.RaftAddress("m1", ip), time.Minute)
		_ = listener.Close()
		if err == nil || !strings.Contains(err.Error(), remedy) {
			t.Errorf("%v: got %v", offered, err)
		}
	}
}
