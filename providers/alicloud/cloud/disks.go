package cloud

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sealer-seed/sealer/plan/lists"
)

var forbidden = regexp.MustCompile(`^Forbidden`)

type disk struct {
	ID                 string `json:"DiskId"`
	Instance           string `json:"InstanceId"`
	Description        string
	DeleteWithInstance bool
}

// keptMark, with a host's name after it, is the description of a disk that is to outlive its instance.
func (a *Account) keptMark() string { return "kept by sealer-seed for " + a.Cluster + ", from " }

// KeepDataDisks has the named instance's data disks stay when it is deleted. After an error, deleting it may lose them.
func (v *Inventory) KeepDataDisks(ctx context.Context, name string) error {
	for _, i := range lists.Filter(v.Instances, func(i Instance) bool { return i.Name == name }) {
		if err := v.keepDataDisks(ctx, i); err != nil {
			return err
		}
	}
	return nil
}

func (a *Account) keepDataDisks(ctx context.Context, i Instance) error {
	disks, err := list[disk](ctx, a, ecs, "DescribeDisks", "Disks", params{"InstanceId": i.ID, "DiskType": "data", "MaxResults": "100"})
	switch {
	// A policy that knows nothing of disks still serves workers that were made with none.
	case is(err, forbidden) && i.Has(a.Cloud.Workers) && len(a.Cloud.Workers.DataDisksGiB) == 0:
		return nil
	case err != nil:
		return err
	case len(disks) > 0 && i.lockedForSecurity():
		return errors.New("its instance is locked for security, and ECS deletes every disk with such a one; have Alibaba Cloud lift the lock")
	}
	for _, d := range disks {
		if !d.DeleteWithInstance {
			continue
		}
		err := a.call(
			ctx,
			ecs,
			"ModifyDiskAttribute",
			params{"DiskId": d.ID, "DeleteWithInstance": "false", "DiskName": a.name(), "Description": a.keptMark() + i.Name},
			nil,
		)
		if err != nil {
			return err
		}
	}
	return nil
}

// KeptDisks lists, as "ID of HOST", the kept disks that no instance has. Credentials that may not list disks see none.
func (a *Account) KeptDisks(ctx context.Context) (kept []string, _ error) {
	disks, err := list[disk](ctx, a, ecs, "DescribeDisks", "Disks", params{"DiskName": a.name(), "MaxResults": "100"})
	for _, d := range disks {
		if host, ours := strings.CutPrefix(d.Description, a.keptMark()); ours && d.Instance == "" {
			kept = append(kept, fmt.Sprintf("%s of %s", d.ID, host))
		}
	}
	slices.Sort(kept)
	return kept, unless(err, forbidden)
}

// DescribeKept tells the operator of what KeptDisks has listed, if anything.
func DescribeKept(disks []string) string {
	if len(disks) == 0 {
		return ""
	}
	return "the data disks of dead workers are kept, and paid for until you attach or release them: " + strings.Join(disks, ", ")
}
