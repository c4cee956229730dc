package clusterfile

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/sealer-seed/sealer/plan"
)

// This file reads spec.pools. pools.go has masters and nodes.

const (
	maxPools = 100
	// maxNamesLength is for the names of a cluster and a pool together. With a number and a serial, they make a host's name.
	maxNamesLength = 45
)

var sizeFields = []string{"cpu", "memory", "systemDisk", "dataDisks", "instanceType", "osImage"}

// namedPools fills in f's, and gives the place of each. It follows f's own files.
func (r *reader) namedPools(f *File, v value) (places []mapping) {
	for m := range r.listOf(v, slices.Concat([]string{"name", "hosts", "count"}, sizeFields, hostFields)...) {
		if len(places) == maxPools {
			r.fail(v, fmt.Sprintf("lists more than %d pools", maxPools), "list fewer")
			break
		}
		p := plan.Pool{
			Name: r.poolName(f, m.get("name")), Shape: r.sizes(m, f.Provider),
			Kubelet: r.kubelet(m.get("kubelet")), Files: r.files(m.get("files"), f.DataRoot, f.Files),
		}
		p.Labels, p.Taints = r.labels(m.get("labels")), r.taints(m.get("taints"))
		p.Containerd = r.containerd(m.get("containerd"), slices.Concat(f.Files, p.Files))
		p.Count = r.poolCount(f, m, p.Name)
		f.Pools, places = append(f.Pools, p), append(places, m)
	}
	return places
}

var hostFields = []string{"labels", "taints", "kubelet", "containerd", "files"}

func (r *reader) poolName(f *File, at value) string {
	name := r.required(at, "name the pool, such as gpu")
	r.check(at, name == "" || len(content.IsDNS1123Label(name)) == 0, "use at most 63 lower-case letters, digits and dashes")
	if f.PoolNamed(name).Name != "" {
		r.fail(at, "is the name of an earlier pool", "give each pool its own")
		return ""
	}
	return name
}

func (r *reader) poolCount(f *File, m mapping, name string) int {
	at, listed := m.get("count"), !m.get("hosts").empty()
	count, counted := r.integer(at, 0, maxHosts)
	sized := slices.ContainsFunc(sizeFields, func(field string) bool { return !m.get(field).empty() })
	switch {
	case counted && f.Provider == BareMetal:
		r.fail(at, "applies only to a provider that makes hosts", "list the pool's hosts under hosts")
	case counted && listed:
		r.fail(at, "cannot be given beside hosts", "keep count for workers that are made for the pool, or hosts for some of masters and nodes")
	case counted && len(f.Name)+len(name) > maxNamesLength:
		r.fail(m.get("name"), "makes the names of its hosts too long", fmt.Sprintf("use at most %d characters", maxNamesLength-len(f.Name)))
	case !at.given() && sized && f.Provider != BareMetal:
		r.fail(m.value, "has a size, which only the hosts that its count makes can have", "give count, or size them under masters and nodes")
	case !at.given() && !listed:
		r.warn(m.value, "has no host", "give hosts, or with a provider that makes hosts, count")
	case name != "":
		return count
	}
	return 0
}

// containerd checks the runtimes' binaries against the pool's files, of which the last at a path wins.
func (r *reader) containerd(v value, files []plan.File) plan.Containerd {
	m := r.fields(v, "runtimes", "config")
	c := plan.Containerd{Config: r.scalar(m.get("config"))}
	modes := map[string]bool{}
	for _, f := range files {
		modes[f.Path] = f.Mode&0o100 != 0
	}
	for item := range r.listOf(m.get("runtimes"), "name", "binary") {
		at := item.get("name")
		runtime := plan.Runtime{Name: r.required(at, "name the runtime"), Binary: r.hostPath(item.get("binary"), "/usr/bin/crun")}
		r.check(at, len(content.IsDNS1123Label(runtime.Name)) == 0, "use at most 63 lower-case letters, digits and dashes")
		if runtime.Name == "runc" || slices.ContainsFunc(c.Runtimes, func(other plan.Runtime) bool { return other.Name == runtime.Name }) {
			r.fail(at, "is the name of the installer's runtime, or of an earlier one", "choose another")
		}
		if executable, listed := modes[runtime.Binary]; listed && !executable {
			r.fail(item.get("binary"), "is a listed file that is not executable", `give that file mode: "0755"`)
		}
		c.Runtimes = append(c.Runtimes, runtime)
	}
	if err := c.MergeInto(object{}); err != nil {
		r.fail(m.get("config"), err.Error(), "correct that; spec.registries, spec.dataRoot and systemImages have the installer's own settings")
	}
	if _, headers := c.HideHeaders(); slices.Contains(headers, plan.HiddenValue) {
		r.fail(m.get("config"), "has "+plan.HiddenValue+" for a header's value, as `sealer-seed get` prints it", "write the real one")
	}
	return c
}

// applyPools follows the overrides, whose labels and taints win.
func (r *reader) applyPools(f *File, hosts *hostList, places []mapping) {
	configOf := func(m mapping) value { return r.mapping(m.get("kubelet")).get("config") }
	byHost := hosts.byAddress()
	for i, m := range places {
		pool := f.Pools[i].Name
		r.checkOutranked(configOf(m), f.KubernetesOn(plan.Host{Pool: pool}).Kubelet.Args)
		for _, item := range r.list(m.get("hosts")) {
			r.joinPool(f, pool, item, r.poolHosts(hosts, byHost, item))
		}
	}
	for _, m := range hosts.members {
		m.Labels, m.Taints = f.PoolNamed(m.Pool).Under(m.Labels, m.Taints)
		if m.override.given() {
			r.checkOutranked(configOf(m.override), f.KubernetesOn(plan.Host{Pool: m.Pool, Kubelet: m.Kubelet}).Kubelet.Args)
		}
	}
}

// poolHosts finds the hosts that an item names. A range may have gaps, so that a host can leave ipList alone.
func (r *reader) poolHosts(hosts *hostList, byHost map[string][]*member, item value) (found []*member) {
	s, ok := r.span(item)
	if !ok || !r.check(item, s.size <= maxHosts, fmt.Sprintf("write a range of at most %d addresses", maxHosts)) {
		return nil
	}
	for _, e := range s.endpoints() {
		matches := matching(byHost[foldHost(e.host)], e.port)
		if len(matches) > 1 {
			r.fail(item, "matches several hosts, on different ports", "write address:port as ipList does")
			return nil
		}
		found = append(found, matches...)
	}
	if len(found) == 0 && !hosts.partial {
		r.fail(item, "matches no host", "write addresses of masters.ipList or nodes.ipList, or <cluster>-master-<n> for a host that is made")
	}
	return found
}

func (r *reader) joinPool(f *File, pool string, at value, members []*member) {
	for _, m := range members {
		if m.Pool != "" && m.Pool != pool {
			r.fail(at, "names a host of the pool "+m.Pool, "keep each host in one pool, and give single hosts more in hostOverrides")
			return
		}
		if m.Role == plan.Worker && f.Cloud.RAMRole != "" {
			r.fail(at, "names one of the nodes, which the masters replace with workers that are in no pool", "give the pool a count instead")
			return
		}
		m.Pool = pool
	}
}
