package actions

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/internal/sleep"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/clusterfile"
	"github.com/sealer-seed/sealer/plan/lists"
)

// RequestChore has the named hosts, or all, reboot or restart a component, each in its rollout slot.
// It returns how many took part. The same request, while it is under way, is only followed.
func RequestChore(ctx context.Context, f *fleet.Fleet, chore plan.Chore, names []string, detach bool) (count int, _ error) {
	if chore.Restart == "" && f.File.Provider == clusterfile.Container {
		return 0, badinput.Errorf("a container has no kernel to reboot, and would stay stopped; `sealer-seed restart` restarts its components")
	}
	hosts, v, err := installedView(ctx, f)
	if err != nil {
		return 0, err
	}
	if chore.Hosts, err = choreHosts(f, hosts, v.Spec, chore, names); err != nil {
		return 0, err
	}
	generation, held := v.Status.Generation, v.Spec.Chore
	switch _, underWay := requested(v.Status, held.Operation()); {
	case underWay && (held.Restart != chore.Restart || held.Run != chore.Run || !slices.Equal(held.Hosts, chore.Hosts)):
		return 0, badinput.Errorf("a %s is under way, and nothing was changed; wait for it, or run `sealer-seed cancel`", held.Operation())
	case underWay:
		f.Notef("this %s is under way already", held.Operation())
	default:
		chore.ID = rand.Text()
		v.Spec.Chore = chore
		warnOfOutage(f, v.Spec)
		if generation, err = commitEdited(ctx, v); err != nil {
			return 0, err
		}
	}
	if detach {
		return len(chore.Hosts), nil
	}
	last, err := followChore(ctx, f, hosts, v.Spec.Chore, generation)
	if err != nil {
		return 0, err
	}
	gone := droppedOut(v.Spec, last)
	if len(gone) > 0 {
		f.Notef("warning: %s left the cluster or went into maintenance meanwhile, and may have missed the %s",
			plan.NameSome(gone), chore.Operation())
	}
	return len(chore.Hosts) - len(gone), nil
}

// droppedOut gives the addresses of the hosts that were asked to take part in a chore, and that a later spec leaves out of it.
func droppedOut(asked, later plan.Spec) (addresses []string) {
	members := later.HostsByID()
	for _, h := range asked.Hosts {
		now, member := members[h.ID]
		if slices.Contains(asked.Chore.Hosts, h.ID) && (!member || whyNotIn(asked.Chore, now) != "") {
			addresses = append(addresses, h.Address)
		}
	}
	return addresses
}

// installedView is committedView for a command that needs Kubernetes to be installed.
func installedView(ctx context.Context, f *fleet.Fleet) (fleet.Hosts, fleet.View, error) {
	hosts, v, err := committedView(ctx, f)
	if err == nil && !v.Installed() {
		err = badinput.Errorf("the cluster is only staged; `sealer-seed apply` installs it")
	}
	return hosts, v, err
}

// memberNamed gives the place in the spec of the host that a command's argument means.
func memberNamed(hosts fleet.Hosts, spec plan.Spec, name string) (int, error) {
	listed, err := hosts.Named(name)
	i := slices.IndexFunc(spec.Hosts, func(h plan.Host) bool {
		return (err == nil && h.Address == listed.Name) || (err != nil && (h.Address == name || h.NodeName == name))
	})
	if i < 0 {
		return i, cmp.Or(err, badinput.Errorf("%s is not in the cluster; `sealer-seed apply` adds it", name))
	}
	return i, nil
}

// choreHosts gives agent IDs, in the spec's order. It refuses a named host that cannot take part, and passes over any other.
func choreHosts(f *fleet.Fleet, hosts fleet.Hosts, spec plan.Spec, chore plan.Chore, names []string) (ids []string, _ error) {
	named := map[int]bool{}
	for _, name := range names {
		i, err := memberNamed(hosts, spec, name)
		if err != nil {
			return nil, err
		}
		named[i] = true
	}
	for i, h := range spec.Hosts {
		if len(names) > 0 && !named[i] {
			continue
		}
		switch why := whyNotIn(chore, h); {
		case why == "":
			ids = append(ids, h.ID)
		case named[i]:
			return nil, badinput.Errorf("%s %s, and nothing was changed", h.Address, why)
		case chore.Fits(h) || h.Facts.ForeignRuntime:
			f.Notef("warning: %s is left out, as it %s", h.Address, why)
		}
	}
	if len(ids) == 0 {
		return nil, badinput.Errorf("no host can take part in this %s, and nothing was changed", chore.Operation())
	}
	return ids, nil
}

func whyNotIn(chore plan.Chore, h plan.Host) string {
	switch {
	case !chore.Fits(h):
		return "runs no " + chore.Restart + " of sealer's"
	case h.Leaves():
		return "is being " + string(h.Removal)
	case h.Maintenance:
		return "is in maintenance"
	}
	return ""
}

func warnOfOutage(f *fleet.Fleet, spec plan.Spec) {
	masters, chore := spec.Masters(), spec.Chore
	stopsAPI := chore.Restart == "" || chore.Restart == plan.EtcdPod || (chore.Restart == plan.APIServerPod && len(masters) == 1)
	if stopsAPI && len(masters) < 3 && slices.ContainsFunc(masters, func(h plan.Host) bool { return slices.Contains(chore.Hosts, h.ID) }) {
		f.Notef("warning: with %d master(s), the API is down during a master's %s", len(masters), chore.Operation())
	}
}

// requested finds an operation that the operator has asked for.
func requested(status plan.Status, name string) (plan.Operation, bool) {
	return lists.Find(status.Operations, func(op plan.Operation) bool { return op.Name == name && !op.Automatic })
}

// followChore also waits for the last Node to be uncordoned. It returns the spec as it is then.
func followChore(ctx context.Context, f *fleet.Fleet, hosts fleet.Hosts, chore plan.Chore, generation uint64) (last plan.Spec, err error) {
	err = followOperation(ctx, f, hosts, chore.Operation(), generation, func(v fleet.View) (over bool, _ error) {
		last = v.Spec
		if v.Spec.Chore.ID != chore.ID {
			return true, fmt.Errorf("the %s was called off, or another has followed it; see `sealer-seed events`", chore.Operation())
		}
		_, underWay := requested(v.Status, chore.Operation())
		return !underWay && (v.Status.Settled || v.Status.Failure != nil), nil
	})
	return last, err
}

// followOperation shows the cluster until it is over, or until the operation has been halted for as long as a step may fail.
func followOperation(
	ctx context.Context,
	f *fleet.Fleet,
	hosts fleet.Hosts,
	name string,
	generation uint64,
	isOver func(fleet.View) (bool, error),
) error {
	var v fleet.View
	var haltedSince time.Time
	for {
		next, err := hosts.NextView(ctx, v)
		if err != nil {
			return errors.Join(err, errors.New("the "+name+" is committed, and the agents go on with it; `sealer-seed status --watch` follows them"))
		}
		if len(next.Spec.Hosts) == 0 {
			next.Spec = v.Spec
		}
		v = next
		f.Progress.Status(v.Status)
		if over, err := isOver(v); over && v.Status.Generation >= generation {
			return err
		}
		op, _ := requested(v.Status, name)
		haltedSince = cmp.Or(haltedSince, time.Now())
		if op.Halted == "" {
			haltedSince = time.Time{}
		} else if time.Since(haltedSince) >= failureTimeout {
			return fmt.Errorf("the %s has halted after %d of %d host(s): %s\n%s", name, op.Done, op.Total, op.Halted,
				"`sealer-seed status --watch` follows it, and `sealer-seed cancel` calls it off")
		}
		if !sleep.For(ctx, pollIntervalFor(v.Status)) {
			return fmt.Errorf(
				"stopped waiting: %w\nthe agents go on with the %s; `sealer-seed status --watch` follows them",
				context.Cause(ctx),
				name,
			)
		}
	}
}
