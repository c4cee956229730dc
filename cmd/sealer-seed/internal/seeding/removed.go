package seeding

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/ssh"
)

// uninstalledScript waits for the uninstall, whose last act is to delete the agent.
const uninstalledScript = `while [ "$(systemctl is-active "$2")" = active ]; do sleep 1; done
[ ! -e "$1" ] || { journalctl --quiet --unit "$2" --lines 8 --output cat >&2; exit 3; }`

// verifyRemovals looks at the hosts that have left. The leader cannot, since an uninstall begins by stopping the agent.
func (s *Session) verifyRemovals(ctx context.Context, p proposal) error {
	uninstallByHand := "run `sealer-agent uninstall --cluster-id " + p.committed.status.ClusterID + "` there"
	var left []*target
	for _, h := range p.next.Hosts {
		if h.Removal != plan.Removed || s.makesHosts() {
			continue
		}
		switch {
		// Another machine may have its address by now, and is not to get the password.
		case slices.ContainsFunc(p.committed.status.Hosts, func(status plan.HostStatus) bool { return status.ID == h.ID && status.Unreachable }):
			s.notef("warning: %s did not answer, so it keeps its files and keys; if it returns, %s", h.Address, uninstallByHand)
		default:
			left = append(left, s.formerHost(h.Address))
		}
	}
	return each(left, func(t *target) error {
		_, err := t.run(ctx, nil, "sh", "-c", uninstalledScript, "sh", plan.AgentBinary, plan.LeaveUnit)
		if failed, ran := errors.AsType[*ssh.CommandError](err); ran && failed.ExitCode == 3 {
			text := fmt.Sprintf("%s has left the cluster, but still holds its files and keys; %s\n%s", t.Name, uninstallByHand, failed.Output)
			return errors.New(strings.TrimSpace(text))
		}
		if err != nil && ctx.Err() == nil {
			s.notef("warning: %s has left the cluster, but whether it is clean could not be seen: %v", t.Name, err)
			return nil
		}
		return err
	})
}

// formerHost has the Clusterfile's common login, since any of its own has left the file with it.
func (s *Session) formerHost(name string) *target {
	t := &target{dialer: s.dialer}
	t.Name, t.Address, t.SSH = name, name, s.File.SSH
	t.SSH.Port = 0
	if address, port, err := net.SplitHostPort(name); err == nil {
		t.Address = address
		t.SSH.Port, _ = strconv.Atoi(port) // the provider wrote it
	}
	return t
}
