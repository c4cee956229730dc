package clusterfile

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/sealer-seed/sealer/plan"
)

// This file turns GKE's node pools into ours.

// defaultMaxPods is both the kubelet's and GKE's, which writes it into each pool that it describes.
const defaultMaxPods = 110

var (
	gkeEffects = map[string]string{"NO_SCHEDULE": "NoSchedule", "PREFER_NO_SCHEDULE": "PreferNoSchedule", "NO_EXECUTE": "NoExecute"}

	gkeMachine       = regexp.MustCompile(`^\w+-(standard|highmem|highcpu)-([1-9]\d{0,2})$`)
	gkeCustomMachine = regexp.MustCompile(`^(?:\w+-)?custom-([1-9]\d{0,2})-([1-9]\d{2,6})(?:-ext)?$`)
	// gkeGiBPerCPU is the most that the general-purpose series have.
	gkeGiBPerCPU = map[string]int{"standard": 4, "highmem": 8, "highcpu": 2}
)

// gkePool is a NodePool, or the nodes that a cluster describes itself.
type gkePool struct {
	at, name, maxPods value
	config            *section
	count             int
	// scales is the place of the field that turns autoscaling on.
	scales       value
	fewest, most int
	unpooled     bool
}

func (g *gkeCluster) pool(pool *section) {
	r, scaling := g.r, pool.sub("autoscaling")
	zones := cmp.Or(len(pool.items("locations")), g.zones)
	// Limits are for each zone, unless they are called total.
	limit := func(name string) int {
		return cmp.Or(r.number(scaling.take("total"+name), 0, 1<<20, 0), r.number(scaling.take(name), 0, 1<<20, 0)*zones)
	}
	p := gkePool{
		at: pool.value, name: pool.take("name"), config: pool.sub("config"), maxPods: pool.sub("maxPodsConstraint").take("maxPodsPerNode"),
		count: r.number(pool.take("initialNodeCount"), 0, maxHosts, 0) * zones, fewest: limit("MinNodeCount"), most: limit("MaxNodeCount"),
	}
	if at := scaling.take("enabled"); r.flag(at, false) {
		p.scales, p.count = at, max(p.count, p.fewest)
	}
	g.addPool(p)
	management := pool.sub("management")
	if at := management.take("autoUpgrade"); r.flag(at, false) {
		g.upgrades = at
	}
	if at := management.take("autoRepair"); !r.flag(at, true) {
		g.neverRepairs = at
	}
	pool.leaveOut("all hosts run one version", "check spec.image", "version")
	for _, rest := range []*section{scaling, management, pool} {
		rest.leaveOutRest(googlesOwn, doWithout)
	}
}

// addPool makes spec.nodes of a pool that needs nothing but a size, if it is the cluster's own or is to be autoscaled.
func (g *gkeCluster) addPool(p gkePool) {
	r, labels, taints := g.r, g.r.mapping(p.config.take("labels")).entries, p.config.items("taints")
	if g.workers+p.count > maxHosts {
		r.fail(p.at, fmt.Sprintf("passes the limit of %d hosts", maxHosts), "split the cluster")
		return
	}
	pods := cmp.Or(r.number(p.maxPods, 1, 1<<16, 0), defaultMaxPods)
	plain := len(labels)+len(taints) == 0 && pods == defaultMaxPods && !g.hasNodes
	asNodes := plain && (p.unpooled || (p.scales.given() && g.Provider == AliCloud))
	target := g.in("nodes")
	if asNodes {
		g.nodes, g.hasNodes = p.count, true
	} else {
		target = g.newPool(p)
	}
	g.workers += p.count
	g.size(target, p.config)
	for _, e := range labels {
		target.in("labels").set(e.key, e.value, r.text(e.value))
	}
	for _, item := range taints {
		taint := r.mapping(item)
		effect := cmp.Or(gkeEffects[taint.text("effect")], taint.text("effect"))
		target.add("taints", item, strings.TrimSuffix(taint.text("key")+"="+taint.text("value"), "=")+":"+effect)
	}
	if pods != defaultMaxPods {
		target.in("kubelet", "config").set("maxPods", p.maxPods, pods)
	}
	switch {
	case p.scales.given() && asNodes:
		g.scaled = p
	case p.scales.given() && g.Provider != AliCloud:
		g.gkeAutoscaling(p.scales, p.fewest, p.most)
	case p.scales.given():
		r.warn(p.scales, "is left out: only one pool is autoscaled, and it can have no labels, taints or limit of pods",
			"change the pool's count, and apply")
	}
}

// autoscaleNodes follows all pools, since their hosts count against the limit too.
func (g *gkeCluster) autoscaleNodes() {
	if p := g.scaled; p.scales.given() {
		room := maxHosts - regionZones - (g.workers - g.nodes)
		g.gkeAutoscaling(p.scales, p.fewest, max(min(p.most, room), p.count))
	}
}

func (g *gkeCluster) newPool(p gkePool) *draft {
	given, room := g.r.text(p.name), maxNamesLength-len(g.metadata.get("name").node.Value)
	name := notInName.ReplaceAllString(strings.ToLower(given), "-")
	name = strings.Trim(name[:min(len(name), room)], "-")
	for n := len(g.poolNames) + 1; name == "" || g.poolNames[name]; n++ {
		name = fmt.Sprint("p", n)
	}
	if given != "" && name != given {
		g.r.warn(p.name, "is changed, since a pool's name is short, unique and a lower-case DNS label", "check spec.pools")
	}
	put(&g.poolNames, name, true)
	pool := g.addMapping("pools", place(p.at))
	pool.set("name", p.at, name)
	if g.Provider != BareMetal {
		pool.set("count", p.at, p.count)
		return pool
	}
	for n := range p.count {
		pool.add("hosts", p.at, g.gkeHost(plan.Worker, g.workers+n+1))
	}
	return pool
}

// size gives a pool what its provider can honour of a NodeConfig.
func (g *gkeCluster) size(pool *draft, config *section) {
	r, image := g.r, config.take("imageType")
	g.imageType = firstGiven(g.imageType, image)
	if g.Provider == Container && strings.HasPrefix(strings.ToLower(r.text(image)), "ubuntu") {
		pool.set("osImage", image, gkeUbuntu)
	}
	if g.Provider != BareMetal {
		at := config.take("machineType")
		if cpu, memory := machineSize(r.text(at)); cpu > 0 {
			pool.set("cpu", at, cpu)
			pool.set("memory", at, memory)
		} else if at.given() {
			r.warn(at, "is left out: its name does not give its size", "write the pool's cpu and memory")
		}
	}
	if g.Provider == AliCloud {
		at := config.take("diskSizeGb")
		if size := r.number(at, 0, maxDiskGiB, 0); size > 0 {
			pool.set("systemDisk", at, min(max(size, minCloudDiskGiB), maxCloudSystemDiskGiB))
		}
	}
	config.leaveOutRest("the provider decides the machines", "see cpu, memory and instanceType")
}

// machineSize reads a type such as e2-standard-4 or n2-custom-4-8192. It gives zero for any other.
func machineSize(machineType string) (cpu int, memoryGiB float64) {
	if match := gkeMachine.FindStringSubmatch(machineType); match != nil {
		cpu, _ = strconv.Atoi(match[2])
		return cpu, float64(cpu * gkeGiBPerCPU[match[1]])
	}
	if match := gkeCustomMachine.FindStringSubmatch(machineType); match != nil {
		cpu, _ = strconv.Atoi(match[1])
		mebibytes, _ := strconv.Atoi(match[2])
		return cpu, float64(mebibytes) / 1024
	}
	return 0, 0
}
