package clusterfile

import (
	"fmt"

	"github.com/sealer-seed/sealer/plan"
)

const (
	maxHosts     = 1000
	maxMasters   = 7
	maxCPU       = 1024
	maxMemoryGiB = 16384
	maxDiskGiB   = 65536
)

var poolFields = append([]string{"ipList", "count"}, sizeFields...)

// declaredPool is masters or nodes before its ranges are expanded.
type declaredPool struct {
	Pool
	role  plan.Role
	spans []span
	size  int64
	// sizeAt is the field that gives size: ipList or count.
	sizeAt value
	// partial means that a mistake, already reported, hides some hosts.
	partial bool
}

// pools fills in f's pools and returns their hosts.
func (r *reader) pools(f *File, spec mapping) *hostList {
	mastersAt := r.fields(spec.get("masters"), append([]string{"schedulable"}, poolFields...)...)
	nodesAt := r.fields(spec.get("nodes"), append([]string{"autoscaling"}, poolFields...)...)
	masters, nodes := r.pool(mastersAt, plan.Master, f.Provider), r.pool(nodesAt, plan.Worker, f.Provider)

	switch {
	case masters.size > maxMasters:
		r.fail(
			masters.sizeAt,
			fmt.Sprintf("%d masters are more than the limit of %d", masters.size, maxMasters),
			"keep 3 or 5, and make the rest nodes",
		)
		masters = declaredPool{partial: true}
	case !masters.partial && masters.size == 0 && f.Provider == BareMetal:
		r.fail(masters.sizeAt, "the cluster has no master", "list at least one address")
	case !masters.partial && masters.size == 0:
		r.fail(masters.sizeAt, "the cluster has no master", "set count to 1 or more")
	case !masters.partial && masters.size%2 == 0:
		r.warn(
			masters.sizeAt,
			fmt.Sprintf("%d masters survive no more failures than %d, since etcd needs a majority", masters.size, masters.size-1),
			"use an odd number",
		)
	}
	if total := masters.size + nodes.size + int64(f.Workers()); total > maxHosts {
		r.fail(
			nodes.sizeAt,
			fmt.Sprintf("%d hosts are more than the limit of %d", total, maxHosts),
			"check the count and both ends of each range",
		)
		nodes = declaredPool{partial: true}
		for i := range f.Pools {
			f.Pools[i].Count = 0
		}
	}
	masters.Count, nodes.Count = int(masters.size), int(nodes.size)
	f.Masters, f.Nodes = masters.Pool, nodes.Pool

	f.MastersSchedulable = f.Workers() == 0 && nodesAt.get("autoscaling").empty()
	if schedulable := r.boolean(mastersAt.get("schedulable")); schedulable != nil {
		f.MastersSchedulable = *schedulable
	}
	return r.hostList(f, masters, nodes)
}

func (r *reader) pool(m mapping, role plan.Role, provider Provider) declaredPool {
	p := declaredPool{Pool: Pool{Shape: r.sizes(m, provider)}, role: role}
	ipList, countAt := m.get("ipList"), m.get("count")
	count, counted := r.integer(countAt, 0, maxHosts)
	if provider == Container || provider == AliCloud {
		if !ipList.empty() {
			r.warn(ipList, fmt.Sprintf("has no effect with provider %s, which makes the hosts", provider), "remove it, or use provider: BAREMETAL")
		}
		p.size, p.sizeAt, p.partial = int64(count), countAt, m.malformed || (countAt.given() && !counted)
		return p
	}

	before := len(r.mistakes)
	for _, item := range r.list(ipList) {
		if s, ok := r.span(item); ok {
			p.spans = append(p.spans, s)
			p.size += s.size
		}
	}
	p.sizeAt, p.partial = ipList, m.malformed || provider == "" || len(r.mistakes) > before
	if !counted || p.partial || int64(count) == p.size {
		return p
	}
	if message := fmt.Sprintf("is %d, but ipList holds %d", count, p.size); p.size == 0 {
		r.fail(countAt, message, "list every host and remove count, or choose a provider that makes hosts")
	} else {
		r.warn(countAt, message+", and only that counts", "remove it")
	}
	return p
}

// sizes reads what describes a machine, and keeps what the provider can honour.
func (r *reader) sizes(m mapping, provider Provider) plan.Shape {
	p := plan.Shape{
		CPU:          r.amount(m.get("cpu"), "CPUs", maxCPU),
		MemoryGiB:    r.amount(m.get("memory"), "GiB", maxMemoryGiB),
		OSImage:      r.word(m.get("osImage")),
		InstanceType: r.word(m.get("instanceType")),
	}
	leastDisk, mostSystemDisk := 1, maxDiskGiB
	if provider == AliCloud {
		leastDisk, mostSystemDisk = minCloudDiskGiB, maxCloudSystemDiskGiB
	}
	p.SystemDiskGiB, _ = r.integer(m.get("systemDisk"), leastDisk, mostSystemDisk)
	for _, item := range r.list(m.get("dataDisks")) {
		if size, ok := r.integer(item, leastDisk, maxDiskGiB); ok {
			p.DataDisksGiB = append(p.DataDisksGiB, size)
		}
	}
	if count := len(p.DataDisksGiB); provider == AliCloud && count > maxCloudDataDisks {
		r.fail(
			m.get("dataDisks"),
			fmt.Sprintf("lists %d disks, and ECS makes an instance with at most %d", count, maxCloudDataDisks),
			"list fewer",
		)
	}

	var unused []string
	switch provider {
	case BareMetal:
		unused, p = []string{"cpu", "memory", "osImage", "systemDisk", "dataDisks", "instanceType"}, plan.Shape{}
	case Container:
		unused, p = []string{"systemDisk", "dataDisks", "instanceType"}, plan.Shape{CPU: p.CPU, MemoryGiB: p.MemoryGiB, OSImage: p.OSImage}
	}
	for _, name := range unused {
		if v := m.get(name); !v.empty() {
			r.warn(v, fmt.Sprintf("has no effect with provider %s", provider), "remove it")
		}
	}
	return p
}
