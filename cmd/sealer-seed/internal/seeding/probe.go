package seeding

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
	"github.com/sealer-seed/sealer/transport/pki"
	"github.com/sealer-seed/sealer/transport/ssh"
)

const probeScript = `uname -sm && if [ -x "$1" ]; then "$1" identify; fi`

var architectures = map[string]string{"Linux x86_64": "amd64", "Linux aarch64": "arm64", "Linux arm64": "arm64"}

// probe logs in everywhere and changes nothing. It returns the newest roster that
// any host holds, which is empty if there is no cluster. An unreachable host is
// noted on its target, since only the caller knows whether it can be spared.
func (s *Session) probe(ctx context.Context) (pki.Roster, error) {
	if err := each(s.targets, func(t *target) error { return t.probe(ctx) }); err != nil {
		return pki.Roster{}, err
	}
	var newest pki.Roster
	var holder *target
	var foreign hostErrors
	for _, t := range s.targets {
		switch p := t.presence; {
		case p.ClusterID == "":
		case p.ClusterName != s.File.Name:
			foreign.add(t, fmt.Errorf("%s belongs to the cluster %s, and is left alone; delete that cluster with its own Clusterfile first", t.Name, p.ClusterName))
		case holder != nil && p.ClusterID != newest.ClusterID:
			foreign.add(t, fmt.Errorf("%s and %s belong to two different clusters named %s; list the hosts of only one", t.Name, holder.Name, p.ClusterName))
		case holder == nil || p.Roster.Outranks(newest):
			newest, holder = p.Roster, t
		}
	}
	return newest, foreign.err()
}

func (t *target) probe(ctx context.Context) error {
	output, err := t.run(ctx, nil, "sh", "-c", probeScript, "sh", plan.AgentBinary)
	if errors.Is(err, ssh.ErrUnreachable) {
		t.unreachable = err
		return nil
	}
	if err != nil {
		return err
	}
	system, presence, _ := strings.Cut(string(output), "\n")
	if t.arch = architectures[system]; t.arch == "" {
		return fmt.Errorf("%s runs %q; hosts must run Linux on amd64 or arm64", t.Name, system)
	}
	t.presence, err = api.Decode[api.Presence]([]byte(presence))
	return t.failed("ask which cluster it belongs to", err)
}

func reachable(t *target) bool { return t.unreachable == nil }

func enrolled(t *target) bool { return t.presence.ClusterID != "" }

func unreachableError(targets []*target) error {
	return each(targets, func(t *target) error { return t.unreachable })
}
