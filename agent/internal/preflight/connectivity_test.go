package preflight

import (
	"encoding/json"
	"io"
	"net"
	"net/netip"
	"slices"
	"testing"

	"github.com/sealer-seed/sealer/transport/api"
)

// freeEndpoint is on loopback, at a port that the kernel has just offered.
func freeEndpoint(t *testing.T, protocol string) api.Endpoint {
	t.Helper()
	e := api.Endpoint{IP: netip.MustParseAddr("127.0.0.1"), Port: api.Port{Protocol: protocol}, Token: "ours"}
	socket, err := listen(e)
	if err != nil {
		t.Fatal(err)
	}
	defer socket.Close()
	if listener, ok := socket.(net.Listener); ok {
		e.Port.Number = listener.Addr().(*net.TCPAddr).AddrPort().Port()
	} else {
		e.Port.Number = socket.(net.PacketConn).LocalAddr().(*net.UDPAddr).AddrPort().Port()
	}
	return e
}

func TestConnectivityCheck(t *testing.T) {
	tcp, udp := freeEndpoint(t, "tcp"), freeEndpoint(t, "udp")
	spared := tcp
	spared.Port.Number = 1
	in, requests := io.Pipe()
	replies, out := io.Pipe()
	ended := make(chan error, 1)
	go func() {
		ended <- CheckConnectivity(t.Context(), in, out, func(p api.Port) bool { return p == spared.Port })
	}()
	decoder := json.NewDecoder(replies)
	ask := func(request api.ConnectivityCheckRequest) (reply api.ConnectivityCheckReply) {
		t.Helper()
		if _, err := requests.Write(api.Encode(request)); err != nil {
			t.Fatal(err)
		}
		if err := decoder.Decode(&reply); err != nil || reply.Time.IsZero() {
			t.Fatalf("%+v, %v", reply, err)
		}
		return reply
	}

	// The second tcp is in use, by the first.
	if got := ask(
		api.ConnectivityCheckRequest{Listen: []api.Endpoint{tcp, tcp, spared, udp}},
	).Listening; !slices.Equal(
		got,
		[]api.Endpoint{tcp, udp},
	) {
		t.Fatalf("listening on %v", got)
	}
	service, impostor := tcp, tcp
	service.Token, impostor.Token = "", "theirs"
	got := ask(api.ConnectivityCheckRequest{Reach: []api.Endpoint{tcp, udp, service, impostor}}).Outcomes
	if want := []api.Outcome{api.Reached, api.Reached, api.Reached, api.OtherAnswerer}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}

	_ = requests.Close()
	if err := <-ended; err != nil {
		t.Fatal(err)
	}
	got = []api.Outcome{outcomeOf(reach(t.Context(), tcp)), outcomeOf(reach(t.Context(), udp))}
	if !slices.Equal(got, []api.Outcome{api.Refused, api.Refused}) {
		t.Errorf("after the end: %q", got)
	}
}
