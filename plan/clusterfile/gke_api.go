package clusterfile

import (
	"cmp"
	"fmt"
	"path"
	"strings"
)

// This file reads the Cluster and the NodePool of GKE's own API.

const googlesOwn = "they have no equivalent here"

// gkeCluster is the conversion of one Cluster.
type gkeCluster struct {
	*conversion
	// zones is the number of those in which a pool has nodes, unless it lists its own.
	zones int
	// workers counts those of all pools so far. nodes counts those of spec.nodes, which one pool may have become.
	workers, nodes int
	hasNodes       bool
	poolNames      map[string]bool
	// scaled is the pool that has become spec.nodes, if it is autoscaled.
	scaled gkePool
	// Each is the place of a pool's field that asks for it.
	upgrades, neverRepairs, imageType value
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

	g := &gkeCluster{conversion: c}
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
		nodes := cmp.Or(r.number(count, 0, maxHosts, 0), 1) * g.zones
		g.addPool(gkePool{at: count, count: nodes, config: cluster.sub("nodeConfig"), unpooled: true})
	}
	for _, pool := range pools {
		g.pool(r.section(pool))
	}
	g.autoscaleNodes()
	r.warn(
		cluster.value,
		fmt.Sprintf("gives %d master(s), and %d node(s) for all its pools and zones", masters, g.workers),
		"check the counts",
	)
	if c.Provider == BareMetal {
		g.nodes = g.workers
	}
	c.gkeHosts(cluster.value, g.imageType, masters, g.nodes)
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
