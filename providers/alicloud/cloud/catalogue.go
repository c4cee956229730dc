package cloud

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sealer-seed/sealer/plan"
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
	return fmt.Errorf("%s has no %s in stock; ask for another size, or list other alicloud.zones", where, what)
}

// Smallest names the type that a shape would most likely get.
func (a *Account) Smallest(ctx context.Context, shape plan.Shape) (string, error) {
	offers, err := a.offers(ctx, shape)
	best, _ := first(
		slices.DeleteFunc(offers, func(o offer) bool { return len(a.Cloud.Zones) > 0 && !slices.Contains(a.Cloud.Zones, o.zone) }),
		nil,
	)
	if err == nil && best.ID == "" {
		err = noStock(strings.Join(a.Cloud.Zones, ", "), shape)
	}
	return fmt.Sprintf("%s (%g CPUs, %g GiB)", best.ID, best.CPU, best.MemoryGiB), err
}

// categories lists those that an offer takes for its system disk and for its data disks.
func (a *Account) categories(ctx context.Context, o offer, shape plan.Shape) ([]string, error) {
	usable, kinds := slices.Clone(diskCategories), []string{"SystemDisk", "DataDisk"}
	for _, kind := range kinds[:1+min(len(shape.DataDisksGiB), 1)] {
		stock, err := a.inStock(ctx, kind, params{"InstanceType": o.ID})
		if err != nil {
			return nil, err
		}
		usable = slices.DeleteFunc(usable, func(category string) bool { return !slices.Contains(stock[o.zone], category) })
	}
	return usable, nil
}

// image takes osImage for an ID, or else for the start of the name of a public image, of which it gives the newest.
func (a *Account) image(ctx context.Context, shape plan.Shape, t instanceType) (string, error) {
	type image struct {
		ID           string `json:"ImageId"`
		CreationTime string
	}
	name, architecture := cmp.Or(shape.OSImage, defaultImage), "x86_64"
	if t.Architecture == "ARM" {
		architecture = "arm64"
	}
	if strings.HasPrefix(name, "m-") || strings.HasSuffix(name, ".vhd") {
		return name, nil
	}
	return remembered(a, name+architecture, func() (string, error) {
		found, err := list[image](
			ctx,
			a,
			ecs,
			"DescribeImages",
			"Images",
			params{"ImageOwnerAlias": "system", "ImageName": name, "Architecture": architecture},
		)
		found = slices.DeleteFunc(found, func(i image) bool { return !strings.HasPrefix(i.ID, name) })
		if len(found) == 0 {
			return "", cmp.Or(
				err,
				fmt.Errorf("%s has no public image whose name starts with %s; give osImage as an image's ID", a.Cloud.Region, name),
			)
		}
		return slices.MaxFunc(found, func(x, y image) int { return cmp.Compare(x.CreationTime, y.CreationTime) }).ID, nil
	})
}
