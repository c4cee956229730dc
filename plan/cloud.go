package plan

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/sealer-seed/sealer/plan/internal/values"
)

// Cloud is what Alibaba Cloud is asked for. It holds no secret.
type Cloud struct {
	Region     string         `json:"region,omitempty"`
	Zones      []string       `json:"zones,omitempty"`
	VPCID      string         `json:"vpcID,omitempty"`
	VSwitchIDs []string       `json:"vSwitchIDs,omitempty"`
	AllowFrom  []netip.Prefix `json:"allowFrom,omitempty"`
	// RAMRole gives the masters their own authority, with which the leader makes and deletes workers.
	RAMRole string `json:"ramRole,omitempty"`
	// ReplaceAfter is how long a worker may be dead before it is replaced.
	ReplaceAfter time.Duration `json:"replaceAfter,omitempty"`
	Workers      Shape         `json:"workers,omitzero"`
	Scale        Scale         `json:"scale,omitzero"`
	// User may log in with AuthorizedKey, and use sudo.
	User          string `json:"user,omitempty"`
	AuthorizedKey string `json:"authorizedKey,omitempty"`
}

// Shape is a machine as the Clusterfile asks for it. A size is zero when it was not given.
type Shape struct {
	CPU           float64 `json:"cpu,omitempty"`
	MemoryGiB     float64 `json:"memory,omitempty"`
	OSImage       string  `json:"osImage,omitempty"`
	InstanceType  string  `json:"instanceType,omitempty"`
	SystemDiskGiB int     `json:"systemDisk,omitempty"`
	DataDisksGiB  []int   `json:"dataDisks,omitempty"`
}

// Digest tells one shape from another. Instances carry it as a tag, so a new field must leave it as it is while unset.
func (s Shape) Digest() string { return values.DigestOf(s)[:12] }

// Scale bounds the number of workers. Without autoscaling, both bounds are the count.
type Scale struct {
	Min int `json:"minCount"`
	Max int `json:"maxCount"`
	// IdleAfter is how long a worker is to be spare before it goes. It is zero without autoscaling.
	IdleAfter time.Duration `json:"idleAfter,omitempty"`
}

// CloudServices holds Alibaba Cloud's resolvers and its metadata service.
var CloudServices = netip.MustParsePrefix("100.100.0.0/16")

// CloudMetadata is the address of that metadata service.
var CloudMetadata = netip.MustParseAddr("100.100.100.200")

// LargestPartOutside gives the largest part of a range that another does not touch, or an invalid prefix.
func LargestPartOutside(whole, avoided netip.Prefix) netip.Prefix {
	if !whole.Overlaps(avoided) {
		return whole
	}
	if whole.Bits() >= avoided.Bits() {
		return netip.Prefix{}
	}
	if lower := Subnet(whole, whole.Bits()+1, 0); !lower.Overlaps(avoided) {
		return lower
	}
	return Subnet(whole, whole.Bits()+1, 1)
}

// Subnet is the nth of an IPv4 range's parts with this many bits.
func Subnet(whole netip.Prefix, bits, n int) netip.Prefix {
	start := whole.Addr().As4()
	binary.BigEndian.PutUint32(start[:], binary.BigEndian.Uint32(start[:])+uint32(n)<<(32-bits))
	return netip.PrefixFrom(netip.AddrFrom4(start), bits)
}

// InstanceName names an instance: its place in its pool, and which of the instances that have had that place it is.
type InstanceName struct {
	Role Role
	// Pool is set for a worker that is made for the Count of one of the spec's Pools.
	Pool           string
	Number, Serial int
}

// Group leaves of a name what all the instances of its pool have in common.
func (s InstanceName) Group() InstanceName { return InstanceName{Role: s.Role, Pool: s.Pool} }

// In gives the name, in a cluster, of the instance, its host and its Node.
func (s InstanceName) In(cluster string) string {
	if s.Pool != "" {
		cluster += "-" + s.Pool
	}
	name := fmt.Sprintf("%s-%s-%d", cluster, s.Role, s.Number)
	if s.Serial > 0 {
		name += fmt.Sprint("-r", s.Serial)
	}
	return name
}

var instanceNamePattern = regexp.MustCompile(`^(.+)-(master|node)-(\d+)(?:-r(\d+))?$`)

// ParseInstanceName reads what In gives.
func ParseInstanceName(cluster, name string) (InstanceName, bool) {
	parts := instanceNamePattern.FindStringSubmatch(name)
	if parts == nil {
		return InstanceName{}, false
	}
	number, _ := strconv.Atoi(parts[3])
	serial, _ := strconv.Atoi(parts[4])
	slot := InstanceName{Role: Role(parts[2]), Number: number, Serial: serial}
	if pool, pooled := strings.CutPrefix(parts[1], cluster+"-"); pooled && slot.Role == Worker {
		slot.Pool = pool
	}
	return slot, slot.In(cluster) == name
}
