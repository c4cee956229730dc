package fleet

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
	"github.com/sealer-seed/sealer/transport/ssh"
)

const probeScript = `uname -sm && if [ -x "$1" ]; then "$1" identify; fi`

var architectures = map[string]string{"Linux x86_64": "amd64", "Linux aarch64": "arm64", "Linux arm64": "arm64"}

// ErrNoCluster means that every host answers, and none is enrolled.
var ErrNoCluster = errors.New("none of the Clusterfile's hosts belongs to a cluster; `sealer-seed apply` makes one")

// DamageError is about a host that takes the login, and whose agent cannot read who it is.
type DamageError struct{ error }

// Probe logs in, learns the host's architecture and what its agent says of it, and changes nothing.
// That the host is out of reach is only noted in Unreachable, since only the caller knows whether it can be spared.
func (h *Host) Probe(ctx context.Context) error {
	output, err := h.Script(ctx, probeScript, plan.AgentBinary)
	system, identity, _ := strings.Cut(string(output), "\n")
	// Agents of every format answer this, so a field that is unknown here is no error. A host with no agent prints nothing.
	info := api.AgentInfo{Format: 1}
	unreadable := json.Unmarshal([]byte(cmp.Or(identity, "{}")), &info)
	failed, ran := errors.AsType[*ssh.CommandError](err)
	h.Unreachable = nil
	switch {
	case errors.Is(err, ssh.ErrUnreachable):
		h.Unreachable = err
		return nil
	case ran && failed.ExitCode == api.ExitOlderSeed:
		return badinput.Errorf("%s: %s", h.Name, failed.Output)
	// One host's damage holds up no other.
	case ran && info.Damaged:
		h.Unreachable = DamageError{fmt.Errorf("%s: %s; re-image it, and apply with --replace %[1]s", h.Name, failed.Output)}
		return nil
	case err != nil:
		return err
	}
	h.Arch = architectures[system]
	if h.Arch == "" {
		return fmt.Errorf("%s runs %q; hosts must run Linux on amd64 or arm64", h.Name, system)
	}
	h.Info = info
	return h.Failed("ask which cluster it belongs to", unreadable)
}

// Identify probes every host, and fails if one is of another cluster. It returns the newest member list that the
// hosts hold, which is empty if there is no cluster. It is for work that agents of an older format can take part in.
func (hosts Hosts) Identify(ctx context.Context) (pki.MemberList, error) {
	return hosts.agree(hosts.probe(ctx))
}

// ProbeCluster is Identify for work that needs a cluster, and masters of this format. Its error
// tells a login that fails, or no cluster at all, from a cluster in trouble.
func (hosts Hosts) ProbeCluster(ctx context.Context) (pki.MemberList, error) {
	return hosts.requireCluster(hosts.probe(ctx))
}

// ProbeMembers is ProbeCluster, but a host that refuses the login counts as unreachable, so that the others can still be asked.
func (hosts Hosts) ProbeMembers(ctx context.Context) (pki.MemberList, error) {
	return hosts.requireCluster(hosts.Each(func(h *Host) error {
		err := h.Probe(ctx)
		if err != nil && !badinput.Is(err) {
			h.Unreachable, err = err, nil
		}
		return err
	}))
}

func (hosts Hosts) probe(ctx context.Context) error {
	return hosts.Each(func(h *Host) error { return h.Probe(ctx) })
}

// agree gives the member list after a probe. It fails if the probe did, or if a host is of another cluster.
func (hosts Hosts) agree(probeErr error) (pki.MemberList, error) {
	foreign := map[*Host]error{}
	newest := hosts.NewestMemberList(func(h *Host, problem, remedy string) {
		foreign[h] = fmt.Errorf("%s %s; %s", h.Name, problem, remedy)
	})
	return newest, cmp.Or(probeErr, hosts.Errors(foreign))
}

func (hosts Hosts) requireCluster(probeErr error) (pki.MemberList, error) {
	memberList, err := hosts.agree(probeErr)
	if err == nil {
		err = hosts.RefuseOlderAgents()
	}
	if err == nil && memberList.ClusterID == "" {
		err = cmp.Or(hosts.UnreachableError(), ErrNoCluster)
	}
	return memberList, err
}

// NewestMemberList goes by what the hosts said when they were probed, and so settles IsMaster. It tells foreign of each host that is of
// another cluster. A worker can say anything, so its member list counts only if no listed master has one, and never makes a host a master.
func (hosts Hosts) NewestMemberList(foreign func(h *Host, problem, remedy string)) (newest pki.MemberList) {
	var holder *Host
	for _, h := range append(hosts.Masters(), hosts.Workers()...).Enrolled() {
		switch name := h.Info.ClusterName; {
		case name != h.fleet.File.Name:
			foreign(h, "belongs to the cluster "+name, "list other hosts here or, if that cluster is meant, write its name as metadata.name")
		case holder != nil && h.Info.ClusterID != newest.ClusterID:
			foreign(h, fmt.Sprintf("and %s belong to two different clusters named %s", holder.Name, name), "list the hosts of only one")
		case holder == nil || (h.Role == holder.Role && h.Info.MemberList.Outranks(newest)):
			newest, holder = h.Info.MemberList, h
		}
	}
	for _, h := range hosts.Workers() {
		m, _ := newest.Member(h.Info.AgentID)
		// The ID is the host's own word, and the address is not.
		atItsAddress := m.IP.IsValid() && (h.IsAt(m.IP) || h.RemoteIP() == m.IP)
		h.stillMaster = m.Role == plan.Master && holder.Role == plan.Master && atItsAddress
	}
	return newest
}

// LogIsLost reports whether every master of the cluster says that its raft log is empty. It follows a probe.
func (hosts Hosts) LogIsLost(ctx context.Context) bool {
	masters := hosts.NewestMemberList(func(*Host, string, string) {}).Masters()
	present := hosts.Reachable().Where((*Host).IsMaster)
	if len(present) == 0 || len(present) < len(masters) {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, viewTimeout)
	defer cancel()
	// The first master that has a log, or does not tell, settles it.
	_, _, err := First(ctx, present, func(ctx context.Context, h *Host) (bool, error) {
		if h.Report(ctx).LogEmpty {
			return false, plan.ErrLogLost
		}
		return true, nil
	})
	return err != nil
}
