package clusterfile

import (
	"fmt"
	"net/netip"
	"regexp"
	"time"

	"github.com/sealer-seed/sealer/plan"
)

const defaultScalingDelay = 10 * time.Minute

// The limits of ECS and VPC.
const (
	minCloudDiskGiB, maxCloudSystemDiskGiB = 20, 2048
	maxCloudDataDisks                      = 16
	widestVPCBits, narrowestVPCBits        = 8, 28
)

var (
	cloudName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`)
	userName  = regexp.MustCompile(`^[a-z_][a-z0-9_-]{0,31}$`)
)

// alicloud follows the pools and the network.
func (r *reader) alicloud(f *File, spec mapping, n network, hosts *hostList) {
	m := r.fields(spec.get("alicloud"), "region", "zones", "vpcID", "vSwitchIDs", "allowFrom", "ramRole", "replaceAfter")
	nodes := r.mapping(spec.get("nodes"))
	scaling := r.fields(nodes.get("autoscaling"), "minCount", "maxCount", "idleAfter")
	if f.Provider != AliCloud {
		for _, at := range []value{m.value, scaling.value} {
			if !at.empty() {
				r.fail(at, "applies only to provider ALI_CLOUD", "remove it")
			}
		}
		return
	}
	const remedy = "write it as Alibaba Cloud's console shows it"
	name := func(field string) string {
		text := m.text(field)
		r.check(m.get(field), text == "" || cloudName.MatchString(text), remedy)
		return text
	}
	c := plan.Cloud{
		Region: name("region"), VPCID: name("vpcID"), RAMRole: name("ramRole"), Workers: f.Nodes.Shape,
		Zones: r.each(m.get("zones"), remedy, cloudName.MatchString), VSwitchIDs: r.each(m.get("vSwitchIDs"), remedy, cloudName.MatchString),
		Scale: plan.Scale{Min: f.Nodes.Count, Max: f.Nodes.Count},
	}
	r.check(m.get("vSwitchIDs"), len(c.VSwitchIDs) == 0 || c.VPCID != "", "also give their vpcID")
	for _, item := range r.items(m.get("allowFrom")) {
		from, err := netip.ParsePrefix(r.text(item))
		if single, plain := netip.ParseAddr(r.text(item)); plain == nil {
			from, err = single.Prefix(single.BitLen())
		}
		if r.check(item, err == nil && from.Addr().Is4() && from == from.Masked(), "write an IPv4 address, or a range such as 203.0.113.0/24") {
			c.AllowFrom = append(c.AllowFrom, from)
		}
	}
	if c.RAMRole != "" {
		c.ReplaceAfter = r.duration(m.get("replaceAfter"), time.Second, 30*24*time.Hour, defaultScalingDelay)
		if f.SSH.PK == "" {
			r.fail(m.get("ramRole"), "needs ssh.pk, since the masters that make workers never learn a password", "give a key")
		}
	} else if at := m.get("replaceAfter"); at.given() {
		r.fail(at, "has no effect without ramRole", "give the masters a role, or remove it")
	}
	if !scaling.empty() {
		c.Scale = r.scale(f, scaling, nodes.get("count"))
		if c.RAMRole == "" {
			r.fail(scaling.value, "needs alicloud.ramRole, with which the masters make and delete workers", "name that role")
		}
	}
	f.Cloud = c

	login := r.mapping(spec.get("ssh"))
	r.check(login.get("user"), f.SSH.User == "" || userName.MatchString(f.SSH.User), "write a lower-case name, which the hosts will get")
	if f.SSH.Port != 0 && f.SSH.Port != defaultSSHPort {
		r.fail(login.get("port"), "must be 22 with provider ALI_CLOUD", "remove it")
	}
	for _, h := range hosts.members {
		if at := h.override.get("nodeName"); at.given() {
			r.fail(at, "cannot be given with provider ALI_CLOUD, where a host and its successor run side by side", "remove it")
		}
	}
	r.avoidCloudServices(n)
	if c.VPCID == "" && n.node.IsValid() {
		r.checkVPCRange(n.node)
	}
}

func (r *reader) checkVPCRange(c cidr) {
	if c.Bits() < widestVPCBits || c.Bits() > narrowestVPCBits || !c.Addr().IsGlobalUnicast() {
		r.fail(c.at, fmt.Sprintf("%s cannot be the range of a VPC", c.Prefix),
			fmt.Sprintf("use a private range with a mask from /%d to /%d", widestVPCBits, narrowestVPCBits))
	}
}

func (r *reader) scale(f *File, m mapping, count value) plan.Scale {
	r.required(m.get("maxCount"), "give the most workers that may be made")
	s := plan.Scale{
		Min:       r.number(m.get("minCount"), 0, maxHosts, f.Nodes.Count),
		IdleAfter: r.duration(m.get("idleAfter"), time.Second, 30*24*time.Hour, defaultScalingDelay),
	}
	s.Max = r.number(m.get("maxCount"), max(s.Min, 1), maxHosts-f.Masters.Count-f.Workers()+f.Nodes.Count, max(s.Min, f.Nodes.Count))
	if !count.given() {
		f.Nodes.Count = s.Min
	}
	r.check(count, f.Nodes.Count >= s.Min && f.Nodes.Count <= s.Max, "write a number from minCount to maxCount, which the cluster starts with")
	return s
}

func (r *reader) avoidCloudServices(n network) {
	what := fmt.Sprintf("covers %s, where Alibaba Cloud has its resolvers and metadata", plan.CloudServices)
	if usable := plan.LargestPartOutside(n.PodCIDR, plan.CloudServices); n.pod.IsValid() && !usable.IsValid() {
		r.fail(n.pod.at, n.pod.describe()+" "+what, "choose another range")
	} else if usable != n.PodCIDR {
		r.warn(
			n.pod.at,
			fmt.Sprintf("%s %s, so pods use only %s", n.pod.describe(), what, usable),
			"a private range such as 10.244.0.0/16 avoids the cloud's other services too",
		)
	}
	for _, c := range []cidr{n.svc, n.node} {
		if c.Overlaps(netip.MustParsePrefix("100.64.0.0/10")) {
			r.fail(c.at, c.describe()+" is in 100.64.0.0/10, which Alibaba Cloud keeps for itself", "choose a private range")
		}
	}
}
