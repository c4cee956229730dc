package alicloud

import (
	"cmp"
	"encoding/base64"
	"maps"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// PrivateIP is the field of an instance's Request that holds its address.
const PrivateIP = "PrivateIpAddress"

// Machines are the real hosts behind the instances. Route is called while the account is locked, and the others are not.
type Machines interface {
	// Boot returns once sshd answers, with what the console shows. request has the VPC's range as CidrBlock, and any key pair's PublicKeyBody.
	Boot(request url.Values) (console string)
	Power(name string, on bool)
	Remove(name string)
	// Route sends a public address to a private one, or nowhere, under a security group's rules.
	Route(public, private string, rules []string)
}

var hostName = regexp.MustCompile(`^[A-Za-z0-9]+([.-][A-Za-z0-9]+)*$`)

// reservedAddresses are a vSwitch's first and its last three.
const reservedAddresses = 4

// objectionTo gives the code with which RunInstances is refused, if any.
func (s *Server) objectionTo(request url.Values, subnet *Resource) string {
	kind, password := request.Get("InstanceType"), request.Get("Password")
	userData, err := base64.StdEncoding.DecodeString(request.Get("UserData"))
	image := slices.IndexFunc(images, func(i image) bool { return i.id == request.Get("ImageId") })
	switch {
	case request.Has("HostName") && (len(request.Get("HostName")) > 64 || !hostName.MatchString(request.Get("HostName"))):
		return "InvalidHostName.Malformed"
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
	case image < 0:
		return "InvalidImageId.NotFound"
	case !images[image].bootsOn(kind):
		return "ImageNotSupportInstanceType"
	case len(s.with("Instance", "VSwitchId", subnet.ID)) >= 1<<(32-blockOf(subnet.Request).Bits())-reservedAddresses:
		return "QuotaExceeded.PrivateIpAddress"
	case slices.Contains(s.SoldOut, kind+"/"+subnet.Request.Get("ZoneId")):
		return "OperationDenied.NoStock"
	}
	return cmp.Or(objectionToDisks(request, images[image]), s.Closed[kind], s.Closed[subnet.Request.Get("ZoneId")])
}

func (s *Server) runInstance(request url.Values) (object, *refusal) {
	subnet := s.byID("VSwitch", request.Get("VSwitchId"))
	if code := s.objectionTo(request, subnet); code != "" {
		return refuse(code)
	}
	r := s.add("Instance", "i", request, "Pending", "Stopped", "Starting", "Running")
	s.addDisks(r)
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
	locks := []object{}
	for _, reason := range r.Request[LockReason] {
		locks = append(locks, object{LockReason: reason})
	}
	item["OperationLocks"] = object{LockReason: locks}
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
		case r.Status == "Pending" || r.Status == "Starting" || (r.Status == "Running" && request.Get("Force") != "true"):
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

func (s *Server) instancesOf(request url.Values) []*Resource {
	return s.where("Instance", func(r *Resource) bool { return slices.Contains(jsonList(request.Get("InstanceIds")), r.ID) })
}

func (s *Server) describeRole(request url.Values) (object, *refusal) {
	return paged(request, "InstanceRamRoleSets", "InstanceRamRoleSet", s.instancesOf(request), echo("RamRoleName"))
}

func (s *Server) attachRole(request url.Values) (object, *refusal) {
	for _, r := range s.instancesOf(request) {
		r.Request["RamRoleName"] = request["RamRoleName"]
	}
	return attachResult("200"), nil
}

// attachResult is how AttachInstanceRamRole tells of an instance. The call itself succeeds either way.
func attachResult(code string) object {
	result := object{"Code": code, "Success": code == "200", "Message": "From the stand-in."}
	return object{"AttachInstanceRamRoleResults": object{"AttachInstanceRamRoleResult": []object{result}}}
}

func (s *Server) importKeyPair(request url.Values) (object, *refusal) {
	switch key := request.Get("PublicKeyBody"); {
	case !strings.HasPrefix(key, "ssh-rsa ") && !strings.HasPrefix(key, "ecdsa-"):
		return refuse("InvalidPublicKeyBody.Malformed")
	case len(s.with("KeyPair", "KeyPairName", request.Get("KeyPairName"))) > 0:
		return refuse("KeyPair.AlreadyExist")
	}
	s.add("KeyPair", "kp", request, "Available")
	return object{}, nil
}

func (s *Server) deleteKeyPairs(request url.Values) (object, *refusal) {
	s.resources = slices.DeleteFunc(s.resources, func(r *Resource) bool {
		return r.Kind == "KeyPair" && slices.Contains(jsonList(request.Get("KeyPairNames")), r.Request.Get("KeyPairName"))
	})
	return object{}, nil
}
