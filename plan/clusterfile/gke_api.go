package clusterfile

import (
	"cmp"
	"fmt"
	"path"
	"strings"

	"github.com/sealer-seed/sealer/plan"
)

// This file reads the Cluster and the NodePool of GKE's own API.

const googlesOwn = "they have no equivalent here"

var gkeEffects = map[string]string{"NO_SCHEDULE": "NoSchedule", "PREFER_NO_SCHEDULE": "PreferNoSchedule", "NO_EXECUTE": "NoExecute"}

// gkeCluster is the conversion of one Cluster. All its node pools become the one pool of nodes.
type gkeCluster struct {
	*conversion
	overrides hostOverrides
	// zones is the number of those in which a pool has nodes, unless it lists its own.
	zones int
	// nodes, fewest and most are totals of the pools so far.
	nodes, fewest, most int
	// Each is the place of a pool's field that asks for it.
	scales, upgrades, neverRepairs, imageType value
}

// gkeAPI reads a request to create a cluster, or a cluster alone. pools are those that are resources of their own.
func (c *conversion) gkeAPI(name value, request *section, pools []value) {
	r, cluster := c.r, request
	if request.take("cluster").given() {
		cluster = request.sub("cluster")
	}
	c.name(firstGiven(cluster.take("name"), name), "gke")
	c.gkeVersion(cluster.take("currentMasterVersion"), cluster.take("initialClusterVersion"))
	c.gkeProvider()

	g := &gkeCluster{conversion: c, overrides: hostOverrides{spec: c.draft}}
	at := firstGiven(request.take("parent"), request.take("location"), request.take("region"), request.take("zone"), cluster.take("location"))
	masters := 1
	if at.given() && !gkeZone.MatchString(path.Base(r.text(at))) && at.node != request.take("zone").node {
		masters = regionZones
	}
	g.zones = cmp.Or(len(cluster.items("locations")), masters)
	// These fix the order of the output.
	c.in("masters")
	c.in("nodes")
	pools = append(cluster.items("nodePools"), pools...)
	if count := cluster.take("initialNodeCount"); !count.blank() || len(pools) == 0 {
		g.addNodes(count, cmp.Or(r.number(count, 0, maxHosts, 0), 1)*g.zones, cluster.sub("nodeConfig"))
	}
	for _, pool := range pools {
		g.pool(r.section(pool))
	}
	r.warn(cluster.value, fmt.Sprintf("gives %d master(s), and %d node(s) for all its pools and zones", masters, g.nodes), "check the counts")
	c.gkeHosts(cluster.value, g.imageType, masters, g.nodes)
	if g.scales.given() {
		c.gkeAutoscaling(g.scales, g.fewest, g.most)
	}
	g.network(cluster)
	g.management(cluster)

	addons := cluster.sub("addonsConfig")
	balancing := r.mapping(addons.take("httpLoadBalancing")).get("disabled")
	c.gkeAddons(cluster.take("monitoringService"), cluster.take("loggingService"), balancing, !r.flag(balancing, false))
	request.take("projectId")
	for _, rest := range []*section{addons, cluster, request} {
		rest.leaveOutRest(googlesOwn, doWithout)
	}
}

func firstGiven(values ...value) value {
	for _, v := range values {
		if v.given() {
			return v
		}
	}
	return values[0]
}

func (g *gkeCluster) pool(pool *section) {
	r, count := g.r, pool.take("initialNodeCount")
	zones := cmp.Or(len(pool.items("locations")), g.zones)
	nodes, scaling := r.number(count, 0, maxHosts, 0)*zones, pool.sub("autoscaling")
	// Limits are for each zone, unless they are called total.
	limit := func(name string) int {
		return cmp.Or(r.number(scaling.take("total"+name), 0, 1<<20, 0), r.number(scaling.take(name), 0, 1<<20, 0)*zones)
	}
	fewest, most := limit("MinNodeCount"), limit("MaxNodeCount")
	scales := r.flag(scaling.take("enabled"), false)
	if scales {
		g.scales, nodes = scaling.take("enabled"), max(nodes, fewest)
	}
	g.addNodes(count, nodes, pool.sub("config"))
	if scales {
		g.fewest, g.most = g.fewest+fewest-nodes, g.most+max(most-nodes, 0)
	}
	management := pool.sub("management")
	if at := management.take("autoUpgrade"); r.flag(at, false) {
		g.upgrades = at
	}
	if at := management.take("autoRepair"); !r.flag(at, true) {
		g.neverRepairs = at
	}
	pool.take("name")
	pool.leaveOut("all hosts run one version", "check spec.image", "version")
	for _, rest := range []*section{scaling, management, pool} {
		rest.leaveOutRest(googlesOwn, doWithout)
	}
}

// addNodes gives the next nodes the labels and taints of a NodeConfig.
func (g *gkeCluster) addNodes(at value, count int, config *section) {
	r, labels, taints := g.r, g.r.mapping(config.take("labels")).entries, config.items("taints")
	g.imageType = firstGiven(g.imageType, config.take("imageType"))
	config.take("imageType")
	config.leaveOutRest("the provider decides the machines", "see cpu, memory and instanceType")
	if g.nodes+count > maxHosts || count*(len(labels)+len(taints)) > maxValues {
		r.fail(at, fmt.Sprintf("passes the limit of %d hosts, or of %d values", maxHosts, maxValues), "split the cluster")
		return
	}
	for n := g.nodes + 1; n <= g.nodes+count && len(labels)+len(taints) > 0; n++ {
		override := g.overrides.of(g.gkeHost(plan.Worker, n), config.value)
		for _, e := range labels {
			override.in("labels").set(e.key, e.value, r.text(e.value))
		}
		for _, item := range taints {
			taint := r.mapping(item)
			effect := cmp.Or(gkeEffects[taint.text("effect")], taint.text("effect"))
			override.add("taints", item, strings.TrimSuffix(taint.text("key")+"="+taint.text("value"), "=")+":"+effect)
		}
	}
	g.nodes, g.fewest, g.most = g.nodes+count, g.fewest+count, g.most+count
}

func (g *gkeCluster) network(cluster *section) {
	policy := cluster.sub("ipAllocationPolicy")
	for _, given := range []struct {
		name string
		at   value
	}{
		{"podCIDR", firstGiven(policy.take("clusterIpv4CidrBlock"), cluster.take("clusterIpv4Cidr"))},
		{"svcCIDR", firstGiven(policy.take("servicesIpv4CidrBlock"), cluster.take("servicesIpv4Cidr"))},
	} {
		if text := g.r.text(given.at); strings.HasPrefix(text, "/") {
			g.r.warn(given.at, "is left out: it gives only a size", "write a whole range in network."+given.name)
		} else {
			g.setRange(given.name, given.at, text)
		}
	}
	policy.leaveOutRest(googlesOwn, doWithout)
	g.networkPolicy(cluster.take("networkPolicy"))
}

func (g *gkeCluster) management(cluster *section) {
	if g.neverRepairs.given() {
		g.in("management").set("autoRepair", g.neverRepairs, false)
	}
	if !g.upgrades.given() || !g.gkeUpgrades(g.upgrades) {
		return
	}
	policy := cluster.sub("maintenancePolicy")
	window := policy.sub("window")
	// GKE's daily window is in UTC and lasts four hours, as ours does by default.
	daily := window.sub("dailyMaintenanceWindow")
	g.in("management", "maintenanceWindow").setText("start", daily.take("startTime"))
	for _, rest := range []*section{daily, window, policy} {
		rest.leaveOutRest(googlesOwn, "see management.maintenanceWindow")
	}
}
