package coordinator

import (
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

func (h *testHost) admitAs(t *testing.T, id string, key pki.KeyPair) error {
	_, err := h.Cluster().Admit(t.Context(), &api.AdmitRequest{AgentId: id, PublicKey: key.Public})
	return err
}

func TestAnIDIsAdmittedOnlyWithItsOwnKey(t *testing.T) {
	t.Parallel()
	master, worker := claim(t, 1)[0], newHost(t, plan.Worker)
	wantCode(t, "a founder's ID with another key", master.admitAs(t, master.entry.ID, worker.key), codes.PermissionDenied)
	must(t, master.Bootstrap(t.Context()))
	commitSpec(t, stagedSpec(master, worker), master)
	wantCode(t, "a master's ID with a worker's key", master.admitAs(t, master.entry.ID, worker.key), codes.PermissionDenied)
	must(t, master.admitAs(t, worker.entry.ID, worker.key))
}

func TestARandomIDIsAdmittedOnlyWithThePinnedKey(t *testing.T) {
	t.Parallel()
	master, old, liar := bootstrap(t, 1)[0], newHost(t, plan.Worker), newHost(t, plan.Worker)
	old.entry.ID = pki.NewID()
	commitSpec(t, stagedSpec(master, old, liar), master)
	wantCode(t, "before a key is pinned", master.admitAs(t, old.entry.ID, liar.key), codes.PermissionDenied)

	old.entry.KeyID = pki.AgentID(old.key.Public)
	commitSpec(t, stagedSpec(master, old, liar), master)
	must(t, master.admitAs(t, old.entry.ID, old.key))
	wantCode(t, "another key", master.admitAs(t, old.entry.ID, liar.key), codes.PermissionDenied)

	for _, old.entry.KeyID = range []string{"", pki.AgentID(liar.key.Public)} {
		wantCode(
			t,
			"a spec with another pin",
			master.apply(t.Context(), stagedSpec(master, old, liar), master.Generation()),
			codes.InvalidArgument,
		)
	}
}

func TestABootstrapThatTheFirstReleaseBeganIsFinished(t *testing.T) {
	t.Parallel()
	head, other := newHost(t, plan.Master), newHost(t, plan.Master)
	other.entry.ID = pki.NewID()
	enrolment, err := Claim(head.dir, "test", stagedSpec(head, other).Hosts, head.admission())
	must(t, err)
	head.enrol(t, enrolment)
	must(t, head.admitAs(t, other.entry.ID, other.key))
}
