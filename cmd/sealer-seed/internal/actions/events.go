package actions

import (
	"context"
	"errors"
	"os"
	"os/user"
	"slices"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/internal/history"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

// operator is who this seed says it runs for. Nothing proves it.
func operator() string {
	name := "unknown"
	if u, err := user.Current(); err == nil {
		name = u.Username
	}
	machine, _ := os.Hostname() // the name alone will do
	return name + "@" + machine
}

// Events gives the cluster's history and its hosts', oldest first; with a name, only what concerns that host.
// It needs no quorum, and warns of the hosts that do not answer.
func Events(ctx context.Context, f *fleet.Fleet, name string) ([]plan.Event, error) {
	hosts, err := f.Find(ctx)
	if err != nil {
		return nil, err
	}
	var subject *fleet.Host
	if name != "" {
		if subject, err = hosts.Named(name); err != nil {
			return nil, err
		}
		hosts = hosts.Where(func(h *fleet.Host) bool { return h == subject || h.Role == plan.Master })
	}
	if _, err := hosts.ProbeMembers(ctx); err != nil {
		return nil, err
	}
	events, _, err := recall(ctx, hosts)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if err != nil {
		f.Notef("warning: some events are missing:\n%v", err)
	}
	return slices.DeleteFunc(events, func(e plan.Event) bool { return subject != nil && e.Host != subject.Name }), nil
}

// recall gives all events, oldest first, and each host's own history by its name. It gives what it could get, beside the error.
func recall(ctx context.Context, hosts fleet.Hosts) ([]plan.Event, map[string][]history.Entry, error) {
	own, ownErr := askMembers(ctx, hosts, api.CallHistory)
	shared, sharedErr := fleet.Gather(hosts.Reachable().Where((*fleet.Host).IsMaster), func(h *fleet.Host) (plan.History, error) {
		response, err := h.Agent.History(ctx, &api.HistoryRequest{}, api.LargeView())
		if err != nil {
			return nil, h.Failed("ask for the cluster's history", err)
		}
		return api.Decode[plan.History](response.GetEventsJson())
	})
	// A master that is cut off has only the beginning.
	var newest plan.History
	for _, past := range shared {
		if len(newest) == 0 || (len(past) > 0 && past[len(past)-1].Time.After(newest[len(newest)-1].Time)) {
			newest = past
		}
	}
	events, byHost := append([]plan.Event{}, newest...), map[string][]history.Entry{}
	for _, h := range hosts.Reachable().Enrolled() {
		byHost[h.Name] = own[h]
		for _, entry := range own[h] {
			if entry.Event != nil {
				events = append(events, attribute(h, *entry.Event))
			}
		}
	}
	slices.SortStableFunc(events, func(a, b plan.Event) int { return a.Time.Compare(b.Time) })
	return events, byHost, errors.Join(ownErr, sharedErr)
}

// attribute says whom an event of a host's own history is about. A leader records what another host could not.
func attribute(h *fleet.Host, e plan.Event) plan.Event {
	if e.Host == "" || h.Role != plan.Master {
		e.Host = h.Name
	}
	return e
}
