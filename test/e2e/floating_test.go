//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/sealer-seed/sealer/test/lab"
)

// floatingSite has a VIP, and two addresses for Services.
type floatingSite struct {
	*site
	vip, clusterIP, localIP netip.Addr
	// others are further fields of the Clusterfile.
	others []string
	// api makes a new connection for each request.
	api *http.Client
}

const balancedServices = `
apiVersion: v1
kind: Service
metadata: {name: local}
spec: {type: LoadBalancer, loadBalancerIP: %s, externalTrafficPolicy: Local, selector: {behind: local}, ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: another-class}
spec: {type: LoadBalancer, loadBalancerClass: example.com/other, ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: cluster}
spec: {type: LoadBalancer, selector: {app: %s}, ports: [{port: 80}]}
`

func newFloatingSite(t *testing.T, name string, masters, workers int) *floatingSite {
	s := &floatingSite{site: newSite(t, name, masters, workers)}
	s.vip, s.localIP, s.clusterIP = s.neighbour(100), s.neighbour(200), s.neighbour(201)
	t.Cleanup(func() { s.explainElections(t) })
	return s
}

func (s *floatingSite) explainElections(t *testing.T) {
	if !t.Failed() {
		return
	}
	const script = `journalctl -u sealer-node --no-pager | grep -E 'announcer|-vip|load-balancer|floating' | tail -n 40 | cut -c1-300`
	for _, h := range s.hosts() {
		log, err := h.Exec(context.Background(), nil, "sh", "-c", script)
		t.Logf("%s: %v\n%s", h.Name, err, log)
	}
}

// neighbour gives the address of the hosts' network that ends in this number.
func (s *floatingSite) neighbour(last byte) netip.Addr {
	bytes := s.masters[0].IP.As4()
	bytes[3] = last
	return netip.AddrFrom4(bytes)
}

func (s *floatingSite) fields() []string {
	balancer := fmt.Sprintf("loadBalancer: {addresses: [%s-%s]}", s.localIP, s.clusterIP)
	return append([]string{"controlPlaneVIP: " + s.vip.String(), balancer}, s.others...)
}

func (s *floatingSite) install(t *testing.T) {
	s.declare(t, s.fields()...)
	s.seed(t, apply...)
	config := s.restConfig(t, "")
	if config.Host != "https://"+s.vip.String()+":6443" {
		t.Fatalf("the kubeconfig points at %s, not at the VIP", config.Host)
	}
	tlsConfig, err := rest.TLSConfigFor(config)
	check(t, err)
	s.api = &http.Client{Timeout: time.Second, Transport: &http.Transport{TLSClientConfig: tlsConfig, DisableKeepAlives: true}}
}

// fetch asks the API at the VIP, and a Service at any other address.
func (s *floatingSite) fetch(address netip.Addr) (string, error) {
	url := "http://" + address.String()
	if address == s.vip {
		url = "https://" + address.String() + ":6443/version"
	}
	response, err := s.api.Get(url)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s answers %s", url, response.Status)
	}
	return strings.TrimSpace(string(body)), err
}

// awaitHolder waits until an address is served by one of these hosts. The laptop's ARP cache says by which.
func (s *floatingSite) awaitHolder(t *testing.T, address netip.Addr, among ...*lab.Host) (holder *lab.Host) {
	t.Helper()
	var hardware []string
	for _, h := range among {
		hardware = append(hardware, sh(t, h, "cat /sys/class/net/eth0/address"))
	}
	eventually(t, fmt.Sprintf("one of %s serves %s", addresses(among), address), func() error {
		_, err := s.fetch(address)
		cached := local(t, "ip", "neighbour", "show", address.String())
		i := slices.IndexFunc(hardware, func(mac string) bool { return strings.Contains(cached, mac) })
		if err != nil || i < 0 {
			return fmt.Errorf("the laptop knows %q: %w", cached, err)
		}
		holder = among[i]
		return nil
	})
	return holder
}

// believesToHold asks a host itself, which may be cut off. Node services that were killed had no last word, and do not count.
func believesToHold(t *testing.T, h *lab.Host, address netip.Addr) bool {
	last := sh(t, h, `journalctl "_SYSTEMD_INVOCATION_ID=$(systemctl show --value --property InvocationID sealer-node)" |
grep -E "(holding|released).*address=$1$" | tail -n 1`, address.String())
	return strings.Contains(last, "holding")
}

func (s *floatingSite) awaitOneHolder(t *testing.T, address netip.Addr) {
	t.Helper()
	var holders []*lab.Host
	eventually(t, "one host holds "+address.String(), func() error {
		holders = slices.DeleteFunc(slices.Clone(s.masters), func(h *lab.Host) bool { return !believesToHold(t, h, address) })
		if len(holders) != 1 {
			return fmt.Errorf("these do: %s", addresses(holders))
		}
		return nil
	})
	s.awaitHolder(t, address, s.masters...)
}

// serveFrom makes the Services. At first only this host has a pod of the Local one, so it gets that address; then all have.
func (s *floatingSite) serveFrom(t *testing.T, first *lab.Host) {
	other := except(s.masters, first)[0]
	for _, h := range s.masters {
		startWeb(t, first, h.Name, h.Name)
	}
	sh(t, first, `kubectl label pod "$1" behind=local; echo "$2" | kubectl apply -f -`, first.Name,
		fmt.Sprintf(balancedServices, s.localIP, other.Name))
	s.awaitHolder(t, s.localIP, first)
	s.awaitHolder(t, s.clusterIP, s.masters...)
	sh(t, first, "kubectl label pod --all --overwrite behind=local")
	port := sh(t, first, "kubectl get service local -o jsonpath={.spec.ports[0].nodePort}")
	for _, h := range s.masters {
		eventually(t, h.Name+" could serve the Local Service", func() error {
			response, err := s.api.Get("http://" + h.IP.String() + ":" + port)
			if err != nil {
				return err
			}
			return response.Body.Close()
		})
	}
}

func (s *floatingSite) awaitWarning(t *testing.T, service, reason, words string) {
	t.Helper()
	holds(t, s.masters[0], `kubectl get events --field-selector "involvedObject.name=$1,reason=$2" | grep -F "$3"`, service, reason, words)
	eventually(t, "status explains "+service, func() error {
		if warnings := strings.Join(s.status(t).Warnings, "\n"); !strings.Contains(warnings, "default/"+service+": "+words) {
			return fmt.Errorf("the warnings are %q", warnings)
		}
		return nil
	})
}

const listAddresses = `kubectl --request-timeout 10s get service -o jsonpath='{.items[*].status.loadBalancer.ingress[*].ip}'`

// TestFloatingAddresses leaves the slower faults to `make chaos`.
func TestFloatingAddresses(t *testing.T) {
	runAs(t, &largeCluster)
	s := newFloatingSite(t, "float", 3, 0)
	found := s.inventory(t)
	stage(t, "an address that is in use, or on no host's network, is refused", func(t *testing.T) {
		s.declare(t, "controlPlaneVIP: "+s.neighbour(1).String(), "loadBalancer: {addresses: [192.0.2.200]}")
		s.expect(t, 1, []string{"plan"}, s.neighbour(1).String()+" (by ", "is in use", "192.0.2.200 is on no host's network")
	})
	stage(t, "the API answers at the VIP as soon as apply ends, and nothing else does", func(t *testing.T) {
		s.install(t)
		wantReadyNodes(t, s.client(t, ""), 3)
		holder := s.awaitHolder(t, s.vip, s.masters...)
		s.expect(t, 0, []string{"status"}, "controlPlaneVIP: "+s.vip.String()+" on ")
		wantOutput(t, holder, "ip address | grep -cF "+s.vip.String()+"/ || true", "0")
		if exec.CommandContext(t.Context(), "timeout", "2", "bash", "-c", "</dev/tcp/"+s.vip.String()+"/22").Run() == nil {
			t.Error("the holder's SSH port is open at the VIP")
		}
		for _, h := range s.masters {
			holds(t, h, `kubectl --server "https://$1:6443" --request-timeout 5s get --raw /version`, s.vip.String())
		}
	})
	var victim *lab.Host
	allocated := s.clusterIP.String() + " " + s.localIP.String()
	stage(t, "Services get addresses, and one that cannot is explained", func(t *testing.T) {
		victim = s.awaitHolder(t, s.vip, s.masters...)
		s.serveFrom(t, victim)
		sh(t, victim, "kubectl create service loadbalancer surplus --tcp 80")
		s.awaitWarning(t, "surplus", "AllocationFailed", "every IPv4 address of loadBalancer.addresses is taken")
		wantOutput(t, victim, "kubectl delete service surplus >/dev/null; "+listAddresses, allocated)
	})
	stage(t, "with every agent stopped, the addresses leave a host that dies", func(t *testing.T) {
		for _, h := range s.masters {
			sh(t, h, "systemctl stop sealer-agent")
		}
		check(t, victim.PowerOff(t.Context()))
		left := except(s.masters, victim)
		for _, address := range []netip.Addr{s.vip, s.localIP, s.clusterIP} {
			s.awaitHolder(t, address, left...)
		}
		holds(t, left[0], `kubectl --request-timeout 10s delete service cluster --ignore-not-found; echo "$1" | kubectl apply -f -`,
			fmt.Sprintf(balancedServices, s.localIP, left[0].Name))
		holds(t, left[0], `test "$(`+listAddresses+`)" = "$1"`, allocated)
		check(t, victim.PowerOn(t.Context()))
		for _, h := range left {
			sh(t, h, "systemctl start sealer-agent")
		}
		s.awaitReady(t)
	})
	if thorough {
		t.Run("a partition heals", s.healsPartition)
		t.Run("the VIP leaves an API server that dies, and node services that hang or stop", s.leavesBrokenHolders)
		t.Run("the VIP leaves before a rollout restarts its API server", s.leavesBeforeARestart)
		t.Run("a Local Service with no pod is explained", func(t *testing.T) {
			sh(t, victim, "kubectl label pod --all behind-")
			s.awaitWarning(t, "local", "NotAnnounced", "no host announces "+s.localIP.String()+": externalTrafficPolicy is Local")
		})
	}
	stage(t, "turning them off needs --prune, and takes the addresses back", func(t *testing.T) {
		s.wantGetToChangeNothing(t)
		s.declare(t, s.others...)
		s.expect(t, 0, []string{"plan"}, "the Service default/cluster loses its address "+s.clusterIP.String(), "apply needs --prune")
		s.expect(t, 2, apply, "give up the controlPlaneVIP", "from loadBalancer.addresses")
		s.seed(t, prune...)
		holds(t, victim, `left=$(`+listAddresses+`); test -z "$left"`)
		for _, h := range s.masters {
			holds(t, h, "! nft list tables | grep sealer-vip")
			if believesToHold(t, h, s.vip) || believesToHold(t, h, s.clusterIP) {
				t.Errorf("%s still holds an address", h.Name)
			}
		}
	})
	stage(t, "they come on again in a running cluster, and delete leaves nothing", func(t *testing.T) {
		s.install(t)
		s.awaitHolder(t, s.clusterIP, s.masters...)
		s.seed(t, "delete", "--yes")
		s.wantInventory(t, found)
		for _, h := range s.masters {
			wantOutput(t, h, "nft list tables | grep sealer || true", "")
		}
	})
}

// unplug takes a host's link out of the lab's bridge. The host keeps its carrier, as behind a switch that has failed.
func unplug(t *testing.T, h *lab.Host) (plug func()) {
	index := sh(t, h, "cat /sys/class/net/eth0/iflink")
	for line := range strings.Lines(local(t, "ip", "-o", "link")) {
		words := strings.Fields(line)
		if words[0] != index+":" {
			continue
		}
		port, _, _ := strings.Cut(words[1], "@")
		bridge := words[slices.Index(words, "master")+1]
		local(t, "ip", "link", "set", port, "nomaster")
		return func() { local(t, "ip", "link", "set", port, "master", bridge) }
	}
	t.Fatalf("the lab has no link %s for %s", index, h.Name)
	return nil
}

func (s *floatingSite) healsPartition(t *testing.T) {
	cut := s.awaitHolder(t, s.localIP, s.masters...)
	plug := unplug(t, cut)
	s.awaitHolder(t, s.localIP, except(s.masters, cut)...)
	s.awaitHolder(t, s.vip, except(s.masters, cut)...)
	// Alone, it reaches no API, and must not let go for that.
	if !believesToHold(t, cut, s.localIP) {
		t.Error("the host that is cut off has dropped its address")
	}
	plug()
	for _, address := range []netip.Addr{s.vip, s.localIP, s.clusterIP} {
		s.awaitOneHolder(t, address)
	}
	s.awaitReady(t)
}

func (s *floatingSite) leavesBrokenHolders(t *testing.T) {
	const signalNode = `kill -%s $(systemctl show --value --property MainPID sealer-node)`
	for _, fault := range [][2]string{
		{"kill -STOP $(pgrep -x kube-apiserver)", "kill -CONT $(pgrep -x kube-apiserver)"},
		{fmt.Sprintf(signalNode, "STOP"), fmt.Sprintf(signalNode, "CONT")},
		{"systemctl stop sealer-node", "systemctl start sealer-node"},
	} {
		holder := s.awaitHolder(t, s.vip, s.masters...)
		sh(t, holder, "sealer-agent pause; "+fault[0])
		s.awaitHolder(t, s.vip, except(s.masters, holder)...)
		sh(t, holder, fault[1]+"; sealer-agent resume")
		s.awaitOneHolder(t, s.vip)
	}
	s.awaitReady(t)
}

func (s *floatingSite) leavesBeforeARestart(t *testing.T) {
	holder := s.awaitHolder(t, s.vip, s.masters...)
	s.others = []string{"kubernetes: {apiServer: {extraArgs: {event-ttl: 2h}}}"}
	s.declare(t, s.fields()...)
	began := sh(t, holder, "date +%s")
	s.seed(t, apply...)
	const times = `journalctl -u sealer-node --since "@$2" -o short-unix | grep -m 1 "released.*address=$1$" | cut -d' ' -f1
stat -c %.6Y /etc/kubernetes/manifests/kube-apiserver.yaml`
	var released, written float64
	_, err := fmt.Sscan(sh(t, holder, times, s.vip.String(), began), &released, &written)
	check(t, err)
	if released >= written {
		t.Errorf("the VIP was released %.1f s after the API server's manifest was written", released-written)
	}
	s.awaitOneHolder(t, s.vip)
}
