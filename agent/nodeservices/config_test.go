package nodeservices

import (
	"encoding/json"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/google/renameio/v2"

	"github.com/sealer-seed/sealer/agent/nodeservices/internal/podnet"
)

func testConfig(proxy, mirror netip.AddrPort, backends []netip.AddrPort) Config {
	return Config{
		APIProxy: &APIProxy{Listen: proxy, Backends: backends},
		Mirror:   &Mirror{Listen: mirror, Store: "/no/store", Image: "sha256:1"},
		PodNetwork: &PodNetwork{
			NodeName: "node1", IP: proxy.Addr(), PodCIDR: netip.MustParsePrefix("100.64.0.0/10"),
			Kubeconfig: "/no/kubeconfig", CNIConfig: "/no/conflist", StateDir: "/no/state",
		},
	}
}

func save(t *testing.T, path string, c Config) {
	t.Helper()
	data, err := c.Encode()
	check(t, err)
	check(t, renameio.WriteFile(path, data, 0o600))
}

func TestLoad(t *testing.T) {
	path := filepath.Join(t.TempDir(), "node.json")
	if c, err := Load(path); err != nil || c != (Config{}) {
		t.Errorf("a missing file gave %+v, %v", c, err)
	}
	address := netip.MustParseAddrPort("127.0.0.1:1")
	want := testConfig(address, address, []netip.AddrPort{address})
	save(t, path, want)
	want.Version = 1
	if got, err := Load(path); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("loaded %+v, %v", got, err)
	}
	for text, want := range map[string]string{
		`{"version": 2, "mirror": []}`: "upgrade sealer-agent",
		`{}`:                           "no format version",
		`{"version": 1, "mirror": {}}`: "mirror:",
		`{"version": 1, "apiProxy": {"listen": "127.0.0.1:1", "caCert": "x"}}`: "caCert",
		`{"version": 1, "metadataGuard": {"host": "192.0.2.1"}}`:               "metadataGuard:",
		`{"version": 1, "podNetwork": {}}`:                                     "podNetwork:",
	} {
		check(t, os.WriteFile(path, []byte(text), 0o600))
		if _, err := Load(path); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), path) {
			t.Errorf("%s: error = %v, want %q", text, err, want)
		}
	}
}

func TestThePodNetworkIsToldOfTheMetadataGuard(t *testing.T) {
	address := netip.MustParseAddrPort("127.0.0.1:1")
	c := testConfig(address, address, nil)
	c.MetadataGuard = MetadataGuard{Service: netip.MustParseAddr("198.51.100.200"), Host: address.Addr()}
	sent, err := json.Marshal(c.podNetwork())
	check(t, err)
	var child podnet.Config
	check(t, json.Unmarshal(sent, &child))
	if child.MetadataGuard != c.MetadataGuard {
		t.Errorf("it gets %s, and would drop the guard's chain with its table", sent)
	}
}
