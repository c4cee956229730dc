package netpol

import (
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/sealer-seed/sealer/agent/internal/host"
)

// inputs gives what the watches and the CNI plugins' files would.
func (w world) inputs() (*Cluster, Host) {
	cluster, h := &Cluster{
		Subnets:    localSubnets,
		Policies:   w.policies,
		Namespaces: map[string]labels.Set{},
	}, Host{
		NodeName: thisNode,
		IP:       nodeIP,
	}
	for _, namespace := range w.namespaces {
		cluster.Namespaces[namespace.Name] = namespace.Labels
	}
	for _, whole := range w.pods {
		pod := trimPod(whole)
		cluster.Pods = append(cluster.Pods, pod)
		if pod.Node == thisNode {
			link := fmt.Sprint("veth", len(h.Sandboxes))
			h.Sandboxes = append(h.Sandboxes, Sandbox{Namespace: pod.Namespace, Name: pod.Name, UID: string(pod.UID), IPs: pod.IPs, Link: link})
		}
	}
	return cluster, h
}

// passes reads a Ruleset as its documentation does. The tests under the tag e2e ask the kernel.
func (r *Ruleset) passes(f flow) bool {
	if r == nil || f.from == f.to {
		return true
	}
	through := func(filter Filter, pod netip.Addr) bool {
		return !r.Subnets.contains(pod) || r.Host.contains(pod) || filter.Open.contains(pod) ||
			slices.ContainsFunc(filter.Policies, func(p Policy) bool {
				return p.Pods.contains(pod) && slices.ContainsFunc(p.Rules, func(rule Rule) bool {
					return (len(rule.From) == 0 || rule.From.contains(f.from)) && (len(rule.To) == 0 || rule.To.contains(f.to)) &&
						(rule.Protocol == 0 || rule.Protocol == protocols[f.protocol]) &&
						(rule.FirstPort == 0 || (int32(rule.FirstPort) <= f.port && f.port <= int32(rule.LastPort)))
				})
			})
	}
	return through(r.Egress, f.from) && through(r.Ingress, f.to)
}

func TestTheRulesAllowWhatThePoliciesDo(t *testing.T) {
	verdicts, flows := map[bool]int{}, allFlows()
	for seed := range uint64(300) {
		w := randomWorld(seed)
		rules := Compile(w.inputs())
		if again := Compile(w.inputs()); !reflect.DeepEqual(rules, again) {
			t.Fatalf("seed %d: the same objects give other rules, which would be written for nothing", seed)
		}
		for _, f := range flows {
			want := w.allows(f)
			verdicts[want]++
			if rules.passes(f) != want {
				policies, _ := yaml.Marshal(w.policies)
				t.Fatalf("seed %d: %s passes: %t, want %t\n%s", seed, f, !want, want, policies)
			}
		}
	}
	if verdicts[false] < verdicts[true]/4 || verdicts[true] < verdicts[false]/4 {
		t.Errorf("the verdicts are too one-sided to show much: %v", verdicts)
	}
}

// policyOf takes the namespace and the spec.
func policyOf(namespace, spec string) *networkingv1.NetworkPolicy {
	policy := &networkingv1.NetworkPolicy{}
	policy.Namespace, policy.Name = namespace, "policy"
	if err := yaml.UnmarshalStrict([]byte(spec), &policy.Spec); err != nil {
		panic(err)
	}
	return policy
}

const (
	denyAll     = "{policyTypes: [Ingress, Egress]}"
	fromClients = "{policyTypes: [Ingress], podSelector: {matchLabels: {app: server}}, " +
		"ingress: [{from: [{podSelector: {matchLabels: {app: client}}}]}]}"
)

var serverIP, neighbourIP, clientIP = ipsOf(1, 0)[0], ipsOf(1, 1)[0], ipsOf(2, 0)[0]

// shop has a server and its neighbour on this Node, and a client on the other, all in the namespace x. Its policy is there too.
func shop(spec string) world {
	return world{
		namespaces: []*corev1.Namespace{newNamespace("x", nil), newNamespace("y", nil), newNamespace("kube-system", nil)},
		pods: []*corev1.Pod{
			newPod("x", "server", thisNode, labels.Set{"app": "server"}, ipsOf(1, 0)...),
			newPod("x", "neighbour", thisNode, nil, ipsOf(1, 1)...),
			newPod("x", "client", otherNode, labels.Set{"app": "client"}, ipsOf(2, 0)...),
		},
		policies: []*networkingv1.NetworkPolicy{policyOf("x", spec)},
	}
}

func web(from, to netip.Addr) flow { return flow{from, to, corev1.ProtocolTCP, 80} }

func TestWhatIsNotKnownForSureIsShut(t *testing.T) {
	toServer, toNeighbour := web(clientIP, serverIP), web(clientIP, neighbourIP)
	for name, c := range map[string]struct {
		edit func(*Cluster, *Host)
		flow flow
		want bool
	}{
		"a client":                      {func(*Cluster, *Host) {}, toServer, true},
		"a pod that no policy selects":  {func(*Cluster, *Host) {}, toNeighbour, true},
		"an address with no sandbox":    {func(_ *Cluster, h *Host) { h.Sandboxes = h.Sandboxes[:1] }, toNeighbour, false},
		"a pod before its status":       {func(c *Cluster, _ *Host) { c.Pods[0].IPs = nil }, toServer, true},
		"a later pod of the same name":  {func(_ *Cluster, h *Host) { h.Sandboxes[1].UID = "later" }, toNeighbour, false},
		"its way out, which none shuts": {func(_ *Cluster, h *Host) { h.Sandboxes[1].UID = "later" }, web(neighbourIP, clientIP), true},
		"one where there is no policy":  {func(_ *Cluster, h *Host) { h.Sandboxes[1].Namespace = "y" }, toNeighbour, true},
		"a static pod": {
			func(c *Cluster, h *Host) { h.Sandboxes[1].UID, c.Pods[1].StaticUID = "hash", "hash" }, toNeighbour, true,
		},
		"an address that a status still gives to another": {
			func(_ *Cluster, h *Host) { h.Sandboxes[0].IPs, h.Sandboxes[1].IPs = h.Sandboxes[1].IPs, nil }, web(strangers[0], neighbourIP), false,
		},
		"a client whose address another claims too": {
			func(c *Cluster, _ *Host) {
				c.Pods = append(c.Pods, trimPod(newPod("y", "other", otherNode, nil, clientIP)))
			}, toServer, false,
		},
		"a client that claims an address of this Node": {
			func(c *Cluster, _ *Host) { c.Pods[2].IPs, c.Pods[1].IPs = c.Pods[1].IPs, nil }, web(neighbourIP, serverIP), false,
		},
	} {
		cluster, h := shop(fromClients).inputs()
		c.edit(cluster, &h)
		if got := Compile(cluster, h).passes(c.flow); got != c.want {
			t.Errorf("%s: %s passes: %t", name, c.flow, got)
		}
	}
}

func TestWhatCannotBeReadAllowsNothing(t *testing.T) {
	for _, spec := range []string{
		"podSelector: {matchLabels: {app: 'no label'}}, ingress: [{}]",
		"ingress: [{from: [{podSelector: {matchExpressions: [{key: app, operator: Later}]}}]}]",
		"ingress: [{from: [{}]}]",
		"ingress: [{from: [{ipBlock: {cidr: 0.0.0.0/0, except: [010.244.2.0/24]}}]}]",
		"ingress: [{ports: [{protocol: QUIC}]}]",
		"ingress: [{ports: [{port: no-such-port}]}]",
	} {
		if Compile(shop("{policyTypes: [Ingress], " + spec + "}").inputs()).passes(web(clientIP, serverIP)) {
			t.Errorf("%s lets a client in", spec)
		}
	}
	cluster, h := shop(
		"{policyTypes: [Ingress], ingress: [{from: [{namespaceSelector: {matchExpressions: [{key: a, operator: DoesNotExist}]}}]}]}",
	).inputs()
	delete(cluster.Namespaces, "x")
	if Compile(cluster, h).passes(web(clientIP, serverIP)) {
		t.Error("a namespace whose labels are not known is taken to have none")
	}
}

func TestTheHostsCacheStandsForTheClustersDNS(t *testing.T) {
	const dnsPods = "to: [{namespaceSelector: {}, podSelector: {matchLabels: {k8s-app: kube-dns}}}]"
	for rule, want := range map[string]string{
		dnsPods: "[UDP/53 TCP/53]",
		dnsPods + ", ports: [{port: 53, protocol: UDP}, {port: 22}]": "[UDP/53]",
		"ports: [{port: dns-tcp}]":                                   "[TCP/53]",
		dnsPods + ", ports: [{port: 9153}]":                          "[]",
		"to: [{podSelector: {}}]":                                    "[]",
		"to: [{ipBlock: {cidr: 169.254.20.10/32}}]":                  "[UDP/53 TCP/53 TCP/22]",
	} {
		cluster, h := shop("{policyTypes: [Egress], egress: [{" + rule + "}]}").inputs()
		h.DNSCache = ip("169.254.20.10")
		var open []string
		for _, f := range []flow{{serverIP, h.DNSCache, "UDP", 53}, {serverIP, h.DNSCache, "TCP", 53}, {serverIP, h.DNSCache, "TCP", 22}} {
			if Compile(cluster, h).passes(f) {
				open = append(open, fmt.Sprint(f.protocol, "/", f.port))
			}
		}
		if fmt.Sprint(open) != want {
			t.Errorf("%s opens %s, want %s", rule, open, want)
		}
	}
}

func TestThePodProbeMayDoOnlyItsOwnWork(t *testing.T) {
	cluster, h := shop(denyAll).inputs()
	asker, answerer := ip("10.244.1.253"), ip("10.244.1.254")
	h.Sandboxes = append(h.Sandboxes, Sandbox{Probe: true, IPs: []netip.Addr{asker}}, Sandbox{Probe: true, IPs: []netip.Addr{answerer}})
	rules := Compile(cluster, h)
	for f, want := range map[flow]bool{
		{asker, answerer, "UDP", host.ProbePort}: true, {ip("10.244.2.253"), answerer, "UDP", host.ProbePort}: true,
		{asker, serverIP, "UDP", host.ProbePort}: false, web(asker, strangers[0]): false,
	} {
		if rules.passes(f) != want {
			t.Errorf("%s passes: %t", f, !want)
		}
	}
}

func TestOnlyASidecarAmongInitContainersHasPorts(t *testing.T) {
	pod := newPod("x", "server", thisNode, nil)
	pod.Spec.InitContainers = []corev1.Container{
		{Ports: []corev1.ContainerPort{{Name: "setup", ContainerPort: 1}}},
		{Ports: []corev1.ContainerPort{{Name: "proxy", ContainerPort: 2}}, RestartPolicy: new(corev1.ContainerRestartPolicyAlways)},
	}
	if got := trimPod(pod).Ports; !slices.Equal(got, []NamedPort{{Name: "proxy", Number: 2}}) {
		t.Errorf("got %v", got)
	}
}

func TestAnAnnouncedAddressCountsUntilTheKubeletReports(t *testing.T) {
	pod := newPod("x", "client", otherNode, nil)
	pod.Status.Conditions = []corev1.PodCondition{{Type: addressCondition, Message: "10.244.2.2 fd00:2::2"}}
	if got := trimPod(pod).IPs; !slices.Equal(got, ipsOf(2, 0)) {
		t.Errorf("before: %v", got)
	}
	pod.Status.PodIPs = []corev1.PodIP{{IP: "10.244.2.3"}}
	if got := trimPod(pod).IPs; !slices.Equal(got, ipsOf(2, 1)[:1]) {
		t.Errorf("afterwards: %v", got)
	}
}

// The API checks podIPs, but takes any text as a condition's message.
func TestAHostAnnouncesNoMoreThanAKubeletCouldReport(t *testing.T) {
	for message, want := range map[string]string{
		"10.244.2.2 10.244.2.3 fd00:2::2 fd00:2::3 10.244.2.4": "[10.244.2.2 fd00:2::2]",
		"fd00:2::2%eth0 nonsense":                              "[]",
	} {
		pod := newPod("x", "client", otherNode, nil)
		pod.Status.Conditions = []corev1.PodCondition{{Type: addressCondition, Message: message}}
		if got := fmt.Sprint(trimPod(pod).IPs); got != want {
			t.Errorf("%s gives %s, want %s", message, got, want)
		}
	}
}

func TestWhichAddressesAreAnnounced(t *testing.T) {
	for name, c := range map[string]struct {
		app               string
		reported, sandbox bool
		known             []netip.Addr
		want              string
	}{
		"a new peer's":                   {"client", false, true, nil, "[[10.244.1.3 fd00:1::3]]"},
		"not again":                      {"client", false, true, ipsOf(1, 1), "[]"},
		"not those of any other pod":     {"other", false, true, nil, "[]"},
		"not after the kubelet's word":   {"client", true, true, ipsOf(1, 7), "[]"},
		"that a failed sandbox has none": {"other", false, false, ipsOf(1, 1), "[[]]"},
	} {
		cluster, h := shop(fromClients).inputs()
		cluster.Pods[1].Labels, cluster.Pods[1].Reported, cluster.Pods[1].IPs = labels.Set{"app": c.app}, c.reported, c.known
		if !c.sandbox {
			h.Sandboxes = nil
		}
		var got [][]netip.Addr
		for _, a := range announcements(cluster, h) {
			got = append(got, a.ips)
		}
		if fmt.Sprint(got) != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
