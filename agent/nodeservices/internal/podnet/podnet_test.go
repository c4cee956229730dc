package podnet

import (
	"context"
	"encoding/json"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/sealer-seed/sealer/plan"
)

// TestMain doubles as the child process, which records what it was given.
func TestMain(m *testing.M) {
	if len(os.Args) != 2 || os.Args[1] != "child" {
		os.Exit(m.Run())
	}
	err := Child(context.Background(), os.Stdin, func(_ context.Context, c Config) error {
		if c.NodeName == "crash" {
			os.Exit(3)
		}
		if err := WriteJSON(c.CNIConfig, []any{c, os.Getenv("NODE_NAME") + os.Getenv("https_proxy") + os.Getenv("NOTIFY_SOCKET")}); err != nil {
			return err
		}
		select {}
	})
	if err != nil || os.WriteFile(os.Getenv("EXIT_NOTE"), nil, 0o600) != nil {
		os.Exit(1)
	}
}

func testConfig(t *testing.T) Config {
	return Config{
		NodeName: "node1", IP: netip.MustParseAddr("127.0.0.1"), PodCIDR: netip.MustParsePrefix("100.64.0.0/10"),
		Kubeconfig: "/kubeconfig", CNIConfig: filepath.Join(t.TempDir(), "net.d", "10-sealer.conflist"), StateDir: "/state",
	}
}

func TestConflist(t *testing.T) {
	c := testConfig(t)
	write := func() os.FileInfo {
		if err := c.WriteConflist(plan.RangesOf(netip.MustParsePrefix("100.64.3.0/24")), 1400); err != nil {
			t.Fatal(err)
		}
		info, err := os.Stat(c.CNIConfig)
		if err != nil {
			t.Fatal(err)
		}
		return info
	}
	if !os.SameFile(write(), write()) {
		t.Error("an unchanged conflist was written again")
	}
	var got, want any
	data, _ := os.ReadFile(c.CNIConfig)
	if err := json.Unmarshal(data, &got); err != nil {
		t.Fatal(err)
	}
	err := json.Unmarshal([]byte(`{"cniVersion": "1.0.0", "name": "sealer", "plugins": [
		{"type": "bridge", "bridge": "cni0", "isGateway": true, "isDefaultGateway": true, "hairpinMode": true,
		 "forceAddress": true, "ipMasq": false, "mtu": 1400,
		 "ipam": {"type": "host-local", "dataDir": "/state/ipam",
		          "ranges": [[{"subnet": "100.64.3.0/24"}]], "routes": [{"dst": "100.64.0.0/10"}]}},
		{"type": "portmap", "capabilities": {"portMappings": true}}]}`), &want)
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("conflist = %s (%v)", data, err)
	}
}

func TestPodMTU(t *testing.T) {
	for set, want := range map[int]int{0: 1450, 1300: 1300, 1450: 1450, 1451: 0} {
		if got, err := (Config{MTU: set}).PodMTU(1500); got != want || (err != nil) != (want == 0) {
			t.Errorf("mtu %d gave %d, %v; want %d", set, got, err, want)
		}
	}
	for link, fits := range map[int]bool{1329: false, 1330: true} {
		if _, err := (Config{PodCIDRv6: netip.MustParsePrefix("fd00::/56")}).PodMTU(link); (err == nil) != fits {
			t.Errorf("dual stack on a link of %d: %v", link, err)
		}
	}
}

func TestChildGetsItsSettingsAndStopsWhenItsInputCloses(t *testing.T) {
	c, note := testConfig(t), filepath.Join(t.TempDir(), "exited")
	t.Setenv("EXIT_NOTE", note)
	t.Setenv("https_proxy", "http://127.0.0.1:1")
	t.Setenv("NOTIFY_SOCKET", filepath.Join(t.TempDir(), "notify"))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	done := make(chan error, 1)
	go func() { done <- Spawn(ctx, []string{"child"}, c) }()
	var data []byte
	for ; data == nil; data, _ = os.ReadFile(c.CNIConfig) {
		select {
		case err := <-done:
			t.Fatal(err)
		case <-time.After(10 * time.Millisecond):
		}
	}
	if want, _ := json.MarshalIndent([]any{c, "node1"}, "", "  "); string(data) != fmt.Sprintln(string(want)) {
		t.Errorf("the child saw %s, want %s", data, want)
	}
	cancel()
	<-done
	if _, err := os.Stat(note); err != nil {
		t.Errorf("the child had to be killed: %v", err)
	}
}

func TestChildsExitIsAnError(t *testing.T) {
	c := testConfig(t)
	c.NodeName = "crash"
	if err := Spawn(t.Context(), []string{"child"}, c); err == nil || !strings.Contains(err.Error(), "exit status 3") {
		t.Errorf("error = %v", err)
	}
}
