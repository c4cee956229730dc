package coordinator

import (
	"errors"
	"io/fs"
	"os"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/sealer-seed/sealer/internal/record"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

func TestBootstrapHappensOnce(t *testing.T) {
	t.Parallel()
	masters := bootstrap(t, 3)
	head := masters[0]
	original := *head.machine.current().BootstrapSecrets
	if _, err := os.Stat(bootstrapSecretsPath(head.dir)); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the committed charter is still a file: %v", err)
	}

	// As if the first master was killed between the commit and the removal.
	must(t, record.Save(bootstrapSecretsPath(head.dir), original))
	for _, m := range masters {
		must(t, m.Bootstrap(t.Context()))
	}
	leader, followers := leaderAndFollowers(t, masters)
	rival := api.Encode(bootstrapSecrets{ClusterID: "rival"})
	if _, err := api.NewMasterClient(followers[0].conn(t, leader)).
		Establish(t.Context(), &api.EstablishRequest{BootstrapSecretsJson: rival}); err == nil {
		t.Error("a second charter was accepted")
	}

	wantCode(t, "a first spec without a founder", head.apply(t.Context(), stagedSpec(masters[:2]...), 0), codes.InvalidArgument)
	commitSpec(t, stagedSpec(masters...), masters...)
	for _, m := range masters {
		current := m.machine.current()
		if stamp := current.State.Stamp; stamp.ClusterID != original.ClusterID || stamp.Epoch != 1 || current.BootstrapSecrets.CA != original.CA {
			t.Errorf("%s is in %+v, not under the first charter", m.entry.NodeName, stamp)
		}
		for _, other := range masters {
			if !m.raftMembers()[other.entry.ID] {
				t.Errorf("%s does not count %s as a voter", m.entry.NodeName, other.entry.NodeName)
			}
		}
	}
}

func TestEmptyDiskNeverFounds(t *testing.T) {
	t.Parallel()
	wantNoGroup := func(t *testing.T, h *testHost) {
		t.Helper()
		if members := h.raftMembers(); len(members) != 0 || h.raft.LastIndex() != 0 {
			t.Errorf("it has the group %v, and a log up to %d", members, h.raft.LastIndex())
		}
		wantCode(t, "apply", h.apply(t.Context(), stagedSpec(h), 0), codes.Unavailable)
	}
	t.Run("claimed, but not told to found", func(t *testing.T) {
		wantNoGroup(t, claim(t, 1)[0])
	})
	t.Run("a founder that lost its log", func(t *testing.T) {
		head := bootstrap(t, 1)[0]
		commitSpec(t, stagedSpec(head), head)
		head.stop()
		must(t, os.RemoveAll(head.dir))
		head.start(t)
		must(t, head.Bootstrap(t.Context()))
		wantNoGroup(t, head)
	})
	t.Run("a later master", func(t *testing.T) {
		head, later := bootstrap(t, 1)[0], newHost(t, plan.Master)
		commitSpec(t, stagedSpec(head, later), head)
		later.enrolThrough(t, head)
		must(t, later.Bootstrap(t.Context()))
		wantNoGroup(t, later)
	})
}
