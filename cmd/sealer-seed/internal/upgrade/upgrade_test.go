package upgrade

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/sealer-seed/sealer/transport/api"
)

// master models a host's actions, which agent/internal/upgrade tests on real files.
type master struct {
	id, binary string
	pending    *api.Upgrade
	running    bool
	// terms counts the elections that its raft log has seen under agents that were then rolled back or swapped again.
	terms int
	// entries counts the committed entries in its log, and copied those in its copy.
	entries, copied int
	away            bool
}

type cluster struct {
	t       *testing.T
	masters []*master
	// broken is a build whose masters elect no leader.
	broken string

	mu      sync.Mutex
	actions []string
	// lifetime is the number of actions after which the seed is killed.
	lifetime int
	kill     context.CancelFunc
}

func newCluster(t *testing.T) *cluster {
	return &cluster{
		t: t,
		masters: []*master{
			{id: "a", binary: "old", running: true},
			{id: "b", binary: "old", running: true},
			{id: "c", binary: "old", running: true},
		},
	}
}

const forever = -1

// upgrade runs a seed that carries a build.
func (c *cluster) upgrade(build string, lifetime int) error {
	ctx, kill := context.WithCancel(c.t.Context())
	defer kill()
	c.actions, c.lifetime, c.kill = nil, lifetime, kill
	var hosts []Host
	for _, m := range c.masters {
		if !m.away {
			hosts = append(
				hosts,
				Host{
					ID:        m.id,
					Installed: m.binary,
					Wanted:    build,
					Pending:   m.pending,
					Do: func(ctx context.Context, action api.UpgradeAction, group map[string]string) error {
						return c.act(ctx, string(action), func() { c.do(m, build, action, group) })
					},
				},
			)
		}
	}
	return Replace(ctx, hosts, func(ctx context.Context) error {
		if err := c.act(ctx, "wait", func() {}); err != nil || build != c.broken {
			return err
		}
		return errors.New("no leader")
	})
}

func (c *cluster) act(ctx context.Context, name string, do func()) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.actions) == c.lifetime {
		c.kill()
		return ctx.Err()
	}
	c.actions = append(c.actions, name)
	do()
	c.commit()
	return nil
}

// commit has any majority of one build commit an entry, if one of it is free to lead.
func (c *cluster) commit() {
	for _, leader := range c.masters {
		peers := slices.DeleteFunc(slices.Clone(c.masters), func(m *master) bool { return !m.running || m.binary != leader.binary })
		if leader.running && leader.pending == nil && leader.binary != "old" && len(peers) >= 2 {
			for _, m := range peers {
				m.entries++
			}
		}
	}
}

func (c *cluster) do(m *master, build string, action api.UpgradeAction, group map[string]string) {
	restoreState := func(group map[string]string) {
		if m.entries > m.copied {
			c.t.Errorf("%s discards committed entries of %s, after %v", action, m.id, c.actions)
		}
		m.running, m.terms, m.pending = false, 0, &api.Upgrade{Previous: m.pending.Previous, Group: group}
	}
	switch {
	case action == api.SwapAgent && m.pending == nil:
		m.running, m.copied, m.pending, m.binary = false, m.entries, &api.Upgrade{Previous: m.binary, Group: group}, build
	case action == api.SwapAgent:
		restoreState(group)
		m.binary = build
	case m.pending == nil:
		m.running = m.running || action == api.StartAgent || action == api.RestoreAgent
	case action == api.StartAgent:
		m.running, m.terms, m.pending = true, m.terms+1, &api.Upgrade{Previous: m.pending.Previous, Group: m.pending.Group, Started: true}
	case action == api.FinishUpgrade:
		m.pending, m.terms = nil, 0
	case action == api.RestoreState:
		restoreState(m.pending.Group)
	case action == api.RestoreAgent:
		if slices.ContainsFunc(c.masters, func(other *master) bool { return other.terms > 0 && !other.away }) {
			c.t.Errorf("the old agent of %s starts while another log has the new ones' terms, after %v", m.id, c.actions)
		}
		m.running, m.binary, m.pending = true, m.pending.Previous, nil
	}
}

func (c *cluster) want(builds string) {
	c.t.Helper()
	var got []string
	for _, m := range c.masters {
		got = append(got, m.binary)
		if !m.running || m.pending != nil {
			got = append(got, fmt.Sprintf("(running %t, pending %v)", m.running, m.pending))
		}
	}
	if strings.Join(got, " ") != builds {
		c.t.Errorf("the masters have %v, want %s; the last run did %v", got, builds, c.actions)
	}
}

func (c *cluster) wantRun(build string, want error) {
	c.t.Helper()
	if err := c.upgrade(build, forever); !errors.Is(err, want) {
		c.t.Errorf("the upgrade to %s gave %v, want %v", build, err, want)
	}
}

const (
	upgradeOrder  = "swap swap swap start start start wait finish finish finish"
	rollbackOrder = "swap swap swap start start start wait restore-state restore-state restore-state restore-agent restore-agent restore-agent"
)

func TestTheOrderOfAnUpgradeAndOfARollback(t *testing.T) {
	c := newCluster(t)
	c.broken = "bad"
	for _, run := range []struct {
		build, order, builds string
		err                  error
	}{{"bad", rollbackOrder, "old old old", ErrRolledBack}, {"new", upgradeOrder, "new new new", nil}, {"new", "", "new new new", nil}} {
		c.wantRun(run.build, run.err)
		c.want(run.builds)
		if strings.Join(c.actions, " ") != run.order {
			t.Errorf("the upgrade to %s did %v, want %s", run.build, c.actions, run.order)
		}
	}
}

func TestAnUpgradeMayBeKilledTwiceAnywhere(t *testing.T) {
	for first := range len(strings.Fields(upgradeOrder)) {
		for second := range len(strings.Fields(upgradeOrder)) {
			for _, last := range []string{"new", "newer"} {
				c := newCluster(t)
				if err := c.upgrade("new", first); !errors.Is(err, context.Canceled) {
					t.Fatalf("killed after %d actions, it gave %v", first, err)
				}
				_ = c.upgrade(last, second) // it may have too little left to be killed
				c.wantRun(last, nil)
				c.want(strings.Join([]string{last, last, last}, " "))
			}
		}
	}
}

func TestARollbackMayBeKilledAnywhere(t *testing.T) {
	for lifetime := range len(strings.Fields(rollbackOrder)) {
		for build, want := range map[string]struct {
			builds string
			err    error
		}{"bad": {"old old old", ErrRolledBack}, "mended": {"mended mended mended", nil}} {
			c := newCluster(t)
			c.broken = "bad"
			_ = c.upgrade("bad", lifetime) // it is killed
			c.wantRun(build, want.err)
			c.want(want.builds)
		}
	}
}

func TestNothingIsPutBackOnceAMasterMayHaveFinished(t *testing.T) {
	for _, finisherAway := range []bool{false, true} {
		c := newCluster(t)
		_ = c.upgrade("new", slices.Index(strings.Fields(upgradeOrder), "finish")+1) // it is killed
		finisher := c.masters[slices.IndexFunc(c.masters, func(m *master) bool { return m.pending == nil })]
		finisher.away, c.broken = finisherAway, "new"
		if err := c.upgrade("new", forever); err == nil || !strings.Contains(err.Error(), "nothing was put back") {
			t.Errorf("with the finisher away: %t, it gave %v", finisherAway, err)
		}
		c.broken = ""
		c.wantRun("new", nil)
		c.want("new new new")
	}
}

func TestAMasterThatWasAwayFollowsAlone(t *testing.T) {
	c := newCluster(t)
	c.masters[2].away, c.broken = true, "bad"
	c.wantRun("bad", ErrRolledBack)
	c.wantRun("new", nil)
	c.want("new new old")

	// It acknowledges entries as soon as it starts, so not even an upgrade to another build takes it back.
	c.masters[2].away = false
	_ = c.upgrade("new", len([]string{"swap", "start", "start", "start"})) // it is killed
	c.wantRun("bad", ErrRolledBack)
	c.want("new new new")
}
