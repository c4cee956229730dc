package seeding

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/plan"
)

// uninstallScript also sweeps a host on which a killed seed left only its upload.
const uninstallScript = `if [ -x "$1" ]; then exec "$1" uninstall --cluster-id "$2"; fi; rm -f "$3"*`

// Delete removes the cluster from its hosts, or the hosts if the provider made them.
// It needs no quorum, and an older agent uninstalls itself too. confirm is asked first, and its error ends the work.
// force deletes a cloud's cluster that does not take the login.
func (s *Session) Delete(ctx context.Context, force bool, confirm func(what string) error) error {
	if err := s.find(ctx); err != nil {
		return err
	}
	if s.makesHosts() {
		name, err := s.ownCluster(ctx, force)
		if err != nil {
			return err
		}
		if len(s.targets) > 0 {
			if err := confirm(fmt.Sprintf("the cluster %s, with its hosts %s and all their data", name, names(s.targets))); err != nil {
				return err
			}
			if err := s.takeSnapshots(ctx, "PreClean"); err != nil {
				return err
			}
			if err := s.runCleanScripts(ctx); err != nil {
				return err
			}
		}
		return s.provider.Destroy(ctx, s.File)
	}

	memberList, err := s.identify(ctx, s.targets)
	if err != nil {
		return err
	}
	s.warnOfUnlisted(memberList)
	if members := where(s.targets, func(t *target) bool { return enrolled(t) || t.info.AgentID != "" }); len(members) > 0 {
		if err := confirm(fmt.Sprintf("the cluster %s, with its etcd data, from %s", s.File.Name, names(members))); err != nil {
			return err
		}
	}
	if slices.ContainsFunc(s.masters(), enrolled) {
		if err := s.takeSnapshots(ctx, "PreClean"); err != nil {
			return fmt.Errorf("%w\nnothing was deleted; take that plugin out to go on without a backup", err)
		}
	}
	err = each(where(s.targets, reachable), func(t *target) error {
		_, err := t.run(ctx, nil, "sh", "-c", uninstallScript, "sh", plan.AgentBinary, memberList.ClusterID, plan.StagedAgentPrefix)
		if err == nil && t.info.AgentID != "" {
			s.notef("%s: removed", t.Name)
		}
		return err
	})
	if err = errors.Join(err, unreachableError(s.targets)); err != nil {
		return fmt.Errorf("%w\nthe other hosts are clean; run delete again for these", err)
	}
	return nil
}

// ownCluster names the cluster for the question. A cloud's is found by its name alone, which others in
// the account may have chosen too, so a login that works is the proof that it is this Clusterfile's.
func (s *Session) ownCluster(ctx context.Context, force bool) (string, error) {
	if s.cloud == nil {
		return s.File.Name, nil
	}
	description, err := s.cloud.Describe(ctx)
	if err != nil {
		return "", err
	}
	name := s.File.Name + " (" + description + ")"
	// An apply that failed early has left no public address, and so no way to try.
	for _, t := range where(s.targets, func(t *target) bool { return t.PublicIP.IsValid() && !force }) {
		if _, err := t.connect(ctx); err != nil {
			return "", fmt.Errorf("%w\nthe cluster %s may be someone else's, so nothing was deleted; add --force if it is yours", err, name)
		}
	}
	return name, nil
}

func (s *Session) warnOfUnlisted(memberList pki.MemberList) {
	for _, m := range memberList.Members {
		listed := slices.ContainsFunc(s.targets, func(t *target) bool {
			return t.info.AgentID == m.ID || t.Address == m.IP.String() || t.InternalAddress == m.IP
		})
		if !listed {
			s.notef("warning: %s (%s) is in the cluster but not among this Clusterfile's hosts, so it is left as it is", m.NodeName, m.IP)
		}
	}
}

func names(targets []*target) string {
	var all []string
	for _, t := range targets {
		all = append(all, t.Name)
	}
	return strings.Join(all, ", ")
}

// runCleanScripts gives hosts that are about to be destroyed their last scripts.
func (s *Session) runCleanScripts(ctx context.Context) error {
	const script = `if [ -e "$3" ]; then exec "$1" uninstall --cluster-id "$2"; fi`
	memberList, err := s.identify(ctx, s.targets)
	if isRefusal(err) {
		return err
	} else if err != nil {
		s.notef("warning: no script runs before the hosts go: %v", err)
		return nil
	}
	return each(where(s.targets, func(t *target) bool { return reachable(t) && enrolled(t) }), func(t *target) error {
		_, err := t.run(ctx, nil, "sh", "-c", script, "sh", plan.AgentBinary, memberList.ClusterID, plan.CleanScripts)
		return err
	})
}
