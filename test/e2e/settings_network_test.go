//go:build e2e && chaos

package e2e

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"k8s.io/client-go/rest"

	"github.com/sealer-seed/sealer/test/lab"
	"github.com/sealer-seed/sealer/test/lab/mirror"
)

func (s editor) changesNetwork(t *testing.T) {
	master := s.masters[0]
	holdRegistryIP(t)
	startNameServer(t, registryIP+":5353")
	s.change(t, "hostAliases: [{ip: 192.0.2.9, hostnames: [harbor.example.com]}]", "dns: {upstreams: ['"+registryIP+":5353']}")
	startWeb(t, master, "asker", s.workers[0].Name)
	wantOutput(t, s.workers[0], "getent hosts harbor.example.com | cut -d' ' -f1", "192.0.2.9")
	for host, address := range map[string]string{"harbor.example.com.": "192.0.2.9", "outside.example.com.": outside} {
		holds(t, master, "kubectl exec asker -- /bin/busybox nslookup -type=a "+host+" | grep -F "+address)
	}
	sh(t, master, "kubectl delete pod asker")

	s.edit(t, "network: {mtu: 1300, proxyMode: nftables}", "dns: {domain: corp.test, nodeLocal: {ipAddress: 169.254.20.10}}")
	s.expect(t, 0, []string{"plan"}, "drain, and restart the pods that are left", "install dns.nodeLocal", "update kube-proxy")
	s.seed(t, apply...)
	startWeb(t, master, "ping", master.Name)
	startWeb(t, master, "pong", s.workers[0].Name)
	holds(t, master, `test "$(kubectl exec ping -- /bin/busybox timeout 8 /bin/busybox wget -qO- http://pong.default.svc.corp.test)" = pong`)
	wantOutput(t, master, `kubectl exec ping -- /bin/busybox sh -c 'cat /sys/class/net/eth0/mtu; grep nameserver /etc/resolv.conf'
nft list tables | grep -c 'ip kube-proxy'; iptables-save | grep -c KUBE-SVC || true`, "1300\nnameserver 169.254.20.10\n1\n0")
	sh(t, master, "kubectl delete pod ping pong")
}

// pushBusybox copies the lab's container image to a registry's repository team/busybox.
func pushBusybox(t *testing.T, registry, caFile string) {
	upstream, err := mirror.Start(t.Context(), kubernetes)
	check(t, err)
	defer upstream.Close()
	from, err := name.ParseReference(upstream.Registry() + "/library/busybox:lab")
	check(t, err)
	to, err := name.ParseReference(registry + "/team/busybox:1")
	check(t, err)
	img, err := remote.Image(from)
	check(t, err)
	transport, err := rest.TransportFor(&rest.Config{TLSClientConfig: rest.TLSClientConfig{CAFile: caFile}})
	check(t, err)
	check(t, remote.Write(to, img, remote.WithTransport(transport), remote.WithAuth(&authn.Basic{Username: lab.User, Password: lab.Password})))
}

// startProxy sends every request to one registry, whatever host it names.
func startProxy(t *testing.T, registry string) string {
	listener, err := net.Listen("tcp", registryIP+":0")
	check(t, err)
	server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(&url.URL{Scheme: "http", Host: registry}) },
	}}
	go func() { _ = server.Serve(listener) }() // it ends with the test
	t.Cleanup(func() { check(t, server.Close()) })
	return "http://" + listener.Addr().String()
}

func (s editor) pullsFromRegistries(t *testing.T) {
	private, behind := startRegistry(t, s.dir, 5002, true), startRegistry(t, t.TempDir(), 5003, false)
	pushBusybox(t, private, s.dir+"/ca.crt")
	pushBusybox(t, behind, "")
	login := "username: " + lab.User + ", password: {fromEnv: LAB_PASSWORD}"
	s.wantRestarts(t, map[string]int{"containerd": len(s.hosts())}, func() {
		s.change(
			t,
			"proxy: {httpProxy: '"+startProxy(t, behind)+"', noProxy: ["+registryIP+"]}",
			fmt.Sprintf(
				"registries: [{host: '%s', caFile: ca.crt, mirrorFor: [mirrored.test], %s}, {host: 'http://behind.test', %[2]s}]",
				private,
				login,
			),
		)
	})
	for i, registry := range []string{private, "mirrored.test", "behind.test"} {
		sh(t, s.masters[0], `kubectl run "$1" --image "$2/team/busybox:1" --image-pull-policy Always --restart Never -- /bin/busybox true
kubectl wait --for jsonpath='{.status.phase}'=Succeeded --timeout 2m "pod/$1" || { kubectl describe pod "$1" | tail; false; }`, fmt.Sprint("pulled-", i), registry)
	}
	if printed := s.seed(t, "get").stdout + s.printed.String(); strings.Contains(printed, lab.Password) {
		t.Error("the seed printed the registry's password")
	}
}
