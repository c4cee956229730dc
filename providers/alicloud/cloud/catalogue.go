package cloud

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
)

const (
	defaultCPU, defaultMemoryGiB = 2, 4
	defaultImage                 = "debian_12"
)

// diskCategories is in order of preference. etcd needs an SSD.
var diskCategories = []string{"cloud_essd", "cloud_auto", "cloud_ssd", "cloud_essd_entry", "cloud_efficiency"}

type instanceType struct {
	ID           string  `json:"InstanceTypeId"`
	CPU          float64 `json:"CpuCoreCount"`
	MemoryGiB    float64 `json:"MemorySize"`
	GPUs         int     `json:"GPUAmount"`
	Architecture string  `json:"CpuArchitecture"`
	Level        string  `json:"InstanceFamilyLevel"`
}

func (t instanceType) bySize(other instanceType) int {
	return cmp.Or(cmp.Compare(t.CPU, other.CPU), cmp.Compare(t.MemoryGiB, other.MemoryGiB))
}

// offer is a type that is in stock in a zone.
type offer struct {
	instanceType
	zone string
}

// remembered asks once for the life of the Account.
func remembered[T any](a *Account, question string, ask func() (T, error)) (T, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if answer, known := a.answers[question].(T); known {
		return answer, nil
	}
	answer, err := ask()
	if err == nil {
		a.answers[question] = answer
	}
	return answer, err
}

// inStock gives the values of a kind of resource, by zone.
func (a *Account) inStock(ctx context.Context, kind string, p params) (map[string][]string, error) {
	return remembered(a, fmt.Sprint(kind, p), func() (map[string][]string, error) {
		var reply struct {
			AvailableZones struct {
				AvailableZone []struct {
					Zone               string `json:"ZoneId"`
					AvailableResources struct {
						AvailableResource []struct {
							SupportedResources struct {
								SupportedResource []struct{ Value, Status, StatusCategory string }
							}
						}
					}
				}
			}
		}
		err := a.call(
			ctx,
			ecs,
			"DescribeAvailableResource",
			p.with(params{"DestinationResource": kind, "InstanceChargeType": "PostPaid"}),
			&reply,
		)
		stock := map[string][]string{}
		for _, zone := range reply.AvailableZones.AvailableZone {
			for _, resource := range zone.AvailableResources.AvailableResource {
				for _, r := range resource.SupportedResources.SupportedResource {
					// Disks have only a status.
					if r.StatusCategory == "WithStock" || (r.StatusCategory == "" && r.Status == available) {
						stock[zone.Zone] = append(stock[zone.Zone], r.Value)
					}
				}
			}
		}
		return stock, err
	})
}

// offers lists what would do for a shape, smallest first. Types that run on credits, have a GPU or are not x86 must be named.
func (a *Account) offers(ctx context.Context, shape plan.Shape) (offers []offer, _ error) {
	types, err := remembered(a, "types", func() ([]instanceType, error) {
		return list[instanceType](ctx, a, ecs, "DescribeInstanceTypes", "InstanceTypes", params{"MaxResults": "100"})
	})
	if err != nil {
		return nil, err
	}
	stock, err := a.inStock(ctx, "InstanceType", params{})
	if err != nil {
		return nil, err
	}
	for _, t := range types {
		fits := t.ID == shape.InstanceType && t.CPU >= shape.CPU && t.MemoryGiB >= shape.MemoryGiB
		if shape.InstanceType == "" {
			fits = t.CPU >= cmp.Or(shape.CPU, defaultCPU) && t.MemoryGiB >= cmp.Or(shape.MemoryGiB, defaultMemoryGiB) && t.GPUs == 0 &&
				t.Architecture != "ARM" &&
				t.Level != "CreditEntryLevel"
		}
		for zone, held := range stock {
			if fits && slices.Contains(held, t.ID) {
				offers = append(offers, offer{t, zone})
			}
		}
	}
	if len(offers) == 0 {
		return nil, noStock(a.Cloud.Region, shape)
	}
	slices.SortFunc(offers, func(x, y offer) int {
		return cmp.Or(x.bySize(y.instanceType), cmp.Compare(x.zone, y.zone), cmp.Compare(x.ID, y.ID))
	})
	return offers, nil
}

func noStock(where string, shape plan.Shape) error {
	what := cmp.Or(
		shape.InstanceType,
		fmt.Sprintf("type with %g CPUs and %g GiB", cmp.Or(shape.CPU, defaultCPU), cmp.Or(shape.MemoryGiB, defaultMemoryGiB)),
	)
	return fmt.Errorf(
		"%s has no %s in stock that boots %s; ask for another size or osImage, or list other alicloud.zones",
		where, what, cmp.Or(shape.OSImage, defaultImage),
	)
}

// Smallest names the type that a shape would most likely get, and fails if it can get none.
func (a *Account) Smallest(ctx context.Context, shape plan.Shape) (string, error) {
	offers, err := a.offers(ctx, shape)
	if err != nil {
		return "", err
	}
	for _, o := range lists.Filter(offers, func(o offer) bool { return len(a.Cloud.Zones) == 0 || slices.Contains(a.Cloud.Zones, o.zone) }) {
		if _, categories, err := a.equip(ctx, o, shape); err != nil || len(categories) > 0 {
			return fmt.Sprintf("%s (%g CPUs, %g GiB)", o.ID, o.CPU, o.MemoryGiB), err
		}
	}
	return "", noStock(cmp.Or(strings.Join(a.Cloud.Zones, ", "), a.Cloud.Region), shape)
}

// equip gives the image with which an offer serves a shape, and the categories that it takes for all its disks. With none, it cannot serve.
func (a *Account) equip(ctx context.Context, o offer, shape plan.Shape) (image string, categories []string, _ error) {
	image, err := a.image(ctx, shape, o.instanceType)
	if image == "" {
		return "", nil, err
	}
	question := params{"ResourceType": "instance", "InstanceType": o.ID}
	system, err := a.inStock(ctx, "SystemDisk", question)
	if err != nil {
		return "", nil, err
	}
	for _, category := range lists.Filter(diskCategories, func(c string) bool { return slices.Contains(system[o.zone], c) }) {
		data := system
		if len(shape.DataDisksGiB) > 0 {
			// The answer is for one category of system disk, by default one that the newer types do not take.
			data, err = a.inStock(ctx, "DataDisk", question.with(params{"SystemDiskCategory": category}))
		}
		if err != nil {
			return "", nil, err
		}
		if slices.Contains(data[o.zone], category) {
			categories = append(categories, category)
		}
	}
	return image, categories, nil
}

type publicImage struct {
	ID           string `json:"ImageId"`
	SizeGiB      int    `json:"Size"`
	CreationTime string
}

// publicImages lists those whose names start so. With a type's ID, it lists only those that the type boots.
func (a *Account) publicImages(ctx context.Context, name, architecture, typeID string) ([]publicImage, error) {
	question := params{"ImageOwnerAlias": "system", "ImageName": name, "Architecture": architecture, "InstanceType": typeID}
	return remembered(a, fmt.Sprint(question), func() ([]publicImage, error) {
		found, err := list[publicImage](ctx, a, ecs, "DescribeImages", "Images", question)
		return lists.Filter(found, func(i publicImage) bool { return strings.HasPrefix(i.ID, name) }), err
	})
}

// image takes osImage for an ID, or else for the start of a public image's name. It is empty if the type boots none of those.
func (a *Account) image(ctx context.Context, shape plan.Shape, t instanceType) (string, error) {
	name, architecture := cmp.Or(shape.OSImage, defaultImage), "x86_64"
	if t.Architecture == "ARM" {
		architecture = "arm64"
	}
	if strings.HasPrefix(name, "m-") || strings.HasSuffix(name, ".vhd") {
		return name, nil
	}
	found, err := a.publicImages(ctx, name, architecture, t.ID)
	if err != nil {
		return "", err
	}
	if len(found) == 0 {
		found, err = a.publicImages(ctx, name, architecture, "")
		if err == nil && len(found) == 0 {
			err = fmt.Errorf("%s has no public image whose name starts with %s; give osImage as an image's ID", a.Cloud.Region, name)
		}
		return "", err
	}
	// The smallest is the plain one. Larger ones of the same name come with a GPU's drivers and Docker.
	best := slices.MinFunc(found, func(x, y publicImage) int {
		return cmp.Or(x.SizeGiB-y.SizeGiB, cmp.Compare(y.CreationTime, x.CreationTime))
	})
	if shape.SystemDiskGiB > 0 && shape.SystemDiskGiB < best.SizeGiB {
		return "", fmt.Errorf("the image %s needs %d GiB; raise systemDisk, or leave it out", best.ID, best.SizeGiB)
	}
	return best.ID, nil
}
