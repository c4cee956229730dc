package podnet

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/containernetworking/cni/libcni"

	"github.com/sealer-seed/sealer/plan"
)

// These stand in for the plugins and for iptables. A chain is a file, and portmap's rules are worded as in its portmap_iptables.go.
var programs = map[string]string{
	"bridge": `echo '{"cniVersion":"1.0.0","interfaces":[{"name":"cni0"},{"name":"eth0","sandbox":"'$CNI_NETNS'"}],"ips":[{"interface":1,"address":"100.64.3.7/24"}]}'`,
	"portmap": `cat >"$DIR/input"; echo "$CNI_COMMAND $CNI_CONTAINERID $CNI_NETNS $CNI_IFNAME" >>"$DIR/calls"
[ "$CNI_COMMAND" = ADD ] || exit 0
mkdir -p "$DIR/nat"; cd "$DIR/nat"
for chain in PREROUTING OUTPUT; do echo "-A $chain -m addrtype --dst-type LOCAL -j CNI-HOSTPORT-DNAT" >$chain; done
echo '-A POSTROUTING -m comment --comment "CNI portfwd requiring masquerade" -j CNI-HOSTPORT-MASQ' >POSTROUTING
echo '-A CNI-HOSTPORT-DNAT -p tcp -m comment --comment "dnat name: \"sealer\" id: \"'$CNI_CONTAINERID'\"" -j CNI-DN-1' >>CNI-HOSTPORT-DNAT
echo '{"cniVersion":"1.0.0","interfaces":[{"name":"cni0"},{"name":"eth0","sandbox":"'$CNI_NETNS'"}],"ips":[{"interface":1,"address":"100.64.3.7/24"}]}'`,
	"iptables":  `cat "$DIR/nat/$5"`,
	"ip6tables": `cat "$DIR/nat6/$5"`,
}

func TestHostPortsComeBackAfterAFlush(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir, c := t.TempDir(), testConfig(t)
	t.Setenv("DIR", dir)
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	for name, script := range programs {
		must(os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script+"\n"), 0o700))
	}
	must(c.WriteConflist(plan.RangesOf(netip.MustParsePrefix("100.64.3.0/24")), 1400))
	network, err := libcni.NetworkConfFromFile(c.CNIConfig)
	must(err)
	containerd := libcni.NewCNIConfigWithCacheDir([]string{dir}, dir, nil)
	attach := func(id string, ports ...any) *libcni.RuntimeConf {
		pod := &libcni.RuntimeConf{
			ContainerID:    id,
			NetNS:          "/run/netns/" + id,
			IfName:         "eth0",
			CapabilityArgs: map[string]any{"portMappings": ports},
		}
		_, err := containerd.AddNetworkList(t.Context(), network, pod)
		must(err)
		return pod
	}
	lastInput := func() (input any) {
		text, err := os.ReadFile(filepath.Join(dir, "input"))
		must(err)
		must(json.Unmarshal(text, &input))
		return input
	}
	port := map[string]any{"HostPort": 8080, "ContainerPort": 80, "Protocol": "tcp"}
	attach("portless")
	attach("stopped", port)
	web := attach("web", port)
	original := lastInput()

	ports := HostPorts{CacheDir: dir, Log: slog.New(slog.DiscardHandler), Runtime: func(context.Context) ([]string, []string, error) {
		return []string{"portless", "web"}, []string{dir}, nil
	}}
	wantCalls := func(when, want string) {
		t.Helper()
		must(os.WriteFile(filepath.Join(dir, "calls"), nil, 0o600))
		must(ports.Repair(t.Context()))
		if got, _ := os.ReadFile(filepath.Join(dir, "calls")); strings.TrimSpace(string(got)) != want {
			t.Errorf("%s, portmap got %q, want %q", when, got, want)
		}
	}
	wantCalls("with the rules in place", "")
	must(os.RemoveAll(filepath.Join(dir, "nat")))
	wantCalls("after a flush", "ADD web /run/netns/web eth0")
	if again := lastInput(); !reflect.DeepEqual(again, original) {
		t.Errorf("portmap's input is %v, and was %v", again, original)
	}
	wantCalls("after the repair", "")
	ports.DualStack = true
	wantCalls("with only the IPv6 rules gone", "ADD web /run/netns/web eth0")
	must(os.CopyFS(filepath.Join(dir, "nat6"), os.DirFS(filepath.Join(dir, "nat"))))
	wantCalls("with the rules of both families", "")
	must(os.WriteFile(filepath.Join(dir, "nat", "PREROUTING"), nil, 0o600))
	wantCalls("with only a jump gone", "ADD web /run/netns/web eth0")
	must(containerd.DelNetworkList(t.Context(), network, web))
	wantCalls("after the pod has ended during a repair", "DEL web /run/netns/web eth0")
	wantCalls("in the end", "")
}
