package seeding

import (
	"context"
	"errors"
	"os"
	"os/user"
	"slices"
	"sync"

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

// past is what the cluster and its hosts remember.
type past struct {
	events []plan.Event
	// byHost is by name in the Clusterfile.
	byHost map[string][]history.Entry
}

// Events gives the cluster's history and its hosts', oldest first; with a name, only what concerns that host.
// It needs no quorum, and warns of the hosts that do not answer.
func (s *Session) Events(ctx context.Context, name string) ([]plan.Event, error) {
	if err := s.find(ctx); err != nil {
		return nil, err
	}
	var subject *target
	if name != "" {
		var err error
		if subject, err = s.named(name); err != nil {
			return nil, err
		}
		s.targets = where(s.targets, func(t *target) bool { return t == subject || t.Role == plan.Master })
	}
	if err := s.probeMembers(ctx); err != nil {
		return nil, err
	}
	p, err := s.recall(ctx)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if err != nil {
		s.notef("warning: some events are missing:\n%v", err)
	}
	return slices.DeleteFunc(p.events, func(e plan.Event) bool { return subject != nil && e.Host != subject.Name }), nil
}

// recall gives what it could get, beside the error.
func (s *Session) recall(ctx context.Context) (past, error) {
	var mu sync.Mutex
	var newest plan.History
	p := past{events: []plan.Event{}, byHost: map[string][]history.Entry{}}
	err := s.eachMember(func(t *target) error {
		entries, hostErr := askAgent[[]history.Entry](ctx, t, "history")
		shared, sharedErr := t.clusterHistory(ctx)
		mu.Lock()
		defer mu.Unlock()
		p.byHost[t.Name] = entries
		// A master that is cut off has only the beginning.
		if len(newest) == 0 || (len(shared) > 0 && shared[len(shared)-1].Time.After(newest[len(newest)-1].Time)) {
			newest = shared
		}
		return errors.Join(hostErr, sharedErr)
	})
	p.events = append(p.events, newest...)
	for _, t := range s.targets {
		for _, entry := range p.byHost[t.Name] {
			if e := entry.Event; e != nil {
				p.events = append(p.events, t.attribute(*e))
			}
		}
	}
	slices.SortStableFunc(p.events, func(a, b plan.Event) int { return a.Time.Compare(b.Time) })
	return p, err
}

// attribute says whom an event of this host's own history is about. A leader records what another host could not.
func (t *target) attribute(e plan.Event) plan.Event {
	if e.Host == "" || t.Role != plan.Master {
		e.Host = t.Name
	}
	return e
}

func (t *target) clusterHistory(ctx context.Context) (plan.History, error) {
	if !isMaster(t) {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, callDeadline)
	defer cancel()
	response, err := api.NewHostClient(t.agent()).History(ctx, &api.HistoryRequest{}, api.LargeView())
	if err != nil {
		return nil, t.failed("ask for the cluster's history", err)
	}
	return api.Decode[plan.History](response.GetEventsJson())
}
