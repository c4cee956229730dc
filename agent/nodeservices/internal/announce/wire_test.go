package announce

import (
	"encoding/hex"
	"net"
	"net/netip"
	"slices"
	"testing"

	"golang.org/x/net/bpf"

	"github.com/sealer-seed/sealer/plan"
)

// Hosts of two releases must understand each other during an upgrade.
func TestAHeartbeatKeepsItsBytes(t *testing.T) {
	const want = "534c5201" + "0000000000000001" + "0000000000000002" + "01" + "00000000000000000000ffffc000020a" + "02ff0f" + "00000007"
	said := statement{Address: floater.As16(), Role: Holding, Priority: Fit, Patience: 15, Term: 7}
	payload := encodeHeartbeats(sender{1, 2}, []statement{said})[0].payload
	if got := hex.EncodeToString(payload); got != want {
		t.Errorf("got %s", got)
	}
	for length := range len(payload) {
		if _, statements := decodeHeartbeat(payload[:length]); len(statements) > 0 {
			t.Errorf("%d bytes give %v", length, statements)
		}
	}
	var heard []statement
	for _, f := range encodeHeartbeats(sender{1, 2}, slices.Repeat([]statement{said}, 300)) {
		// Ethernet pads.
		from, statements := decodeHeartbeat(append(f.payload, 0, 0, 0))
		if heard = append(heard, statements...); from != (sender{1, 2}) || len(f.payload) > 1280 {
			t.Errorf("a frame of %d bytes from %v", len(f.payload), from)
		}
	}
	if len(heard) != 300 || heard[299] != said {
		t.Errorf("heard %d statements", len(heard))
	}
}

func TestOnlyAQuestionIsAnsweredAndNoFrameIsTooShort(t *testing.T) {
	own := net.HardwareAddr{2, 0, 0, 0, 0, 1}
	for _, address := range []netip.Addr{floater, netip.MustParseAddr("2001:db8::10")} {
		p := protocolOf(address)
		probe := p.probe(own, address)[0].payload
		question := p.parse(probe, own)
		if question.wanted != address || !question.from.IsUnspecified() {
			t.Errorf("a probe reads as %+v", question)
		}
		for _, f := range slices.Concat(p.announce(own, address), p.answer(own, question)) {
			if m := p.parse(f.payload, own); m.from != address || m.wanted.IsValid() || !slices.Equal(m.sender, own) {
				t.Errorf("an announcement or an answer reads as %+v", m)
			}
		}
		for length := range len(probe) {
			if m := p.parse(probe[:length], own); m.wanted.IsValid() {
				t.Errorf("%d bytes read as %+v", length, m)
			}
		}
	}
}

func TestTheFilterPassesOnlyNeighbourDiscovery(t *testing.T) {
	filter, err := bpf.NewVM(onlyNDP)
	if _, assembly := bpf.Assemble(onlyNDP); err != nil || assembly != nil {
		t.Fatal(err, assembly)
	}
	for kind, want := range map[[2]byte]bool{{58, 135}: true, {58, 136}: true, {58, 128}: false, {6, 135}: false} {
		packet := make([]byte, 64)
		packet[nextHeaderOffset], packet[40] = kind[0], kind[1]
		if kept, _ := filter.Run(packet); (kept > 0) != want {
			t.Errorf("of %v, %d bytes pass", kind, kept)
		}
	}
}

func TestARangeIsOnLinkOnlyWithinASubnet(t *testing.T) {
	networks := Networks{{Prefix: netip.MustParsePrefix("192.0.2.1/24")}, {Prefix: netip.MustParsePrefix("198.51.100.7/32")}}
	for text, want := range map[string]bool{
		"192.0.2.1-192.0.2.254": true, "192.0.2.0/28": false, "192.0.2.240/28": false, "192.0.2.9-192.0.3.9": false,
		"198.51.100.7": false, "2001:db8::1": false,
	} {
		r, err := plan.ParseAddressRange(text)
		if got := len(networks.OnLink(plan.AddressRanges{r})) == 1; err != nil || got != want {
			t.Errorf("%s: %t, %v", text, got, err)
		}
	}
}

// A panic here would also end the host's API proxy.
func TestADamagedFrameIsAnsweredOnlyForTheAddressThatItNames(t *testing.T) {
	own, ipv6Address := net.HardwareAddr{2, 0, 0, 0, 0, 1}, netip.MustParseAddr("2001:db8::10")
	for _, address := range []netip.Addr{floater, ipv6Address} {
		p := protocolOf(address)
		for _, f := range slices.Concat(p.probe(own, address), p.announce(own, address)) {
			for i := range len(f.payload) * 256 {
				damaged := append(slices.Clone(f.payload), make([]byte, 32)...)
				damaged[i/256] = byte(i)
				m := p.parse(damaged, own)
				if !m.wanted.IsValid() {
					continue
				}
				for _, answer := range p.answer(own, m) {
					if got := p.parse(answer.payload, own).from; got != m.wanted {
						t.Fatalf("%x asks for %s, and is told of %s", damaged, m.wanted, got)
					}
				}
			}
		}
	}
}
