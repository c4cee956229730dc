package actions

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet/fleettest"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/ssh/sshtest"
)

func TestARemovedHostThatIsNotCleanIsNamed(t *testing.T) {
	for name, c := range map[string]struct {
		exit             int
		silent           bool
		failure, warning string
	}{
		"clean":                  {},
		"its agent is left":      {exit: 3, failure: "still holds its files and keys; run `sealer-agent uninstall --cluster-id c` there\nthe volume is busy"},
		"it cannot be looked at": {exit: 1, warning: "whether it is clean could not be seen"},
		"it was silent":          {silent: true, warning: "keeps its files and keys"},
	} {
		host := sshtest.New(t, "password", func(_ string, _ io.ReadWriter, stderr io.Writer) int {
			fmt.Fprintln(stderr, "the volume is busy")
			return c.exit
		})
		f, notes := fleettest.New(t)
		f.File.SSH.Passwd.Text = "password"
		p := proposal{next: plan.Spec{Hosts: []plan.Host{{ID: "m3", Role: plan.Master, Address: host.Address, Removal: plan.Removed}}}}
		p.committed.Status = plan.Status{ClusterID: "c", Hosts: []plan.HostStatus{{ID: "m3", Unreachable: c.silent}}}
		fleettest.WantError(t, name, p.verifyRemovals(t.Context(), f), c.failure)
		if !strings.Contains(notes.String(), c.warning) || (c.warning == "" && notes.String() != "") {
			t.Errorf("%s: noted %q", name, notes.String())
		}
		if sent := len(host.Passwords()) > 0; sent == c.silent {
			t.Errorf("%s: being sent the password is %t", name, sent)
		}
	}
}

func TestTheQuestionNamesTheBackupsThatADemotedMasterKeeps(t *testing.T) {
	p := edited(func(s *plan.Spec) { s.Hosts[0].Removal = plan.Demoted })
	p.committed.Spec.Hosts[0].Address, p.next.Hosts[0].Address = "192.0.2.3", "192.0.2.3"
	p.committed.Spec.Backup.Dir, p.next.Backup.Dir = "/srv/backups", "/srv/backups"
	const want = "on 192.0.2.3 leave its backups in /srv/backups, which hold every CA key"
	if question, err := ask(p, ApplyOptions{Prune: true}); err != nil || !strings.Contains(question, want) {
		t.Errorf("asked %q: %v", question, err)
	}
}
