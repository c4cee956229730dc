package actions

import (
	"context"
	"strings"
	"time"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
)

// putOff is how long a cancelled automatic reboot stays away. Its cause remains, so it would otherwise begin again at once.
const putOff = 24 * time.Hour

// A canceller calls off an operation that a view shows, and says what becomes of it.
type canceller func(ctx context.Context, f *fleet.Fleet, v fleet.View, op plan.Operation) (outcome string, _ error)

// cancellers is by the name of the operation.
var cancellers = map[string]canceller{
	plan.RebootOperation:      cancelChore,
	plan.RestartOperation:     cancelChore,
	plan.MaintenanceOperation: cancelMaintenance,
	plan.RotateOperation:      cancelRotation,
}

// Cancel calls off the operation of a name or, with none, the only one that is under way. It says what it has done.
func Cancel(ctx context.Context, f *fleet.Fleet, name string) (outcome string, _ error) {
	_, v, err := committedView(ctx, f)
	if err != nil {
		return "", err
	}
	underWay := lists.Filter(v.Status.Operations, func(op plan.Operation) bool {
		// A host that is in maintenance may be off, so only `resume` brings it back.
		return cancellers[op.Name] != nil && (op.Name != plan.MaintenanceOperation || op.Done < op.Total)
	})
	names := strings.Join(lists.Map(underWay, func(op plan.Operation) string { return op.Name }), ", ")
	chosen := lists.Filter(underWay, func(op plan.Operation) bool { return name == "" || op.Name == name })
	switch {
	case name != "" && cancellers[name] == nil:
		return "", badinput.Errorf("%q is no operation that can be cancelled; `sealer-seed status` lists those under way", name)
	case len(chosen) > 1:
		return "", badinput.Errorf("several operations are under way, and nothing was changed; name one of %s", names)
	case len(chosen) == 0:
		noteMaintenance(f, v.Spec)
		return "there is nothing to cancel", nil
	}
	return cancellers[chosen[0].Name](ctx, f, v, chosen[0])
}

func cancelChore(ctx context.Context, _ *fleet.Fleet, v fleet.View, op plan.Operation) (outcome string, err error) {
	if op.Automatic {
		until := time.Now().Add(putOff)
		v.Spec.RebootsPutOff = until.Unix()
		outcome = "required reboots are put off until " + until.UTC().Format(time.RFC3339)
	} else {
		v.Spec.Chore = plan.Chore{}
		outcome = "the " + op.Name + " is called off; a host that has begun its command, or is going down, finishes that"
	}
	_, err = commitEdited(ctx, v)
	return outcome, err
}

func cancelMaintenance(ctx context.Context, _ *fleet.Fleet, v fleet.View, _ plan.Operation) (outcome string, err error) {
	var addresses []string
	for i, status := range v.Status.Hosts {
		if v.Spec.Hosts[i].Maintenance && !status.Maintenance {
			v.Spec.Hosts[i].Maintenance, addresses = false, append(addresses, status.Address)
		}
	}
	_, err = commitEdited(ctx, v)
	return "the maintenance of " + plan.NameSome(addresses) + " is called off", err
}

func noteMaintenance(f *fleet.Fleet, spec plan.Spec) {
	for _, address := range inMaintenance(spec) {
		f.Notef("%s stays in maintenance until `sealer-seed resume %[1]s`", address)
	}
}
