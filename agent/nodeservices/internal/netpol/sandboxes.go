package netpol

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/containernetworking/cni/libcni"
	types100 "github.com/containernetworking/cni/pkg/types/100"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/agent/nodeservices/internal/podnet"
)

// Sandbox holds addresses on this host. The CNI plugins' files tell of it before its first container starts, and long before the API does.
type Sandbox struct {
	// Namespace, Name and UID are its pod's.
	Namespace, Name, UID string
	// Probe marks a stand-in of the pod probe, which has only IPs.
	Probe bool
	IPs   []netip.Addr
	// Link is its end of its link at the bridge. No later sandbox has the same.
	Link string
}

func (s Sandbox) exists() bool { return s.Probe || s.Namespace != "" }

func (s Sandbox) runs(pod *Pod) bool {
	return pod.Name == s.Name && pod.Namespace == s.Namespace && (string(pod.UID) == s.UID || (s.UID != "" && pod.StaticUID == s.UID))
}

// sandboxReader joins host-local's leases, which say who holds an address now, with libcni's cache, which says whose sandbox that is.
// The cache alone would not do: it outlives a reboot. For a sandbox that the cache has lost, it asks containerd.
type sandboxReader struct {
	leaseDir, cacheDir, criSocket string
	// known has the sandboxes of the last read by ID, without their addresses. One that containerd does not run is zero.
	known map[string]Sandbox
}

// dirs are those in which a change calls for another read.
func (r *sandboxReader) dirs() []string {
	return []string{r.leaseDir, filepath.Join(r.cacheDir, "results")}
}

// read leaves out a sandbox that is still being attached. With an error it gives those that it could read.
func (r *sandboxReader) read() (sandboxes []Sandbox, _ error) {
	leases, err := r.leases()
	known := map[string]Sandbox{}
	var lost []string
	for id, ips := range leases {
		sandbox, found := r.known[id]
		if !sandbox.exists() {
			sandbox = r.identify(id)
		}
		if found || sandbox.exists() {
			known[id] = sandbox
		} else if r.overdue(ips[0]) {
			lost = append(lost, id)
		}
	}
	if len(lost) > 0 {
		named, failure := askRuntime(r.criSocket, lost)
		maps.Copy(known, named)
		if failure != nil {
			err = fmt.Errorf("the CNI cache lacks some pods, which stay shut until containerd names them; start containerd: %w", failure)
		}
	}
	r.known = known
	for _, id := range slices.Sorted(maps.Keys(known)) {
		if sandbox := known[id]; sandbox.exists() {
			sandbox.IPs = leases[id]
			sandboxes = append(sandboxes, sandbox)
		}
	}
	if err != nil {
		return sandboxes, fmt.Errorf("read the pods' addresses: %w", err)
	}
	return sandboxes, nil
}

// overdue reports whether a lease is so old that its sandbox should be in the cache. So starting a pod costs containerd no call.
func (r *sandboxReader) overdue(ip netip.Addr) bool {
	const attachTime = 10 * time.Second
	info, err := os.Stat(filepath.Join(r.leaseDir, ip.String()))
	return err == nil && time.Since(info.ModTime()).Abs() > attachTime
}

// leases gives the addresses by sandbox ID. Each is the name of a file whose first line is that ID.
func (r *sandboxReader) leases() (map[string][]netip.Addr, error) {
	leases := map[string][]netip.Addr{}
	entries, failure := os.ReadDir(r.leaseDir)
	if errors.Is(failure, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		ip, err := netip.ParseAddr(entry.Name())
		if err != nil {
			continue
		}
		text, err := os.ReadFile(filepath.Join(r.leaseDir, entry.Name()))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			failure = err
		}
		if lines := strings.Fields(string(text)); len(lines) > 0 {
			leases[lines[0]] = append(leases[lines[0]], ip)
		}
	}
	return leases, failure
}

// identify gives the zero Sandbox for one that is not in the cache.
func (r *sandboxReader) identify(id string) Sandbox {
	if strings.HasPrefix(id, host.ProbeIDPrefix) {
		return Sandbox{Probe: true}
	}
	cni := libcni.NewCNIConfigWithCacheDir(nil, r.cacheDir, nil)
	attachments, _ := cni.GetCachedAttachments(id) // its address stays shut
	for _, a := range attachments {
		if a.Network != podnet.NetworkName {
			continue
		}
		cached, _ := cni.GetNetworkListCachedResult(
			&libcni.NetworkConfigList{Name: a.Network, CNIVersion: host.CNIVersion}, &libcni.RuntimeConf{ContainerID: id, IfName: a.IfName})
		result, current := cached.(*types100.Result)
		if !current {
			continue
		}
		args := map[string]string{}
		for _, pair := range a.CniArgs {
			args[pair[0]] = pair[1]
		}
		sandbox := Sandbox{Namespace: args["K8S_POD_NAMESPACE"], Name: args["K8S_POD_NAME"], UID: args["K8S_POD_UID"]}
		for _, link := range result.Interfaces {
			if link.Sandbox == "" && link.Name != host.PodBridge {
				sandbox.Link = link.Name
			}
		}
		return sandbox
	}
	return Sandbox{}
}
