package netpol

import (
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/sealer-seed/sealer/agent/nodeservices/internal/probe"
)

// memory is a packetFilter that keeps all that it was given.
type memory struct {
	mu      sync.Mutex
	written []*Ruleset
	flushed bool
	refusal error
}

func (f *memory) with(work func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	work()
}

func (f *memory) write(rules *Ruleset) (err error) {
	f.with(func() {
		if err = f.refusal; err == nil {
			f.written, f.flushed = append(f.written, rules), false
		}
	})
	return err
}

func (f *memory) intact() (intact bool) {
	f.with(func() { intact = len(f.written) > 0 && !f.flushed })
	return intact
}

func (f *memory) history() (written []*Ruleset) {
	f.with(func() { written = slices.Clone(f.written) })
	return written
}

func (f *memory) passes(flow flow) bool {
	written := f.history()
	return len(written) == 0 || written[len(written)-1].passes(flow)
}

func (f *memory) run(ctx context.Context, o Options, started func(probe.Check)) error {
	return run(ctx, o, f, make(chan struct{}, 1), started)
}

func enforcing(t *testing.T, w world) (_ *machine, _ *memory, stop func()) {
	t.Parallel()
	m, filter := newMachine(t, w), &memory{}
	stop = m.start(filter.run)
	m.awaitHealth("")
	eventually(t, "there are rules", filter.intact)
	return m, filter, stop
}

var fromStranger = web(strangers[0], serverIP)

func TestPodsAreWatchedOnlyWhileThereIsAPolicy(t *testing.T) {
	w := shop(fromClients)
	policy := w.policies[0]
	w.policies = nil
	m, filter, _ := enforcing(t, w)
	if written := filter.history(); m.api.requests("pods")+m.api.requests("namespaces") > 0 || len(written) != 1 || written[0] != nil {
		t.Fatalf("with no policy, pods were asked for %d times, and the rules are %v", m.api.requests("pods"), written)
	}
	m.api.put(policy)
	eventually(t, "only the client gets in", func() bool { return !filter.passes(fromStranger) && filter.passes(web(clientIP, serverIP)) })
	w.pods[2].Labels = nil
	m.api.put(w.pods[2])
	eventually(t, "its label counts", func() bool { return !filter.passes(web(clientIP, serverIP)) })
	m.api.send("DELETED", policy)
	eventually(t, "the rules go", func() bool { return filter.history()[len(filter.history())-1] == nil })
}

func TestTurningItOnShutsNothingUntilAllIsKnown(t *testing.T) {
	t.Parallel()
	m, filter := newMachine(t, shop(fromClients)), &memory{}
	m.api.refuse("pods", http.StatusForbidden)
	m.start(filter.run)
	m.awaitHealth("it needs the ClusterRole and the ClusterRoleBinding sealer:network-policy")
	m.api.refuse("pods", 0)
	m.awaitHealth("")
	if written := filter.history(); len(written) != 1 || !written[0].passes(web(clientIP, serverIP)) || written[0].passes(fromStranger) {
		t.Errorf("the rules were %v", written)
	}
}

func TestAfterABootWithTheAPIAwayPodsHaveTheirRulesAtNewAddresses(t *testing.T) {
	m, _, stop := enforcing(t, shop(fromClients))
	stop()
	m.api.refuse("", http.StatusServiceUnavailable)
	filter := &memory{}
	m.start(filter.run)
	if filter.passes(fromStranger) {
		t.Fatal("the kubelet may start before the rules are back")
	}
	// The server gets the address of its open neighbour, whose cached result outlives the boot.
	must(t, os.Remove(filepath.Join(m.LeaseDir, serverIP.String())))
	m.attach(Sandbox{Namespace: "x", Name: "server", UID: "uid-server", IPs: ipsOf(1, 1), Link: "vethnew"})
	eventually(t, "the server's rules move", func() bool {
		return !filter.passes(web(strangers[0], neighbourIP)) && filter.passes(web(clientIP, neighbourIP)) &&
			!filter.passes(web(clientIP, serverIP))
	})
	m.awaitHealth("")
	m.api.refuse("", 0)
	m.api.put(policyOf("x", denyAll))
	eventually(t, "the API is followed again", func() bool { return !filter.passes(web(clientIP, neighbourIP)) })
}

func TestAClusterWithNoPolicyStaysOpenWithTheAPIAway(t *testing.T) {
	m, filter, stop := enforcing(t, world{})
	stop()
	m.api.refuse("", http.StatusServiceUnavailable)
	m.start(filter.run)
	m.awaitHealth("")
	if !filter.passes(fromStranger) {
		t.Error("a new pod is shut")
	}
}

func TestDamagedStateKeepsTheRulesOrShutsAll(t *testing.T) {
	m, filter, stop := enforcing(t, shop(fromClients))
	stop()
	m.api.refuse("", http.StatusServiceUnavailable)
	m.write(m.StateFile, "rot")
	before := len(filter.history())
	m.start(filter.run)
	m.awaitHealth("ask the API")
	if len(filter.history()) != before {
		t.Fatal("good rules were replaced")
	}
	filter.with(func() { filter.flushed = true })
	m.awaitHealth("ask the API")
	if written := filter.history(); len(written) != before+1 || len(written[before].Ingress.Open)+len(written[before].Ingress.Policies) > 0 {
		t.Fatalf("without them, the rules became %v", written[before:])
	}
	m.api.refuse("", 0)
	m.awaitHealth("")
	if !filter.passes(web(clientIP, serverIP)) {
		t.Error("the pods stay shut")
	}
}

func TestEachFaultIsToldForAsLongAsItLasts(t *testing.T) {
	m, filter, stop := enforcing(t, shop(fromClients))
	filter.with(func() { filter.flushed, filter.refusal = true, errors.New("no memory") })
	m.awaitHealth("no memory")
	filter.with(func() { filter.refusal = nil })
	m.awaitHealth("")
	m.api.refuse("networkpolicies", http.StatusForbidden)
	m.awaitHealth("ClusterRole")
	m.api.refuse("networkpolicies", 0)
	m.awaitHealth("")
	eventually(t, "the cluster is stored", func() bool { return os.Remove(m.StateFile) == nil })
	m.write(m.StateFile+"/in-the-way", "")
	m.api.put(policyOf("x", denyAll))
	m.awaitHealth("store the policies for the next boot")
	stop()
	m.awaitHealth("do not answer")
}

func TestANewPeersAddressIsAnnounced(t *testing.T) {
	m, _, _ := enforcing(t, shop(fromClients))
	m.api.put(newPod("x", "job", thisNode, labels.Set{"app": "client"}))
	m.attach(Sandbox{Namespace: "x", Name: "job", UID: "uid-job", IPs: ipsOf(1, 2), Link: "vethjob"})
	const want = `/api/v1/namespaces/x/pods/job/status {"metadata":{"uid":"uid-job"},` +
		`"status":{"conditions":[{"message":"10.244.1.4 fd00:1::4","status":"True","type":"sealer.aliyun.com/PodIPs"}]}}`
	eventually(t, "its status is patched", func() (patched bool) {
		m.api.with(func() { patched = slices.Contains(m.api.patches, want) })
		return patched
	})
}
