package clusterfile

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/sealer-seed/sealer/plan"
)

func renderPools(s plan.Spec, like *File) (pools []object) {
	for _, p := range s.Pools {
		var hosts []string
		for _, h := range s.Hosts {
			if h.Pool == p.Name && h.Removal != plan.Removed && (like.Provider == BareMetal || s.MadeFor(h) == "") {
				hosts = append(hosts, listedName(s, h, like))
			}
		}
		p.Containerd.Config, _ = p.Containerd.HideHeaders()
		pool := renderShape(p.Shape)
		maps.Copy(pool, object{
			"name": p.Name, "hosts": hosts, "labels": p.Labels, "taints": taintTexts(p.Taints), "kubelet": p.Kubelet,
			"containerd": p.Containerd, "files": renderFiles(p.Files, "pools/"+p.Name),
		})
		if like.Provider != BareMetal && (p.Count > 0 || hosts == nil) {
			pool["count"] = p.Count
		}
		pools = append(pools, pool)
	}
	return pools
}

// listedName leaves out the serial of a cloud's instance.
func listedName(s plan.Spec, h plan.Host, like *File) string {
	name, made := plan.ParseInstanceName(s.Name, h.Address)
	if !made || like.Provider != AliCloud {
		return h.Address
	}
	name.Serial = 0
	return name.In(s.Name)
}

func renderShape(s plan.Shape) object {
	fields := object{"osImage": s.OSImage, "instanceType": s.InstanceType, "dataDisks": s.DataDisksGiB}
	for name, size := range map[string]float64{"cpu": s.CPU, "memory": s.MemoryGiB, "systemDisk": float64(s.SystemDiskGiB)} {
		if size > 0 {
			fields[name] = size
		}
	}
	return fields
}

// renderFiles shows no content. What was inline is to come from a file below dir.
func renderFiles(files []plan.File, dir string) (all []object) {
	for _, f := range files {
		inline := dir
		if len(f.Roles) == 1 {
			inline += "-" + string(f.Roles[0])
		}
		source := cmp.Or(f.FromFile, path.Join(inline, f.Path))
		all = append(all, object{"path": f.Path, "fromFile": source, "mode": fmt.Sprintf("%04o", uint32(f.Mode)), "roles": f.Roles})
	}
	return all
}

func taintTexts(taints []plan.Taint) (texts []string) {
	for _, t := range taints {
		texts = append(texts, t.String())
	}
	return texts
}

// lessItsPool leaves a host only the labels and taints that its pool does not give it.
func lessItsPool(s plan.Spec, h plan.Host) plan.Host {
	pool := s.PoolNamed(h.Pool)
	h.Labels = maps.Clone(h.Labels)
	maps.DeleteFunc(h.Labels, func(key, value string) bool {
		common, given := pool.Labels[key]
		return given && common == value
	})
	h.Taints = slices.DeleteFunc(slices.Clone(h.Taints), func(t plan.Taint) bool { return slices.Contains(pool.Taints, t) })
	return h
}
