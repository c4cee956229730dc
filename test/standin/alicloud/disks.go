package alicloud

import (
	"fmt"
	"net/url"
	"strings"
)

// LockReason is the field of an instance's Request that says why the cloud has locked it.
const LockReason = "LockReason"

// addDisks gives a new instance its system disk and its data disks, which get its tags.
func (s *Server) addDisks(instance *Resource) {
	add := func(kind, deleteWithInstance string) {
		request := url.Values{"InstanceId": {instance.ID}, "DiskType": {kind}, "DeleteWithInstance": {deleteWithInstance}}
		for field, values := range instance.Request {
			if strings.HasPrefix(field, "Tag.") {
				request[field] = values
			}
		}
		s.add("Disk", "d", request, "In_use")
	}
	add("system", "true")
	for n := range numbered(instance.Request, "DataDisk.%d.Size") {
		add("data", instance.Request.Get(fmt.Sprintf("DataDisk.%d.DeleteWithInstance", n+1)))
	}
}

// releaseDisks follows the end of an instance. One that is locked for security takes every disk with it.
func (s *Server) releaseDisks(instance *Resource) {
	for _, disk := range s.with("Disk", "InstanceId", instance.ID) {
		disk.Request.Del("InstanceId")
		if staysAfterInstance(disk) && instance.Request.Get(LockReason) != "security" {
			disk.become("Available")
		} else {
			disk.become("")
		}
	}
}

func staysAfterInstance(disk *Resource) bool {
	return disk.Request.Get("DeleteWithInstance") == "false"
}

func describeDisk(r *Resource) object {
	item := echo("InstanceId", "DiskName", "Description")(r)
	item["DeleteWithInstance"] = !staysAfterInstance(r)
	return item
}

func (s *Server) modifyDisk(request url.Values) (object, *refusal) {
	disk := s.byID("Disk", request.Get("DiskId"))
	if disk == nil {
		return refuse("InvalidDiskId.NotFound")
	}
	for _, field := range []string{"DeleteWithInstance", "DiskName", "Description"} {
		if request.Has(field) {
			disk.Request[field] = request[field]
		}
	}
	return object{}, nil
}

func (s *Server) deleteDisk(request url.Values) (object, *refusal) {
	disk := s.byID("Disk", request.Get("DiskId"))
	if disk == nil {
		return object{}, nil
	}
	switch {
	case disk.Status != "Available":
		return refuse("IncorrectDiskStatus")
	default:
		disk.become("")
	}
	return object{}, nil
}
