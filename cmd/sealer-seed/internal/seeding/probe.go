package seeding

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"strings"

	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/internal/record"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
	"github.com/sealer-seed/sealer/transport/ssh"
)

const probeScript = `uname -sm && if [ -x "$1" ]; then "$1" identify; fi`

var architectures = map[string]string{"Linux x86_64": "amd64", "Linux aarch64": "arm64", "Linux arm64": "arm64"}

// probe logs in everywhere and changes nothing. It returns the newest member list that
// the hosts hold, which is empty if there is no cluster. An unreachable host is
// noted on its target, since only the caller knows whether it can be spared.
func (s *Session) probe(ctx context.Context) (pki.MemberList, error) {
	return s.probeOnly(ctx, s.targets)
}

func (s *Session) probeOnly(ctx context.Context, targets []*target) (pki.MemberList, error) {
	memberList, err := s.identify(ctx, targets)
	if err == nil {
		err = refuseOlderAgents(targets)
	}
	return memberList, err
}

// identify is probeOnly for work that agents of an older format can take part in.
func (s *Session) identify(ctx context.Context, targets []*target) (pki.MemberList, error) {
	err := each(targets, func(t *target) error {
		err := t.probe(ctx)
		if err != nil && s.lenient && !isRefusal(err) {
			t.unreachable, err = err, nil
		}
		return err
	})
	if err != nil {
		return pki.MemberList{}, err
	}
	var foreign hostErrors
	newest := s.newestMemberList(func(t *target, problem, remedy string) {
		foreign.add(t, fmt.Errorf("%s %s; %s", t.Name, problem, remedy))
	})
	return newest, foreign.err()
}

// newestMemberList goes by what the hosts said when they were probed. It tells foreign of each that is of another cluster.
// A worker can say anything, so its member list counts only if no listed master has one, and never makes a host a master.
func (s *Session) newestMemberList(foreign func(t *target, problem, remedy string)) (newest pki.MemberList) {
	var holder *target
	for _, t := range append(s.masters(), where(s.targets, func(t *target) bool { return t.Role != plan.Master })...) {
		p := t.info
		if p.ClusterID == "" {
			continue
		}
		switch {
		case p.ClusterName != s.File.Name:
			foreign(
				t,
				"belongs to the cluster "+p.ClusterName,
				"list other hosts here or, if that cluster is meant, write its name as metadata.name",
			)
		case holder != nil && p.ClusterID != newest.ClusterID:
			foreign(t, fmt.Sprintf("and %s belong to two different clusters named %s", holder.Name, p.ClusterName), "list the hosts of only one")
		case holder == nil || (t.Role == holder.Role && p.MemberList.Outranks(newest)):
			newest, holder = p.MemberList, t
		}
	}
	for _, t := range s.targets {
		m, _ := newest.Member(t.info.AgentID)
		// The ID is the host's own word, and the address is not.
		t.stillMaster = t.Role != plan.Master && m.Role == plan.Master && holder.Role == plan.Master && t.isAt(m.IP)
	}
	return newest
}

// isMaster is of the present, since the Clusterfile may give a host a role that it does not have yet.
func isMaster(t *target) bool {
	self, _ := t.info.MemberList.Member(t.info.AgentID)
	return t.stillMaster || (t.Role == plan.Master && self.Role == plan.Master)
}

// isAt reports whether the Clusterfile, or the login, puts the host at this address.
func (t *target) isAt(ip netip.Addr) bool {
	t.dialling.Lock()
	defer t.dialling.Unlock()
	return ip.IsValid() && (t.Address == ip.String() || t.InternalAddress == ip || (t.host != nil && t.host.RemoteIP() == ip))
}

// probeAndView is probe, with the leader's view if there is a cluster. It takes the leader's word for all
// but a few of the workers that are healthy, so a change to a large cluster needs no more logins than one to a small.
func (s *Session) probeAndView(ctx context.Context) (memberList pki.MemberList, v view, err error) {
	const probedWorkers = 8
	workers := where(s.targets, func(t *target) bool { return t.Role == plan.Worker })
	later := workers[min(probedWorkers, len(workers)):]
	memberList, err = s.probeOnly(ctx, append(s.masters(), workers[:len(workers)-len(later)]...))
	if err == nil && memberList.Generation == 0 {
		memberList, err = s.probeOnly(ctx, later)
		later = nil
	}
	if err != nil || memberList.Generation == 0 {
		return memberList, v, err
	}
	if err := each(where(s.targets, isMaster), (*target).unfinishedUpgrade); err != nil {
		return memberList, v, InputError{err}
	}
	s.startStoppedAgents(ctx)
	if v, err = s.awaitView(ctx); err != nil {
		return memberList, v, errors.Join(err, unreachableError(s.masters()))
	}
	well := map[string]plan.Host{}
	for i, h := range v.status.Hosts {
		if h.Done && !v.spec.StageOnly {
			well[h.Address] = v.spec.Hosts[i]
		}
	}
	later = where(later, func(t *target) bool {
		if h, ok := well[t.Name]; ok && !t.replace {
			t.spared, t.arch = true, h.Facts.Arch
			t.info = api.AgentInfo{ClusterID: memberList.ClusterID, ClusterName: s.File.Name, AgentID: h.ID, Running: true}
		}
		return !t.spared
	})
	memberList, err = s.probeOnly(ctx, later)
	s.startStoppedAgents(ctx)
	return memberList, v, err
}

// damageError is about a host that takes the login, and whose agent cannot read who it is.
type damageError struct{ error }

func (t *target) probe(ctx context.Context) error {
	output, err := t.run(ctx, nil, "sh", "-c", probeScript, "sh", plan.AgentBinary)
	t.unreachable = nil
	if errors.Is(err, ssh.ErrUnreachable) {
		t.unreachable = err
		return nil
	}
	if failed, ok := errors.AsType[*ssh.CommandError](err); ok && failed.ExitCode == api.ExitOlderSeed {
		return InputError{fmt.Errorf("%s: %s", t.Name, failed.Output)}
	} else if ok && strings.Contains(failed.Output, record.ErrDamaged.Error()) {
		// One host's damage holds up no other.
		t.unreachable = damageError{fmt.Errorf("%s: %s; re-image it, and apply with --replace %[1]s", t.Name, failed.Output)}
		return nil
	} else if err != nil {
		return err
	}
	system, info, _ := strings.Cut(string(output), "\n")
	t.arch = architectures[system]
	if t.arch == "" {
		return fmt.Errorf("%s runs %q; hosts must run Linux on amd64 or arm64", t.Name, system)
	}
	// Agents of every format answer this, so a field that is unknown here is no error.
	t.info = (api.AgentInfo{Format: 1})
	if info != "" {
		err = json.Unmarshal([]byte(info), &t.info)
	}
	return t.failed("ask which cluster it belongs to", err)
}

func reachable(t *target) bool { return t.unreachable == nil }

func enrolled(t *target) bool { return t.info.ClusterID != "" }

func unreachableError(targets []*target) error {
	return each(targets, func(t *target) error { return t.unreachable })
}
