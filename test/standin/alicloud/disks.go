package alicloud

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// LockReason is the field of an instance's Request that says why the cloud has locked it.
const LockReason = "LockReason"

// objectionToDisks gives the code with which a new instance's disks are refused, if any. An ESSD has the default level, PL1.
func objectionToDisks(request url.Values, from image) string {
	categories := append(numbered(request, "DataDisk.%d.Category"), cmp.Or(request.Get("SystemDisk.Category"), "cloud_efficiency"))
	system, _ := strconv.Atoi(request.Get("SystemDisk.Size"))
	system = cmp.Or(system, max(40, from.sizeGiB))
	data := numbered(request, "DataDisk.%d.Size")
	switch {
	case slices.ContainsFunc(categories, func(c string) bool { return !slices.Contains(categoriesOf(request.Get("InstanceType")), c) }):
		return "InvalidInstanceType.NotSupportDiskCategory"
	case system < 20:
		return "InvalidSystemDiskSize.LessThanMinSize"
	case system < from.sizeGiB:
		return "InvalidSystemDiskSize.LessThanImageSize"
	case system > 2048:
		return "InvalidSystemDiskSize.MoreThanMaxSize"
	case len(data) > 16:
		return "InstanceDiskNumber.LimitExceed"
	}
	for n, text := range data {
		size, _ := strconv.Atoi(text)
		if size < 20 || size > 65536 || (size > 32768 && categories[n] != "cloud_essd") {
			return "InvalidDataDiskSize.ValueNotSupported"
		}
	}
	return ""
}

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
