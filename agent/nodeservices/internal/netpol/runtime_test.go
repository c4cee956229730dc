package netpol

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// containerd has the sandboxes that run, by their IDs.
type containerd struct {
	cri.UnimplementedRuntimeServiceServer
	sandboxes map[string]Sandbox
	asked     atomic.Int32
}

func (c *containerd) ListPodSandbox(context.Context, *cri.ListPodSandboxRequest) (*cri.ListPodSandboxResponse, error) {
	c.asked.Add(1)
	response := &cri.ListPodSandboxResponse{}
	for id := range c.sandboxes {
		response.Items = append(response.Items, &cri.PodSandbox{Id: id})
	}
	return response, nil
}

func (c *containerd) PodSandboxStatus(_ context.Context, request *cri.PodSandboxStatusRequest) (*cri.PodSandboxStatusResponse, error) {
	s := c.sandboxes[request.PodSandboxId]
	metadata := &cri.PodSandboxMetadata{Namespace: s.Namespace, Name: s.Name, Uid: s.UID}
	response := &cri.PodSandboxStatusResponse{Status: &cri.PodSandboxStatus{Id: request.PodSandboxId, Metadata: metadata}}
	if request.Verbose {
		response.Info = map[string]string{"info": fmt.Sprintf(`{"pid": 7, "cniResult": {"Interfaces": {
			"cni0": {"Mac": "a", "Sandbox": ""}, "eth0": {"Mac": "b", "Sandbox": "/var/run/netns/cni-1"},
			"lo": {"Mac": "c", "Sandbox": "/var/run/netns/cni-1"}, %q: {"Mac": "d", "Sandbox": ""}}}}`, s.Link)}
	}
	return response, nil
}

func containerdOf(w world) *containerd {
	c := &containerd{sandboxes: map[string]Sandbox{}}
	_, h := w.inputs()
	for _, s := range h.Sandboxes {
		c.sandboxes["id"+s.Link] = s
	}
	return c
}

func (m *machine) serve(c *containerd) {
	listener, err := net.Listen("unix", m.CRISocket)
	must(m.t, err)
	server := grpc.NewServer()
	cri.RegisterRuntimeServiceServer(server, c)
	go func() { _ = server.Serve(listener) }()
	m.t.Cleanup(server.Stop)
}

// withEmptiedCache gives a machine whose pods have run for an hour, and whose containerd is still to be served.
func withEmptiedCache(t *testing.T, w world) *machine {
	t.Parallel()
	m := newMachine(t, w)
	// A test's own directory may be too long for a socket's name.
	dir, err := os.MkdirTemp("", "cri")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	m.CRISocket = filepath.Join(dir, "sock")
	must(t, os.RemoveAll(filepath.Join(m.CacheDir, "results")))
	leases, err := filepath.Glob(m.LeaseDir + "/*")
	must(t, err)
	for _, lease := range leases {
		must(t, os.Chtimes(lease, time.Time{}, time.Now().Add(-time.Hour)))
	}
	return m
}

func TestPodsKeepTheirRulesWhenTheCacheIsEmptied(t *testing.T) {
	w := shop(fromClients)
	m, filter := withEmptiedCache(t, w), &memory{}
	m.serve(containerdOf(w))
	m.start(filter.run)
	m.awaitHealth("")
	if !filter.passes(web(clientIP, serverIP)) || !filter.passes(web(strangers[0], neighbourIP)) || filter.passes(fromStranger) {
		t.Fatalf("the host has no fault, and the rules are %+v", filter.history()[0])
	}
	written := filter.history()
	if links := written[len(written)-1].Links; links[serverIP] != "veth0" || links[neighbourIP] != "veth1" {
		t.Errorf("the addresses are tied to %v", links)
	}
}

func TestPodsThatOnlyContainerdKnowsAreAFaultWhileItIsAway(t *testing.T) {
	w := shop(fromClients)
	m, filter := withEmptiedCache(t, w), &memory{}
	m.start(filter.run)
	eventually(t, "there are rules", filter.intact)
	if m.check(t.Context()) == nil {
		t.Fatal("the pods are shut, and the host has no fault")
	}
	m.awaitHealth("start containerd")
	m.serve(containerdOf(w))
	m.awaitHealth("")
	if !filter.passes(web(clientIP, serverIP)) {
		t.Error("the pods stay shut")
	}
}

func TestTheLeaseOfASandboxThatHasEndedOpensNothing(t *testing.T) {
	w := shop(fromClients)
	m, filter, c := withEmptiedCache(t, w), &memory{}, containerdOf(w)
	delete(c.sandboxes, "idveth0")
	m.serve(c)
	m.start(filter.run)
	m.awaitHealth("")
	before := c.asked.Load()
	m.awaitHealth("")
	if filter.passes(web(clientIP, serverIP)) || !filter.passes(web(clientIP, neighbourIP)) {
		t.Errorf("the rules are %+v", filter.history()[0])
	}
	if after := c.asked.Load(); before == 0 || after != before {
		t.Errorf("containerd was asked %d times, and after another round %d times", before, after)
	}
}
