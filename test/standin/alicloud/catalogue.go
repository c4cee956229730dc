package alicloud

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
)

// Zones are the region's.
var Zones = []string{Region + "-a", Region + "-b", Region + "-c", Region + "-d"}

// NVMeType boots only an image that has a driver for its disks.
const NVMeType = "ecs.g8i.large"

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
	return append(
		all,
		[]instanceType{
			{"ecs.g7.2xlarge", 8, 32, nil},
			{"ecs.c7.2xlarge", 8, 16, nil},
			{"ecs.g7.xlarge", 4, 16, nil},
			{"ecs.c5.xlarge", 4, 8, nil},
			{NVMeType, 2, 8, nil},
			{"ecs.c7.large", 2, 4, nil},
		}...)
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
	categories := categoriesOf(request.Get("InstanceType"))
	switch request.Get("DestinationResource") {
	case "SystemDisk":
		if !request.Has("InstanceType") {
			return refuse("MissingParameter")
		}
	case "DataDisk":
		// Data disks are those that go with a system disk, whose default the newer types do not take.
		if !slices.Contains(categories, cmp.Or(request.Get("SystemDiskCategory"), "cloud_efficiency")) {
			categories = nil
		}
	}
	for _, category := range categories {
		supported = append(supported, object{"Value": category, "Status": "Available"})
	}
	if request.Get("DestinationResource") == "InstanceType" {
		supported = nil
		for _, t := range types {
			stock := "WithStock"
			if t.cpu > 32 {
				stock = "WithoutStock"
			}
			supported = append(supported, object{"Value": t.id, "Status": "Available", "StatusCategory": stock})
		}
	}
	for _, zone := range Zones {
		zones = append(
			zones,
			object{
				"ZoneId":             zone,
				"AvailableResources": object{"AvailableResource": []object{{"SupportedResources": object{"SupportedResource": supported}}}},
			},
		)
	}
	return object{"AvailableZones": object{"AvailableZone": zones}}, nil
}

// NewestImage is the one that a cluster gets by default.
const NewestImage = "debian_12_9_x64_20G_alibase_20250314.vhd"

type image struct {
	id      string
	sizeGiB int
	nvme    bool
}

var images = []image{
	{"debian_12_2_x64_20G_alibase_20231012.vhd", 20, true},
	{NewestImage, 20, true},
	{"gpu_debian_12_x64_20G_alibase_20260101.vhd", 20, true},
	{"ubuntu_22_04_x64_20G_alibase_20260119.vhd", 20, true},
	{"ubuntu_22_04_x64_100G_with_gpu_driver_and_cuda_alibase_20260520.vhd", 100, true},
	{"centos_7_6_x64_20G_alibase_20211130.vhd", 20, false},
}

func (i image) bootsOn(instanceType string) bool { return i.nvme || instanceType != NVMeType }

func describeImages(_ *Server, request url.Values) (object, *refusal) {
	found := slices.DeleteFunc(slices.Clone(images), func(i image) bool {
		return !strings.Contains(i.id, request.Get("ImageName")) || !i.bootsOn(request.Get("InstanceType"))
	})
	return paged(request, "Images", "Image", found, func(i image) object {
		return object{"ImageId": i.id, "Size": i.sizeGiB, "CreationTime": i.id[len(i.id)-12:]}
	})
}
