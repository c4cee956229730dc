package coordinator

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/transport/api"
)

func TestADamagedLogIsSetAsideAndSentAgain(t *testing.T) {
	masters := bootstrap(t, 3)
	_, followers := leaderAndFollowers(t, masters)
	damaged := followers[0]
	damaged.stop()
	must(t, os.WriteFile(filepath.Join(damaged.dir, "raft.db"), make([]byte, 64<<10), 0o600))
	damaged.start(t)
	eventually(t, "it has the log again", func() bool { return damaged.machine.current().BootstrapSecrets != nil })
	if aside, _ := filepath.Glob(damaged.dir + "-aside-*/raft.db"); len(aside) != 1 {
		t.Errorf("the old log is at %v", aside)
	}
}

func TestALeaderWhoseLogCannotBeWrittenNamesItself(t *testing.T) {
	t.Parallel()
	leader, followers := leaderAndFollowers(t, bootstrap(t, 3))
	must(t, leader.store.Close())
	_, err := followers[0].Cluster().Pause(t.Context(), &api.PauseRequest{Paused: true})
	if !strings.Contains(fmt.Sprint(err), leader.entry.Address) {
		t.Errorf("got %v", err)
	}
}
