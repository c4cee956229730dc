package alicloud

import (
	"encoding/base64"
	"fmt"
	"maps"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// PrivateIP is the field of an instance's Request that holds its address.
const PrivateIP = "PrivateIpAddress"

// Zones are the region's.
var Zones = []string{Region + "-a", Region + "-b", Region + "-c", Region + "-d"}

// Machines are the real hosts behind the instances. Route is called while the account is locked, and the others are not.
type Machines interface {
	// Boot returns once sshd answers, with what the console shows. request has the VPC's range as CidrBlock, and any key pair's PublicKeyBody.
	Boot(request url.Values) (console string)
	Power(name string, on bool)
	Remove(name string)
	// Route sends a public address to a private one, or nowhere, under a security group's rules.
	Route(public, private string, rules []string)
}

type instanceType struct {
	id          string
	cpu, memory float64
	more        object
}

// types is longer than a page, and in no useful order. The small ones that come first are not to be chosen.
var types = func() []instanceType {
	all := []instanceType{
		{"ecs.t6-c1m2.xlarge", 4, 8, object{"InstanceFamilyLevel": "CreditEntryLevel"}},
		{"ecs.c8y.xlarge", 4, 8, object{"CpuArchitecture": "ARM"}},
		{"ecs.gn6i.xlarge", 4, 8, object{"GPUAmount": 1}},
	}
	for n := range 120 {
		all = append(all, instanceType{fmt.Sprint("ecs.r7.", n+8, "xlarge"), float64(32 + 4*n), float64(256 + 32*n), nil})
	}
	return append(all, []instanceType{{"ecs.g7.2xlarge", 8, 32, nil}, {"ecs.c7.2xlarge", 8, 16, nil}, {"ecs.g7.xlarge", 4, 16, nil}, {"ecs.c5.xlarge", 4, 8, nil}, {"ecs.c7.large", 2, 4, nil}}...)
}()

func categoriesOf(instanceType string) []string {
	if strings.HasPrefix(instanceType, "ecs.c5.") {
		return []string{"cloud_efficiency", "cloud_ssd"}
	}
	return []string{"cloud_essd"}
}

func describeTypes(_ *Server, request url.Values) (object, *refusal) {
	return paged(request, "InstanceTypes", "InstanceType", types, func(t instanceType) object {
		item := object{"InstanceTypeId": t.id, "CpuCoreCount": t.cpu, "MemorySize": t.memory, "CpuArchitecture": "X86"}
		maps.Copy(item, t.more)
		return item
	})
}

// describeStock knows nothing of SoldOut, as the real one may not.
func (*Server) describeStock(request url.Values) (object, *refusal) {
	var supported, zones []object
	for _, category := range categoriesOf(request.Get("InstanceType")) {
		supported = append(supported, object{"Value": category, "Status": "Available"})
	}
	if request.Get("DestinationResource") == "InstanceType" {
		supported = nil
		for _, t := range types {
			supported = append(supported, object{"Value": t.id, "Status": "Available", "StatusCategory": map[bool]string{false: "WithStock", true: "WithoutStock"}[t.cpu > 32]})
		}
	}
	for _, zone := range Zones {
		zones = append(zones, object{"ZoneId": zone, "AvailableResources": object{"AvailableResource": []object{{"SupportedResources": object{"SupportedResource": supported}}}}})
	}
	return object{"AvailableZones": object{"AvailableZone": zones}}, nil
}

// NewestImage is the one that a cluster gets by default.
const NewestImage = "debian_12_9_x64_20G_alibase_20250314.vhd"

func describeImages(_ *Server, request url.Values) (object, *refusal) {
	images := slices.DeleteFunc([]string{"debian_12_2_x64_20G_alibase_20231012.vhd", NewestImage, "gpu_debian_12_x64_20G_alibase_20260101.vhd"},
		func(id string) bool { return !strings.Contains(id, request.Get("ImageName")) })
	return paged(request, "Images", "Image", images, func(id string) object { return object{"ImageId": id, "CreationTime": id[len(id)-12:]} })
}

func (s *Server) objectionTo(request url.Values, subnet *Resource) string {
	kind, password := request.Get("InstanceType"), request.Get("Password")
	userData, err := base64.StdEncoding.DecodeString(request.Get("UserData"))
	switch {
	case subnet == nil:
		return "InvalidVSwitchId.NotFound"
	case subnet.Status != "Available":
		return "IncorrectVSwitchStatus"
	case s.byID("SecurityGroup", request.Get("SecurityGroupId")) == nil:
		return "InvalidSecurityGroupId.NotFound"
	case request.Has("KeyPairName") && len(s.with("KeyPair", "KeyPairName", request.Get("KeyPairName"))) == 0:
		return "InvalidKeyPairName.NotFound"
	case password != "" && (len(password) < 8 || len(password) > 30):
		return "InvalidPassword.Malformed"
	case err != nil || len(userData) > 32<<10:
		return "InvalidUserData.NotSupported"
	case !strings.HasSuffix(request.Get("ImageId"), ".vhd"):
		return "InvalidImageId.NotFound"
	case slices.ContainsFunc(append(numbered(request, "DataDisk.%d.Category"), request.Get("SystemDisk.Category")), func(c string) bool { return !slices.Contains(categoriesOf(kind), c) }):
		return "InvalidInstanceType.NotSupportDiskCategory"
	case slices.Contains(s.SoldOut, kind+"/"+subnet.Request.Get("ZoneId")):
		return "OperationDenied.NoStock"
	}
	return ""
}

func (s *Server) runInstance(request url.Values) (object, *refusal) {
	subnet := s.byID("VSwitch", request.Get("VSwitchId"))
	if code := s.objectionTo(request, subnet); code != "" {
		return refuse(code)
	}
	r := s.add("Instance", "i", request, "Pending", "Stopped", "Starting", "Running")
	// No address is used twice, so each boot has a host to itself.
	used, _ := strconv.Atoi(subnet.Request.Get("used"))
	subnet.Request.Set("used", strconv.Itoa(used+1))
	ip := blockOf(subnet.Request).Addr()
	for range used + 10 {
		ip = ip.Next()
	}
	r.Request.Set(PrivateIP, ip.String())
	r.Request.Set("ZoneId", subnet.Request.Get("ZoneId"))
	r.Request.Set("CreationTime", time.Now().UTC().Format("2006-01-02T15:04Z"))
	if slices.Contains(s.Vanishing, request.Get("InstanceType")+"/"+r.Request.Get("ZoneId")) {
		r.become("Pending", "Pending", "")
	} else if s.Machines != nil {
		boot := maps.Clone(r.Request)
		boot["CidrBlock"] = s.byID("Vpc", subnet.Request.Get("VpcId")).Request["CidrBlock"]
		for _, pair := range s.with("KeyPair", "KeyPairName", request.Get("KeyPairName")) {
			boot["PublicKeyBody"] = pair.Request["PublicKeyBody"]
		}
		s.meanwhile(r, func() {
			console := s.Machines.Boot(boot)
			s.Change(func() { r.Request.Set("console", console) })
		})
	}
	return object{"InstanceIdSets": object{"InstanceIdSet": []string{r.ID}}}, nil
}

// meanwhile holds an instance in its state while its machine works.
func (s *Server) meanwhile(r *Resource, work func()) {
	if s.Machines == nil {
		return
	}
	r.Request.Set(held, "")
	go func() {
		work()
		s.Change(func() { r.Request.Del(held) })
	}()
}

func describeInstance(r *Resource) object {
	item, addresses := echo("InstanceName", "ZoneId", "CreationTime")(r), []netip.Addr{}
	if r.Status != "Pending" {
		addresses = append(addresses, netip.MustParseAddr(r.Request.Get(PrivateIP)))
	}
	item["VpcAttributes"] = object{PrivateIP: object{"IpAddress": addresses}}
	return item
}

func (s *Server) deleteInstances(request url.Values) (object, *refusal) {
	ids := numbered(request, "InstanceId.%d")
	for _, id := range ids {
		switch r := s.byID("Instance", id); {
		case r == nil:
			return refuse("InvalidInstanceId.NotFound")
		case len(ids) > 100:
			return refuse("InvalidInstanceIds.Malformed")
		case r.Status == "Pending" || r.Status == "Starting" || r.Status == "Running" && request.Get("Force") != "true":
			return refuse("IncorrectInstanceStatus.Initializing")
		}
	}
	for _, id := range ids {
		if r, name := s.byID("Instance", id), s.byID("Instance", id).Request.Get("HostName"); r.Status != "Stopping" {
			r.become("Stopping", "")
			s.meanwhile(r, func() { s.Machines.Remove(name) })
		}
		for _, address := range s.with("EipAddress", "InstanceId", id) {
			s.detach(address)
		}
	}
	return object{}, nil
}

func (s *Server) power(request url.Values, from string, states ...string) (object, *refusal) {
	r := s.byID("Instance", request.Get("InstanceId"))
	if r == nil || r.Status != from || len(r.next) > 0 {
		return refuse("IncorrectInstanceStatus")
	}
	name := r.Request.Get("HostName")
	r.become(states...)
	s.meanwhile(r, func() { s.Machines.Power(name, from == "Stopped") })
	return object{}, nil
}

func (s *Server) startInstance(request url.Values) (object, *refusal) {
	return s.power(request, "Stopped", "Starting", "Running")
}

func (s *Server) stopInstance(request url.Values) (object, *refusal) {
	return s.power(request, "Running", "Stopping", "Stopped")
}

func (s *Server) console(request url.Values) (object, *refusal) {
	r := s.byID("Instance", request.Get("InstanceId"))
	if r == nil {
		return refuse("InvalidInstanceId.NotFound")
	}
	return object{"ConsoleOutput": []byte(r.Request.Get("console"))}, nil
}

func (s *Server) named(request url.Values) []*Resource {
	return s.where("Instance", func(r *Resource) bool { return slices.Contains(jsonList(request.Get("InstanceIds")), r.ID) })
}

func (s *Server) describeRole(request url.Values) (object, *refusal) {
	return paged(request, "InstanceRamRoleSets", "InstanceRamRoleSet", s.named(request), echo("RamRoleName"))
}

func (s *Server) attachRole(request url.Values) (object, *refusal) {
	for _, r := range s.named(request) {
		r.Request["RamRoleName"] = request["RamRoleName"]
	}
	return object{}, nil
}
