package alicloud

import (
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"
)

func blockOf(request url.Values) netip.Prefix {
	block, _ := netip.ParsePrefix(request.Get("CidrBlock"))
	return block
}

func (s *Server) createVPC(request url.Values) (object, *refusal) {
	block := blockOf(request)
	reserved := slices.ContainsFunc([]string{"100.64.0.0/10", "224.0.0.0/4", "127.0.0.0/8", "169.254.0.0/16"}, func(text string) bool {
		return netip.MustParsePrefix(text).Overlaps(block)
	})
	if reserved || block.Bits() < 8 || block.Bits() > 28 {
		return refuse("InvalidCidrBlock.Malformed")
	}
	return object{"VpcId": s.add("Vpc", "vpc", request, "Pending", "Available").ID}, nil
}

func (s *Server) createVSwitch(request url.Values) (object, *refusal) {
	network, block, siblings := s.byID("Vpc", request.Get("VpcId")), blockOf(request), s.with("VSwitch", "VpcId", request.Get("VpcId"))
	switch {
	case network == nil:
		return refuse("InvalidVpcId.NotFound")
	case network.Status != "Available":
		return refuse("IncorrectVpcStatus")
	case slices.ContainsFunc(siblings, func(r *Resource) bool { return r.Status == "Pending" }):
		return refuse("TaskConflict")
	case !slices.Contains(Zones, request.Get("ZoneId")):
		return refuse("InvalidZoneId.NotFound")
	case block.Bits() < 16 || block.Bits() > 29 || !blockOf(network.Request).Contains(block.Addr()):
		return refuse("InvalidCidrBlock.Malformed")
	case slices.ContainsFunc(siblings, func(r *Resource) bool { return blockOf(r.Request).Overlaps(block) }):
		return refuse("InvalidCidrBlock.Overlapped")
	}
	return object{"VSwitchId": s.add("VSwitch", "vsw", request, "Pending", "Available").ID}, nil
}

func (s *Server) createGroup(request url.Values) (object, *refusal) {
	if s.byID("Vpc", request.Get("VpcId")) == nil {
		return refuse("InvalidVpcId.NotFound")
	}
	return object{"SecurityGroupId": s.add("SecurityGroup", "sg", request, "Available").ID}, nil
}

// Rules is the field of a security group's Request that lists its rules, each as PORTS FROM DESCRIPTION.
const Rules = "rules"

func changeRule(add bool) handler {
	return func(s *Server, request url.Values) (object, *refusal) {
		group := s.byID("SecurityGroup", request.Get("SecurityGroupId"))
		if group == nil {
			return refuse("InvalidSecurityGroupId.NotFound")
		}
		rule := request.Get("Permissions.1.PortRange") + " " + request.Get("Permissions.1.SourceCidrIp") + " "
		// A description is no part of a rule's identity, and adding a rule that exists changes nothing.
		rules, same := slices.Clone(group.Request[Rules]), func(held string) bool { return strings.HasPrefix(held, rule) }
		switch exists := slices.ContainsFunc(rules, same); {
		case !add && !exists:
			return refuse("InvalidSecurityGroupRule.RuleNotExist")
		case !add:
			rules = slices.DeleteFunc(rules, same)
		case !exists:
			rules = append(rules, rule+request.Get("Permissions.1.Description"))
		}
		group.Request[Rules] = rules
		for _, instance := range s.with("Instance", "SecurityGroupId", group.ID) {
			for _, address := range s.with("EipAddress", "InstanceId", instance.ID) {
				s.route(address, instance)
			}
		}
		return object{}, nil
	}
}

func (s *Server) describeRules(request url.Values) (object, *refusal) {
	group, rules := s.byID("SecurityGroup", request.Get("SecurityGroupId")), []object{}
	if group == nil {
		return refuse("InvalidSecurityGroupId.NotFound")
	}
	// No order is promised.
	for n, rule := range slices.Backward(group.Request[Rules]) {
		parts := strings.SplitN(rule, " ", 3)
		rules = append(
			rules,
			object{
				"PortRange":    parts[0],
				"SourceCidrIp": parts[1],
				"Description":  parts[2],
				"CreateTime":   time.Unix(int64(n), 0).UTC().Format(time.RFC3339),
			},
		)
	}
	return object{"Permissions": object{"Permission": rules}}, nil
}

func (s *Server) allocateEIP(request url.Values) (object, *refusal) {
	r := s.add("EipAddress", "eip", request, "Available")
	r.Request.Set("AllocationId", r.ID)
	r.Request.Set("IpAddress", fmt.Sprint("203.0.113.", s.made[r.Kind]))
	return object{"AllocationId": r.ID}, nil
}

// changeEIP serves a call that needs the EIP in a state, or with none, in any. change gives the code of a refusal, if any.
func (s *Server) changeEIP(id, status string, change func(*Resource) string) (object, *refusal) {
	r := s.byID("EipAddress", id)
	switch {
	case r == nil:
		return refuse("InvalidAllocationId.NotFound")
	case status != "" && r.Status != status:
		return refuse("IncorrectEipStatus")
	}
	if code := change(r); code != "" {
		return refuse(code)
	}
	return object{}, nil
}

func (s *Server) associateEIP(request url.Values) (object, *refusal) {
	return s.changeEIP(request.Get("AllocationId"), "Available", func(r *Resource) string {
		instance := s.byID("Instance", request.Get("InstanceId"))
		if instance == nil || (instance.Status != "Running" && instance.Status != "Stopped") {
			return "IncorrectInstanceStatus"
		}
		r.Request.Set("InstanceId", instance.ID)
		r.become("Associating", "InUse")
		s.route(r, instance)
		return ""
	})
}

func (s *Server) route(address, instance *Resource) {
	if s.Machines != nil {
		s.Machines.Route(
			address.Request.Get("IpAddress"),
			instance.Request.Get(PrivateIP),
			s.byID("SecurityGroup", instance.Request.Get("SecurityGroupId")).Request[Rules],
		)
	}
}

func (s *Server) detach(r *Resource) string {
	r.Request.Del("InstanceId")
	r.become("Unassociating", "Available")
	if s.Machines != nil {
		s.Machines.Route(r.Request.Get("IpAddress"), "", nil)
	}
	return ""
}

func (s *Server) unassociateEIP(request url.Values) (object, *refusal) {
	return s.changeEIP(request.Get("AllocationId"), "InUse", s.detach)
}

func (s *Server) releaseEIP(request url.Values) (object, *refusal) {
	return s.changeEIP(request.Get("AllocationId"), "Available", func(r *Resource) string {
		r.become("Releasing", "")
		return ""
	})
}

func (s *Server) tagEIP(request url.Values) (object, *refusal) {
	return s.changeEIP(request.Get("ResourceId.1"), "", func(r *Resource) string {
		r.Request["Tag.1.Key"], r.Request["Tag.1.Value"] = request["Tag.1.Key"], request["Tag.1.Value"]
		return ""
	})
}
