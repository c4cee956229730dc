package clusterfile

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sealer-seed/sealer/plan"
)

var (
	gkeTemplate = regexp.MustCompile(`gke_provider_cluster(_beta)?\.jinja$`)
	gkeType     = regexp.MustCompile(`^container\.v1\w*\.cluster$|/container-v1\w*:projects\.\w+\.clusters$`)
	gkePoolType = regexp.MustCompile(`^container\.v1\w*\.nodePool$|/container-v1\w*:projects\.\w+\.clusters\.nodePools$`)
	gkeZone     = regexp.MustCompile(`-[a-z]$`)
)

// regionZones is how many zones a regional cluster spans, unless it lists them.
const regionZones = 3

// gkeUbuntu stands in for the Ubuntu of GKE's nodes.
const gkeUbuntu = "ubuntu:24.04"

func (c *conversion) gke(top *section) {
	name, properties, pools := c.gkeProperties(top)
	switch {
	case properties == nil:
		return
	case properties.has("cluster", "nodePools", "initialNodeCount"):
		c.gkeAPI(name, properties, pools)
	default:
		for _, pool := range pools {
			c.r.warn(pool, "is left out: the template's cluster has one pool", "add its nodes to nodes.count")
		}
		c.gkeTemplate(name, properties)
	}
}

// gkeTemplate reads the properties of Google's sample template.
func (c *conversion) gkeTemplate(name value, properties *section) {
	r := c.r
	c.name(name, "gke")
	c.gkeVersion(properties.take("initialClusterVersion"), properties.take("currentMasterVersion"), properties.take("nodeVersion"))
	c.gkeProvider()
	c.gkeZones(properties)

	management := c.in("management")
	management.set("autoRepair", properties.take("autoRepair"), r.flag(properties.take("autoRepair"), false))
	if at := properties.take("autoUpgrade"); !r.flag(at, false) || !c.gkeUpgrades(at) {
		properties.leaveOut("nothing upgrades by itself", "remove it", "maintenanceWindowDuration")
	} else if window := properties.take("maintenanceWindowDuration"); window.given() {
		// ISO 8601's PT4H30M is Go's 4h30m.
		management.in("maintenanceWindow").set("duration", window, strings.TrimPrefix(strings.ToLower(r.text(window)), "pt"))
	}
	balancing := properties.take("httpLoadBalancing")
	c.gkeAddons(properties.take("monitoringService"), properties.take("loggingService"), balancing, r.flag(balancing, true))
}

func (c *conversion) gkeProvider() {
	c.Provider = cmp.Or(c.Provider, Container)
	c.set("provider", value{path: "--provider"}, string(c.Provider))
}

// gkeUpgrades turns automatic upgrades on, and reports whether the image allows that.
func (c *conversion) gkeUpgrades(at value) bool {
	if !followable(c.Image) {
		c.r.warn(at, "is left out: upgrades come from a registry",
			"push the image, and give it as --image registry.example.com/kubernetes:"+defaultKubernetes)
		return false
	}
	c.in("management").set("autoUpgrade", at, true)
	return true
}

func (c *conversion) gkeAddons(monitoring, logging, balancing value, balances bool) {
	r := c.r
	enable := func(addon string, at value, differs string) {
		c.in("addons", addon).set("enabled", at, true)
		r.warn(at, differs, "remove addons."+addon+" if you do not want it")
	}
	if !strings.EqualFold(r.text(monitoring), "none") {
		enable(plan.MetricsServer, monitoring, "monitoring here is metrics-server, which keeps no history")
	}
	if !strings.EqualFold(r.text(logging), "none") {
		enable(plan.Logging, logging, "logging here is Fluent Bit, which sends logs only to the outputs that you give it")
	}
	if balances {
		enable(plan.Ingress, balancing, ingressDiffers)
	}
}

// gkeProperties finds them in a configuration of Deployment Manager, or takes the file for the properties themselves.
func (c *conversion) gkeProperties(top *section) (name value, properties *section, pools []value) {
	r, resources := c.r, top.take("resources")
	top.take("imports")
	top.take("outputs")
	if !resources.given() {
		if !top.take("properties").given() {
			return top.take("name"), top, nil
		}
		top.take("type")
		return top.take("name"), top.sub("properties"), nil
	}
	for _, item := range r.items(resources) {
		kind, given := r.mapping(item).text("type"), new(reader).section(r.mapping(item).get("properties"))
		// A template of one's own often hands its cluster to the API as it is.
		wraps := given.has("cluster") && new(reader).section(given.take("cluster")).has("nodePools", "initialNodeCount")
		switch {
		case gkePoolType.MatchString(kind):
			pools = append(pools, given.take("nodePool"))
		case !gkeTemplate.MatchString(kind) && !gkeType.MatchString(kind) && !wraps:
			r.warn(item, "is left out: it is no GKE cluster, or a template that is not known here", "create it in another way")
		case properties != nil:
			r.fail(item, fmt.Sprintf("a second cluster follows the one at line %d", name.line), "keep one cluster in each file")
		default:
			resource := r.section(item)
			resource.take("type")
			resource.take("metadata")
			name, properties = resource.take("name"), resource.sub("properties")
		}
	}
	if properties == nil {
		r.fail(
			resources,
			"holds no GKE cluster",
			"a cluster's type is container.v1.cluster, one of gcp-types/container-v1, or gke_provider_cluster.jinja; "+
				"for another template, give the expanded configuration",
		)
	}
	return name, properties, pools
}

// gkeVersion takes the first that is given, since masters and nodes run one version here.
func (c *conversion) gkeVersion(all ...value) {
	chosen := firstGiven(all...)
	for _, at := range all {
		if at.given() && c.r.text(at) != c.r.text(chosen) {
			c.r.warn(at, "is left out: all hosts run the version of "+chosen.path, "check spec.image")
		}
	}
	c.image(chosen)
}

func (c *conversion) gkeZones(properties *section) {
	r := c.r
	zone, location := properties.take("zone"), properties.take("location")
	at, unused := zone, location
	if api := r.oneOf(properties.take("apiVersion"), "v1", "v1beta1"); !zone.given() || (api == "v1beta1" && location.given()) {
		at, unused = location, zone
	}
	if unused.given() {
		r.warn(unused, "is left out: under this apiVersion, "+at.path+" counts", "remove it")
	}
	masters, nodes := 1, 1
	if at == location && at.given() && !gkeZone.MatchString(r.text(at)) {
		masters, nodes = regionZones, regionZones
	}
	if at.given() {
		r.warn(at, fmt.Sprintf("gives only the number of hosts: %d master(s), and a node for each zone", masters), "check the counts")
	}
	nodesAt := properties.take("locations")
	if zones := commaList(r.text(nodesAt)); len(zones) > 0 {
		nodes = len(slices.Compact(slices.Sorted(slices.Values(zones))))
		r.warn(nodesAt, "gives only the number of nodes, one for each zone", "check the count")
	}
	c.gkeHosts(properties.value, properties.take("imageType"), masters, nodes)
	if scales := properties.take("autoscaling"); r.flag(scales, false) {
		c.gkeAutoscaling(scales, nodes, 2*nodes)
	}
}

func (c *conversion) gkeAutoscaling(at value, fewest, most int) {
	if c.Provider != AliCloud {
		c.r.warn(at, "is left out: only with ALI_CLOUD do the masters make hosts", "change the number of nodes, and apply")
		return
	}
	c.in("nodes", "autoscaling").set("minCount", at, fewest)
	c.in("nodes", "autoscaling").set("maxCount", at, min(most, maxHosts-regionZones))
	c.in("alicloud").set("ramRole", at, "sealer-masters")
	c.in("ssh").set("pk", at, "~/.ssh/id_rsa")
	c.r.warn(at, "needs a RAM role for the masters, and a key", "check alicloud.ramRole and ssh.pk")
}

// gkeHost gives the address under which the Clusterfile knows a host.
func (c *conversion) gkeHost(role plan.Role, n int) string {
	if c.Provider == BareMetal {
		return fmt.Sprintf("%s-%d.invalid", role, n)
	}
	return plan.InstanceName{Role: role, Number: n}.In(c.metadata.get("name").node.Value)
}

func (c *conversion) gkeHosts(at, imageAt value, masters, nodes int) {
	r := c.r
	imageType := strings.ToLower(r.text(imageAt))
	ubuntu := c.Provider == Container && strings.HasPrefix(imageType, "ubuntu")
	if imageType != "" && !ubuntu {
		r.warn(imageAt, "is left out: the hosts run the provider's usual system", "see osImage")
	}
	if c.Provider == BareMetal {
		r.warn(
			at,
			"names no addresses, so those in the Clusterfile are only examples",
			"put your own hosts in masters.ipList and nodes.ipList",
		)
	}
	for i, pool := range []struct {
		name  string
		count int
	}{{"masters", masters}, {"nodes", nodes}} {
		if c.Provider != BareMetal {
			c.in(pool.name).set("count", at, pool.count)
		}
		for n := 1; c.Provider == BareMetal && n <= pool.count; n++ {
			c.in(pool.name).add("ipList", at, c.gkeHost([]plan.Role{plan.Master, plan.Worker}[i], n))
		}
		if ubuntu {
			c.in(pool.name).set("osImage", imageAt, gkeUbuntu)
		}
	}
}
