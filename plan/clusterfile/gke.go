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
	gkeZone     = regexp.MustCompile(`-[a-z]$`)
)

// regionZones is how many zones a regional cluster spans, unless it lists them.
const regionZones = 3

func (c *conversion) gke(top *section) {
	r := c.r
	name, properties := c.gkeProperties(top)
	if properties == nil {
		return
	}
	c.name(name, "gke")
	c.gkeVersion(properties)
	c.Provider = cmp.Or(c.Provider, Container)
	c.set("provider", value{path: "--provider"}, string(c.Provider))
	c.gkeHosts(properties)

	management := c.in("management")
	management.set("autoRepair", properties.take("autoRepair"), r.flag(properties.take("autoRepair"), false))
	switch at := properties.take("autoUpgrade"); {
	case !r.flag(at, false):
		properties.leaveOut("nothing upgrades by itself", "remove it", "maintenanceWindowDuration")
	case followable(c.Image):
		management.set("autoUpgrade", at, true)
		if window := properties.take("maintenanceWindowDuration"); window.given() {
			// ISO 8601's PT4H30M is Go's 4h30m.
			management.in("maintenanceWindow").set("duration", window, strings.TrimPrefix(strings.ToLower(r.text(window)), "pt"))
		}
	default:
		const why, remedy = "upgrades come from a registry", "push the image, and give it as --image registry.example.com/kubernetes:" + defaultKubernetes
		properties.leaveOut(why, remedy, "autoUpgrade", "maintenanceWindowDuration")
	}

	enable := func(addon string, at value, differs string) {
		c.in("addons", addon).set("enabled", at, true)
		r.warn(at, differs, "remove addons."+addon+" if you do not want it")
	}
	if at := properties.take("monitoringService"); !strings.EqualFold(r.text(at), "none") {
		enable(plan.MetricsServer, at, "monitoring here is metrics-server, which keeps no history")
	}
	if at := properties.take("loggingService"); !strings.EqualFold(r.text(at), "none") {
		enable(plan.Logging, at, "logging here is Fluent Bit, which sends logs only to the outputs that you give it")
	}
	if at := properties.take("httpLoadBalancing"); r.flag(at, true) {
		enable(plan.Ingress, at, ingressDiffers)
	}
}

// gkeProperties finds them in a configuration of Deployment Manager, or takes the file for the properties themselves.
func (c *conversion) gkeProperties(top *section) (name value, properties *section) {
	r, resources := c.r, top.take("resources")
	top.take("imports")
	if !resources.given() {
		if !top.take("properties").given() {
			return top.take("name"), top
		}
		top.take("type")
		return top.take("name"), top.sub("properties")
	}
	for _, item := range r.items(resources) {
		switch kind := r.mapping(item).get("type"); {
		case !gkeTemplate.MatchString(r.text(kind)):
			r.warn(item, "is left out: it is not a GKE cluster", "create it in another way")
		case properties != nil:
			r.fail(item, fmt.Sprintf("a second cluster follows the one at line %d", name.line), "keep one cluster in each file")
		default:
			resource := r.section(item)
			resource.take("type")
			name, properties = resource.take("name"), resource.sub("properties")
		}
	}
	if properties == nil {
		r.fail(resources, "holds no GKE cluster", "a cluster's type ends in gke_provider_cluster.jinja")
	}
	return name, properties
}

// gkeVersion takes the first that is given, since masters and nodes run one version here.
func (c *conversion) gkeVersion(properties *section) {
	all := []value{properties.take("initialClusterVersion"), properties.take("currentMasterVersion"), properties.take("nodeVersion")}
	chosen := all[max(0, slices.IndexFunc(all, value.given))]
	for _, at := range all {
		if at.given() && c.r.text(at) != c.r.text(chosen) {
			c.r.warn(at, "is left out: all hosts run the version of "+chosen.path, "check spec.image")
		}
	}
	c.image(chosen)
}

func (c *conversion) gkeHosts(properties *section) {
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
	if c.Provider != AliCloud {
		properties.leaveOut("only with ALI_CLOUD do the masters make hosts", "change the number of nodes, and apply", "autoscaling")
	} else if scales := properties.take("autoscaling"); r.flag(scales, false) {
		c.in("nodes", "autoscaling").set("minCount", scales, nodes)
		c.in("nodes", "autoscaling").set("maxCount", scales, 2*nodes)
		c.in("alicloud").set("ramRole", scales, "sealer-masters")
		c.in("ssh").set("pk", scales, "~/.ssh/id_rsa")
		r.warn(scales, "needs a RAM role for the masters, and a key", "check alicloud.ramRole and ssh.pk")
	}

	imageAt := properties.take("imageType")
	imageType := strings.ToLower(r.text(imageAt))
	ubuntu := c.Provider == Container && strings.HasPrefix(imageType, "ubuntu")
	if imageType != "" && !ubuntu {
		r.warn(imageAt, "is left out: the hosts run the provider's usual system", "see osImage")
	}
	if c.Provider == BareMetal {
		r.warn(
			properties.value,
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
			c.in(pool.name).add("ipList", at, fmt.Sprintf("%s-%d.invalid", []plan.Role{plan.Master, plan.Worker}[i], n))
		}
		if ubuntu {
			c.in(pool.name).set("osImage", imageAt, "ubuntu:24.04")
		}
	}
}
