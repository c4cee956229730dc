package alicloud

import (
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

type handler func(*Server, url.Values) (object, *refusal)

var handlers = map[string]handler{
	"ImportKeyPair":       (*Server).importKeyPair,
	"DeleteKeyPairs":      (*Server).deleteKeyPairs,
	"CreateVpc":           (*Server).createVPC,
	"DeleteVpc":           deletion("Vpc", "VSwitch", "SecurityGroup"),
	"CreateVSwitch":       (*Server).createVSwitch,
	"DeleteVSwitch":       deletion("VSwitch", "Instance"),
	"CreateSecurityGroup": (*Server).createGroup,
	"DeleteSecurityGroup": deletion("SecurityGroup", "Instance"),
	"AuthorizeSecurityGroup": changeRule(
		true,
	),
	"RevokeSecurityGroup":            changeRule(false),
	"DescribeSecurityGroupAttribute": (*Server).describeRules,
	"AllocateEipAddress":             (*Server).allocateEIP,
	"AssociateEipAddress":            (*Server).associateEIP,
	"UnassociateEipAddress":          (*Server).unassociateEIP,
	"ReleaseEipAddress":              (*Server).releaseEIP,
	"TagResources":                   (*Server).tagEIP,
	"RunInstances":                   (*Server).runInstance,
	"DeleteInstances":                (*Server).deleteInstances,
	"StartInstance":                  (*Server).startInstance,
	"StopInstance":                   (*Server).stopInstance,
	"GetInstanceConsoleOutput":       (*Server).console,
	"DescribeInstanceRamRole":        (*Server).describeRole,
	"AttachInstanceRamRole":          (*Server).attachRole,
	"ModifyDiskAttribute":            (*Server).modifyDisk,
	"DeleteDisk":                     (*Server).deleteDisk,
	"DescribeInstanceTypes":          describeTypes,
	"DescribeAvailableResource":      (*Server).describeStock,
	"DescribeImages":                 describeImages,

	"DescribeKeyPairs":       listing("KeyPair", byName("KeyPairName"), echo("KeyPairName")),
	"DescribeVpcs":           listing("Vpc", byName("VpcId", "VpcName"), echo("CidrBlock", "VpcName")),
	"DescribeVSwitches":      listing("VSwitch", byName("VpcId"), echo("CidrBlock", "ZoneId")),
	"DescribeSecurityGroups": listing("SecurityGroup", byName("VpcId", "SecurityGroupName"), echo("VpcId")),
	"DescribeEipAddresses": listing(
		"EipAddress",
		map[string]string{"EipName": "Name"},
		echo("AllocationId", "IpAddress", "InstanceId", "Description"),
	),
	"DescribeInstances": listing("Instance", byName("SecurityGroupId", "InstanceName"), describeInstance),
	"DescribeDisks":     listing("Disk", byName("InstanceId", "DiskType", "DiskName"), describeDisk),
}

// required names, beside RegionId, what an action cannot do without. One that only names its resource is refused as not found.
var required = map[string][]string{
	"ImportKeyPair":             {"KeyPairName", "PublicKeyBody"},
	"DeleteKeyPairs":            {"KeyPairNames"},
	"CreateVSwitch":             {"VpcId", "ZoneId", "CidrBlock"},
	"AuthorizeSecurityGroup":    {"Permissions.1.IpProtocol", "Permissions.1.PortRange", "Permissions.1.SourceCidrIp"},
	"RevokeSecurityGroup":       {"Permissions.1.IpProtocol", "Permissions.1.PortRange", "Permissions.1.SourceCidrIp"},
	"TagResources":              {"ResourceType", "Tag.1.Key"},
	"RunInstances":              {"ImageId", "InstanceType"},
	"DeleteInstances":           {"InstanceId.1"},
	"AttachInstanceRamRole":     {"InstanceIds", "RamRoleName"},
	"DescribeAvailableResource": {"DestinationResource"},
}

// byName makes filters for listing that are named as the fields that they match.
func byName(fields ...string) map[string]string {
	filters := map[string]string{}
	for _, field := range fields {
		filters[field] = field
	}
	return filters
}

// echo describes a resource by these fields of its Request.
func echo(fields ...string) func(*Resource) object {
	return func(r *Resource) object {
		item := object{}
		for _, field := range fields {
			item[field] = r.Request.Get(field)
		}
		return item
	}
}

// deletion refuses while a resource of any of the dependent kinds refers to the one named.
func deletion(kind string, dependents ...string) handler {
	return func(s *Server, request url.Values) (object, *refusal) {
		r := s.byID(kind, request.Get(kind+"Id"))
		switch {
		case r == nil && kind == "Vpc":
			return refuse("Forbidden.VpcNotFound")
		case r == nil:
			return refuse("Invalid" + kind + "Id.NotFound")
		case slices.ContainsFunc(dependents, func(other string) bool { return len(s.with(other, kind+"Id", r.ID)) > 0 }):
			return refuse("DependencyViolation")
		case r.Status != "Available":
			return refuse("Incorrect" + kind + "Status")
		}
		r.become("Deleting", "")
		if kind == "SecurityGroup" {
			r.next = []string{""}
		}
		return object{}, nil
	}
}

// listing filters by the fields that the request gives. describe adds what a kind has beside its ID, status and tags.
func listing(kind string, filters map[string]string, describe func(*Resource) object) handler {
	const tagLag = 50
	return func(s *Server, request url.Values) (object, *refusal) {
		found := s.where(kind, func(r *Resource) bool {
			for filter, field := range filters {
				if value := request.Get(filter); value != "" && value != r.Request.Get(field) && value != r.ID {
					return false
				}
			}
			return s.calls >= r.listed && (!request.Has("Tag.1.Key") || s.calls >= r.listed+tagLag)
		})
		plural, prefix := kind+"s", ""
		if strings.HasSuffix(kind, "ch") || strings.HasSuffix(kind, "s") {
			plural = kind + "es"
		}
		// ECS says TagKey and TagValue, where VPC says Key and Value.
		if versionOf(request.Get("Action")) == ecsVersion {
			prefix = "Tag"
		}
		return paged(request, plural, kind, found, func(r *Resource) object {
			item := describe(r)
			var tags []object
			for i, key := range numbered(r.Request, "Tag.%d.Key") {
				tags = append(tags, object{prefix + "Key": key, prefix + "Value": r.Request.Get(fmt.Sprintf("Tag.%d.Value", i+1))})
			}
			item["Status"], item["Tags"], item[kind+"Id"] = r.Status, object{"Tag": tags}, r.ID
			return item
		})
	}
}

// paged gives ten to a page unless more are asked for.
func paged[T any](request url.Values, outer, inner string, all []T, describe func(T) object) (object, *refusal) {
	number := func(field string, fallback int) int {
		if n, err := strconv.Atoi(request.Get(field)); err == nil {
			return n
		}
		return fallback
	}
	size := number("MaxResults", number("PageSize", 10))
	if size > 100 || number("PageSize", 0) > 50 {
		return refuse("InvalidParameter.PageSize")
	}
	start := min(number("NextToken", (number("PageNumber", 1)-1)*size), len(all))
	end, items := min(start+size, len(all)), []object{}
	for _, item := range all[start:end] {
		items = append(items, describe(item))
	}
	reply := object{outer: object{inner: items}}
	if !request.Has("MaxResults") {
		reply["TotalCount"] = len(all)
	} else if end < len(all) {
		reply["NextToken"] = strconv.Itoa(end)
	}
	return reply, nil
}

func numbered(request url.Values, format string) (values []string) {
	for n := 1; request.Has(fmt.Sprintf(format, n)); n++ {
		values = append(values, request.Get(fmt.Sprintf(format, n)))
	}
	return values
}

func jsonList(text string) (items []string) {
	_ = json.Unmarshal([]byte(text), &items) // nothing is then done
	return items
}
