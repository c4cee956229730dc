package balancer

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sealer-seed/sealer/agent/nodeservices/internal/announce"
	"github.com/sealer-seed/sealer/plan"
)

type option func(*corev1.Service)

func service(name string, options ...option) *corev1.Service {
	s := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name, UID: types.UID(name)}}
	s.Spec.Type = corev1.ServiceTypeLoadBalancer
	for _, apply := range options {
		apply(s)
	}
	return s
}

// hasOthers gives the addresses as another implementation would, and has as this one does.
func hasOthers(addresses ...string) option {
	return func(s *corev1.Service) {
		s.Status.LoadBalancer.Ingress = nil
		for _, ip := range addresses {
			s.Status.LoadBalancer.Ingress = append(s.Status.LoadBalancer.Ingress, corev1.LoadBalancerIngress{IP: ip})
		}
	}
}

func has(addresses ...string) option {
	return func(s *corev1.Service) {
		hasOthers(addresses...)(s)
		s.ManagedFields = []metav1.ManagedFieldsEntry{
			{Manager: fieldManager, FieldsV1: metav1.NewFieldsV1(`{"f:status":{"f:loadBalancer":{"f:ingress":{}}}}`)},
		}
	}
}

func asks(text string) option { return func(s *corev1.Service) { s.Spec.LoadBalancerIP = text } }

func families(policy corev1.IPFamilyPolicy, families ...corev1.IPFamily) option {
	return func(s *corev1.Service) { s.Spec.IPFamilyPolicy, s.Spec.IPFamilies = &policy, families }
}

func local(s *corev1.Service) {
	s.Spec.ExternalTrafficPolicy, s.Spec.HealthCheckNodePort = corev1.ServiceExternalTrafficPolicyLocal, 30000
}

func otherClass(s *corev1.Service) { s.Spec.LoadBalancerClass = new("example.com/other") }

func rangesOf(t *testing.T, text string) (ranges plan.AddressRanges) {
	for item := range strings.FieldsSeq(text) {
		r, err := plan.ParseAddressRange(item)
		if err != nil {
			t.Fatal(err)
		}
		ranges = append(ranges, r)
	}
	return ranges
}

func TestAssign(t *testing.T) {
	const two, both = "192.0.2.1-192.0.2.2", "192.0.2.1-192.0.2.2 2001:db8::/64"
	prefers, requires := families("PreferDualStack", "IPv6", "IPv4"), families("RequireDualStack", "IPv4", "IPv6")
	annotated := func(s *corev1.Service) {
		s.Annotations = map[string]string{requestAnnotation: "2001:db8::9, 192.0.2.2"}
	}
	plain := func(s *corev1.Service) { s.Spec.Type = corev1.ServiceTypeClusterIP }
	external := func(s *corev1.Service) { s.Spec.ExternalIPs = []string{"192.0.2.1"} }
	type all = []*corev1.Service
	for name, c := range map[string]struct {
		ranges        string
		services      all
		want, problem string
	}{
		"what is given stays":   {two, all{service("a"), service("b", has("192.0.2.1"))}, "a=192.0.2.2 b=192.0.2.1", ""},
		"a request goes first":  {two, all{service("a"), service("b", asks("192.0.2.1"))}, "a=192.0.2.2 b=192.0.2.1", ""},
		"exhausted":             {"192.0.2.1", all{service("a"), service("b")}, "a=192.0.2.1 b=", "every IPv4 address"},
		"a request takes none":  {two, all{service("a", asks("192.0.2.1")), service("b", has("192.0.2.1"))}, "a= b=192.0.2.1", "ns/b has"},
		"a request outside":     {two, all{service("a", has("192.0.2.1"), asks("192.0.2.9"))}, "a=192.0.2.1", "not in loadBalancer"},
		"a request that is bad": {two, all{service("a", asks("web"))}, "a=", "not an IP address"},
		"of another family":     {both, all{service("a", asks("2001:db8::1"))}, "a=", "no IPv6 in spec.ipFamilies"},
		"given twice":           {two, all{service("b", has("192.0.2.1")), service("a", has("192.0.2.1"))}, "a=192.0.2.1 b=192.0.2.2", ""},
		"freed, but not yet":    {two, all{service("a", has("192.0.2.1"), asks("192.0.2.2")), service("b")}, "a=192.0.2.2 b=", "taken"},
		"another class":         {two, all{service("a", otherClass, hasOthers("192.0.2.1")), service("b")}, "b=192.0.2.2", ""},
		"another's address":     {two, all{service("a", hasOthers("198.51.100.1"))}, "", ""},
		"an external IP":        {two, all{service("a", plain, external), service("b")}, "b=192.0.2.2", ""},
		"the range has shrunk":  {two, all{service("a", has("192.0.2.3"))}, "a=192.0.2.1", ""},
		"another type now":      {two, all{service("a", has("192.0.2.1"), plain)}, "a=", ""},
		"turned off":            {"", all{service("a", has("192.0.2.1")), service("b", hasOthers("192.0.2.2"))}, "a=", "no IPv4 address"},
		"IPv6 alone":            {"2001:db8::1-2001:db8::ffff:0", all{service("a", families("SingleStack", "IPv6"))}, "a=2001:db8::1", ""},
		"both, as asked":        {both, all{service("a", prefers, annotated)}, "a=2001:db8::9,192.0.2.2", ""},
		"one will do":           {two, all{service("a", prefers)}, "a=192.0.2.1", ""},
		"one will not do":       {two, all{service("a", requires)}, "a=192.0.2.1", "no IPv6 address"},
	} {
		var trimmed all
		for _, s := range c.services {
			trimmed = append(trimmed, trimService(s))
		}
		var got []string
		var problems string
		for _, a := range assign(trimmed, rangesOf(t, c.ranges)) {
			got, problems = append(got, a.service.Name+"="+joinAddresses(a.addresses)), problems+a.problem
		}
		if strings.Join(got, " ") != c.want || !strings.Contains(problems, c.problem) || (c.problem == "") != (problems == "") {
			t.Errorf("%s: got %q, with %q", name, got, problems)
		}
	}
}

func TestNoAddressIsGivenTwiceWhereverALeaderStops(t *testing.T) {
	random, ranges := rand.New(rand.NewPCG(1, 2)), rangesOf(t, "192.0.2.1-192.0.2.6")
	services := make([]*corev1.Service, 8)
	for i := range services {
		services[i] = service(fmt.Sprint(i))
	}
	for round := range 2000 {
		i := random.IntN(len(services))
		services[i].Spec.LoadBalancerIP = []string{"", fmt.Sprint("192.0.2.", 1+random.IntN(7))}[random.IntN(2)]
		if random.IntN(4) == 0 {
			services[i] = service(fmt.Sprint(i))
		}
		for _, a := range assign(services, ranges) {
			if had := addressesOf(a.service); len(had) > 0 && a.service.Spec.LoadBalancerIP == "" && !a.isWritten() {
				t.Fatalf("round %d: %v became %v for no reason", round, had, a.addresses)
			}
			if random.IntN(2) == 0 {
				has(strings.Fields(joinAddresses(a.addresses))...)(a.service)
			}
		}
		var given []netip.Addr
		for _, s := range services {
			given = append(given, addressesOf(s)...)
		}
		if slices.SortFunc(given, netip.Addr.Compare); len(slices.Compact(slices.Clone(given))) != len(given) {
			t.Fatalf("round %d: %v", round, given)
		}
	}
}

func node(name, holds string, ready corev1.ConditionStatus) *corev1.Node {
	n := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{heldAnnotation: holds}}}
	n.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready}}
	n.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "198.51.100.1"}}
	return trimNode(n)
}

func TestAServiceWithNoHolderIsExplainedOnce(t *testing.T) {
	var events []string
	e := explainer{
		record:   func(_ runtime.Object, _, reason, message string) { events = append(events, reason+": "+message) },
		stranger: func(netip.Addr) string { return "" },
	}
	assignments := assign([]*corev1.Service{service("a", local)}, rangesOf(t, "192.0.2.1"))
	now, dead := time.Unix(1e9, 0), node("z", "192.0.2.1", corev1.ConditionUnknown)
	for _, c := range []struct {
		later          time.Duration
		nodes          []*corev1.Node
		event, problem string
	}{
		{0, nil, "", ""},
		{vacancyGrace, []*corev1.Node{dead}, "NotAnnounced: no host announces 192.0.2.1", "runs a ready pod"},
		{time.Minute, nil, "", "runs a ready pod"},
		{warnAgainAfter, nil, "NotAnnounced", "runs a ready pod"},
		{0, []*corev1.Node{dead, node("m", "192.0.2.7,192.0.2.1", corev1.ConditionTrue)}, "Announced: 192.0.2.1 on m", ""},
		{time.Hour, nil, "", ""},
	} {
		now, events = now.Add(c.later), nil
		problem, said := e.explain(assignments, c.nodes, now)[0].Problem, strings.Join(events, "\n")
		if !strings.HasPrefix(said, c.event) || (said == "") != (c.event == "") ||
			!strings.Contains(problem, c.problem) || (problem == "") != (c.problem == "") {
			t.Errorf("%+v: the events are %q, and the problem %q", c, events, problem)
		}
	}
}

func TestAHostOffersAsWellAsItCanServe(t *testing.T) {
	cluster, only := netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("192.0.2.2")
	services := []*corev1.Service{
		service("a", has("192.0.2.1")), service("b", has("192.0.2.2"), local),
		service("c", has("192.0.2.3"), otherClass), service("d", has("198.51.100.9")),
	}
	offers := func(change func(*knowledge, *fitness)) map[netip.Addr]announce.Offer {
		k := learn(services, node("n", "", corev1.ConditionTrue))
		f := fitness{proxyServes: true, reachesAPI: true, hasPods: map[netip.AddrPort]bool{netip.MustParseAddrPort("198.51.100.1:30000"): true}}
		change(&k, &f)
		return offersOf(k, f, rangesOf(t, "192.0.2.0/24"))
	}
	if got := offers(func(*knowledge, *fitness) {}); len(got) != 2 || got[cluster].Priority != announce.Fit || got[only] != got[cluster] {
		t.Errorf("a healthy host offers %v", got)
	}
	if got := offers(func(_ *knowledge, f *fitness) { f.hasPods = nil }); got[only].Priority != 0 || got[cluster].Priority == 0 {
		t.Errorf("a host with no pod offers %v", got)
	}
	if got := offers(func(k *knowledge, _ *fitness) { k.Excluded = true }); got[cluster].Priority != 0 {
		t.Errorf("an excluded worker offers %v", got)
	}
	last := uint8(announce.Fit)
	for i, worse := range []func(*knowledge, *fitness){
		func(k *knowledge, f *fitness) { k.Excluded, f.master = true, true },
		func(k *knowledge, _ *fitness) { k.NotReady = true },
		func(_ *knowledge, f *fitness) { f.reachesAPI = false },
		func(_ *knowledge, f *fitness) { f.proxyServes = false },
		func(k *knowledge, f *fitness) { k.Excluded, k.NotReady, *f = true, true, fitness{master: true} },
	} {
		priority := offers(worse)[cluster].Priority
		if priority == 0 || priority >= last {
			t.Errorf("fault %d gives the priority %d, after %d", i, priority, last)
		}
		last = priority
	}
}

// kubeProxy answers with its text, or not at all.
type kubeProxy string

func (p kubeProxy) RoundTrip(*http.Request) (*http.Response, error) {
	if p == "" {
		return nil, io.EOF
	}
	return &http.Response{StatusCode: http.StatusServiceUnavailable, Body: io.NopCloser(strings.NewReader(string(p)))}, nil
}

func TestARestartOfKubeProxyTakesNoLocalAddressAway(t *testing.T) {
	s := NewSpeaker(SpeakerConfig{StateFile: t.TempDir() + "/state", NodeName: "n", ReachesAPI: func() bool { return true }})
	s.remember(learn([]*corev1.Service{service("a", has("192.0.2.1"), local)}, node("n", "", corev1.ConditionTrue)))
	// This one has never reached the API.
	targets := NewSpeaker(s.SpeakerConfig).knowledge().Targets
	var f fitness
	for i, answer := range []kubeProxy{"", `{"localEndpoints": 2}`, "", `{"localEndpoints": 0}`, ""} {
		f = s.measure(t.Context(), answer, targets, f)
		if got := f.hasPods[targets[0].HealthCheck]; got != (i == 1 || i == 2) {
			t.Errorf("after answer %d, it has pods: %t", i, got)
		}
	}
}

func TestAnExcludedWorkerDoesNotCountAsAnAnnouncer(t *testing.T) {
	for _, c := range []struct{ master, excluded, want bool }{{false, false, true}, {true, true, true}, {false, true, false}} {
		s := NewSpeaker(SpeakerConfig{StateFile: t.TempDir() + "/state", Master: c.master})
		s.remember(knowledge{Excluded: c.excluded})
		if s.MayAnnounce() != c.want {
			t.Errorf("%+v: it says the opposite", c)
		}
	}
}
