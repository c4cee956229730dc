package actions

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/clusterfile"
	"github.com/sealer-seed/sealer/providers"
	"github.com/sealer-seed/sealer/transport/ssh"
)

// uninstalledScript waits for the uninstall, whose last act is to delete the agent.
const uninstalledScript = `while [ "$(systemctl is-active "$2")" = active ]; do sleep 1; done
[ ! -e "$1" ] || { journalctl --quiet --unit "$2" --lines 8 --output cat >&2; exit 3; }`

// verifyRemovals looks at the hosts that have left. The leader cannot, since an uninstall begins by stopping the agent.
func (p proposal) verifyRemovals(ctx context.Context, f *fleet.Fleet) error {
	uninstallByHand := "run `sealer-agent uninstall --cluster-id " + p.committed.Status.ClusterID + "` there"
	var left fleet.Hosts
	for _, h := range p.next.Hosts {
		if h.Removal != plan.Removed || f.MakesHosts() {
			continue
		}
		// Another machine may have its address by now, and is not to get the password.
		if unheard(p.committed.Status, h.ID) {
			f.Notef("warning: %s did not answer, so it keeps its files and keys; if it returns, %s", h.Address, uninstallByHand)
		} else {
			left = append(left, f.Host(formerMachine(f.File, h.Address)))
		}
	}
	return left.Each(func(h *fleet.Host) error {
		_, err := h.Script(ctx, uninstalledScript, plan.AgentBinary, plan.LeaveUnit)
		if failed, ran := errors.AsType[*ssh.CommandError](err); ran && failed.ExitCode == 3 {
			text := fmt.Sprintf("%s has left the cluster, but still holds its files and keys; %s\n%s", h.Name, uninstallByHand, failed.Output)
			return errors.New(strings.TrimSpace(text))
		}
		if err != nil && ctx.Err() == nil {
			f.Notef("warning: %s has left the cluster, but whether it is clean could not be seen: %v", h.Name, err)
			return nil
		}
		return err
	})
}

// formerMachine has the Clusterfile's common login, since any of its own has left the file with it.
func formerMachine(file *clusterfile.File, name string) (m providers.Machine) {
	m.Name, m.Address, m.SSH = name, name, file.SSH
	m.SSH.Port = 0
	if address, port, err := net.SplitHostPort(name); err == nil {
		m.Address = address
		m.SSH.Port, _ = strconv.Atoi(port) // the provider wrote it
	}
	return m
}
