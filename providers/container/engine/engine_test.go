package engine

import (
	"crypto/sha256"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestConnectPicksTheEngineAsDockerDoes(t *testing.T) {
	dir := t.TempDir()
	write := func(path, text string) {
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write(filepath.Join(dir, "config.json"), `{"currentContext": "desktop"}`)
	for name, host := range map[string]string{"desktop": "unix:///desktop.sock", "other": "unix:///other.sock", "far": "ssh://far.invalid"} {
		write(filepath.Join(dir, "contexts", "meta", fmt.Sprintf("%x", sha256.Sum256([]byte(name))), "meta.json"),
			fmt.Sprintf(`{"Name": %q, "Endpoints": {"docker": {"Host": %q}}}`, name, host))
	}
	t.Setenv("DOCKER_CONFIG", dir)
	t.Setenv("DOCKER_CERT_PATH", "")
	for _, c := range []struct{ host, context, want, wantErr string }{
		{want: "unix:///desktop.sock"},
		{context: "other", want: "unix:///other.sock"},
		{host: "unix:///env.sock", context: "other", want: "unix:///env.sock"},
		{context: "gone", wantErr: `context "gone"`},
		{context: "far", wantErr: "ssh -L"},
	} {
		t.Setenv("DOCKER_HOST", c.host)
		t.Setenv("DOCKER_CONTEXT", c.context)
		switch e, err := Connect(); {
		case err != nil && (c.wantErr == "" || !strings.Contains(err.Error(), c.wantErr)):
			t.Errorf("%+v: %v", c, err)
		case err == nil && e.api.DaemonHost() != c.want:
			t.Errorf("%+v: got %s", c, e.api.DaemonHost())
		}
	}
}

func TestAStoppedEngineIsNamedWithTheRemedy(t *testing.T) {
	host := "unix://" + filepath.Join(t.TempDir(), "s")
	t.Setenv("DOCKER_HOST", host)
	e, err := Connect()
	if err != nil {
		t.Fatal(err)
	}
	if _, err := e.Hosts(t.Context(), "c"); err == nil || !strings.Contains(err.Error(), host+" (start it") {
		t.Errorf("got %v", err)
	}
}

func TestFreeSubnetsAvoidWhatIsTaken(t *testing.T) {
	taken := []netip.Prefix{
		netip.MustParsePrefix("10.0.0.0/8"),
		netip.MustParsePrefix("172.16.0.0/12"),
		netip.MustParsePrefix("192.168.255.7/24"),
		{},
	}
	free := slices.Collect(freeSubnets(taken))
	if len(free) != 127 || free[0].String() != "192.168.254.0/24" {
		t.Errorf("got %v", free)
	}
}

func TestFreeAddressesFillGapsAndStopAtBroadcast(t *testing.T) {
	subnet, hosts := netip.MustParsePrefix("192.0.2.0/29"), []Host{{IP: netip.MustParseAddr("192.0.2.3")}}
	if got, err := FreeAddresses(subnet, hosts, 4); err != nil || fmt.Sprint(got) != "[192.0.2.2 192.0.2.4 192.0.2.5 192.0.2.6]" {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := FreeAddresses(subnet, hosts, 5); err == nil || !strings.Contains(err.Error(), "room for 5 hosts, not 6") {
		t.Errorf("got %v", err)
	}
}

func TestANewerLabelFormatIsRefused(t *testing.T) {
	if err := checkFormat("c", groupLabels("g")); err != nil {
		t.Error(err)
	}
	if err := checkFormat("c", map[string]string{formatLabel: "2"}); err == nil {
		t.Error("format 2 was accepted")
	}
}
