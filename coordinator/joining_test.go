package coordinator

import (
	"errors"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/transport/api"
)

func TestATokenServesOneAgentForAWhile(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 2, time.Millisecond)
	f.install(t)
	invite := func(name string, lifetime time.Duration) string {
		must(
			t,
			f.commit(fsm.SetPendingInstance{Name: name, PendingInstance: fsm.PendingInstance{Expires: time.Now().Add(lifetime)}}, attachments{}),
		)
		return f.machine.current().joinToken(name)
	}
	join := func(name, token, id string, key pki.KeyPair) error {
		result := api.PreflightResult{IP: netip.MustParseAddr("198.19.0.1"), Facts: f.spec.Hosts[1].Facts}
		_, err := joiningService{
			leaderTerm: f.leaderTerm.Load(),
		}.Join(
			t.Context(),
			&api.JoinRequest{Name: name, Token: token, AgentId: id, PublicKey: key.Public, PreflightJson: api.Encode(result)},
		)
		return err
	}
	refused := func(why string, err error) {
		t.Helper()
		if !errors.Is(err, errBadToken) {
			t.Errorf("%s: got %v", why, err)
		}
	}
	token := invite("new", time.Hour)
	a, b := newHost(t, plan.Worker), newHost(t, plan.Worker)
	refused("another's token", join("new", invite("other", time.Hour), a.entry.ID, a.key))
	refused("a token past its time", join("late", invite("late", -time.Second), a.entry.ID, a.key))
	refused("a master's ID", join("new", token, f.entry.ID, a.key))
	refused("a master's ID and public key", join("new", token, f.entry.ID, f.key))
	// Names in certificates are compared without regard to case.
	refused("a master's ID in upper case", join("new", token, strings.ToUpper(f.entry.ID), a.key))
	must(t, join("new", token, a.entry.ID, a.key))
	must(t, join("new", token, a.entry.ID, a.key))
	refused("a second agent", join("new", token, b.entry.ID, b.key))
	if hosts := f.machine.state().Spec.Hosts; len(hosts) != 3 {
		t.Errorf("the hosts are %+v", hosts)
	}
}

func TestAWorkerThatIsMadeForAPoolJoinsIt(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 2, time.Millisecond)
	pool := plan.Pool{Name: "gpu", Count: 1}
	pool.Labels, pool.Taints = map[string]string{"a": "b"}, []plan.Taint{{Key: "gpu", Effect: "NoSchedule"}}
	f.spec.Pools = []plan.Pool{pool}
	f.install(t)
	name, h := plan.InstanceName{Role: plan.Worker, Pool: pool.Name, Number: 1, Serial: 2}.In(f.spec.Name), newHost(t, plan.Worker)
	pending := fsm.PendingInstance{Expires: time.Now().Add(time.Hour)}
	must(t, f.commit(fsm.SetPendingInstance{Name: name, PendingInstance: pending}, attachments{}))
	result := api.PreflightResult{IP: netip.MustParseAddr("198.19.0.1"), Facts: f.spec.Hosts[1].Facts}
	_, err := joiningService{leaderTerm: f.leaderTerm.Load()}.Join(t.Context(), &api.JoinRequest{
		Name: name, Token: f.machine.current().joinToken(name), AgentId: h.entry.ID, PublicKey: h.key.Public, PreflightJson: api.Encode(result),
	})
	must(t, err)
	got, _ := f.machine.state().Spec.Host(h.entry.ID)
	if got.Pool != pool.Name || !maps.Equal(got.Labels, pool.Labels) || !slices.Equal(got.Taints, pool.Taints) {
		t.Errorf("the host is %+v", got)
	}
}
