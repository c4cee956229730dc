package actions

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/plan"
)

// uninstallScript also sweeps a host on which a killed seed left only its upload.
const uninstallScript = `if [ -x "$1" ]; then exec "$1" uninstall --cluster-id "$2"; fi; rm -f "$3"*`

// Delete removes the cluster from its hosts, or the hosts if the provider made them.
// It needs no quorum, and an older agent uninstalls itself too. confirm is asked first.
// force deletes a cloud's cluster that does not take the login.
func Delete(ctx context.Context, f *fleet.Fleet, force bool, confirm Confirm) error {
	hosts, err := f.Find(ctx)
	if err != nil {
		return err
	}
	confirm = namingVolumes(ctx, f, hosts.Masters(), hosts, confirm)
	if f.MakesHosts() {
		return destroyHosts(ctx, f, hosts, force, confirm)
	}

	memberList, err := hosts.Identify(ctx)
	if err != nil {
		return err
	}
	warnOfUnlisted(f, hosts, memberList)
	if members := hosts.Where(func(h *fleet.Host) bool { return h.Enrolled() || h.Info.AgentID != "" }); len(members) > 0 {
		if err := confirm(fmt.Sprintf("the cluster %s, with its etcd data, from %s", f.File.Name, members.Names())); err != nil {
			return err
		}
	}
	if len(hosts.Masters().Enrolled()) > 0 {
		if err := takeSnapshots(ctx, f, hosts, "PreClean"); err != nil {
			return fmt.Errorf("%w\nnothing was deleted; take that plugin out to go on without a backup", err)
		}
	}
	err = hosts.Reachable().Each(func(h *fleet.Host) error {
		_, err := h.Script(ctx, uninstallScript, plan.AgentBinary, memberList.ClusterID, plan.StagedAgentPrefix)
		if err == nil && h.Info.AgentID != "" {
			f.Notef("%s: removed", h.Name)
		}
		return err
	})
	if err = errors.Join(err, hosts.UnreachableError()); err != nil {
		return fmt.Errorf("%w\nthe other hosts are clean; run delete again for these", err)
	}
	return nil
}

// destroyHosts deletes a cluster whose provider has made its hosts.
func destroyHosts(ctx context.Context, f *fleet.Fleet, hosts fleet.Hosts, force bool, confirm Confirm) error {
	name, err := ownCluster(ctx, f, hosts, force)
	if err != nil {
		return err
	}
	if len(hosts) > 0 {
		if err := confirm(fmt.Sprintf("the cluster %s, with its hosts %s and all their data", name, hosts.Names())); err != nil {
			return err
		}
		if err := takeSnapshots(ctx, f, hosts, "PreClean"); err != nil {
			return err
		}
		if err := runCleanScripts(ctx, f, hosts); err != nil {
			return err
		}
	}
	return f.Provider.Destroy(ctx, f.File)
}

// ownCluster names the cluster for the question. A cloud's is found by its name alone, which others in
// the account may have chosen too, so a login that works is the proof that it is this Clusterfile's.
func ownCluster(ctx context.Context, f *fleet.Fleet, hosts fleet.Hosts, force bool) (string, error) {
	if f.Cloud == nil {
		return f.File.Name, nil
	}
	description, err := f.Cloud.Describe(ctx)
	if err != nil {
		return "", err
	}
	name := f.File.Name + " (" + description + ")"
	if force {
		return name, nil
	}
	// An apply that failed early has left no public address, and so no way to try.
	for _, h := range hosts.Public() {
		if _, err := h.Connect(ctx); err != nil {
			return "", fmt.Errorf("%w\nthe cluster %s may be someone else's, so nothing was deleted; add --force if it is yours", err, name)
		}
	}
	return name, nil
}

func warnOfUnlisted(f *fleet.Fleet, hosts fleet.Hosts, memberList pki.MemberList) {
	for _, m := range memberList.Members {
		listed := slices.ContainsFunc(hosts, func(h *fleet.Host) bool { return h.Info.AgentID == m.ID || h.IsAt(m.IP) })
		if !listed {
			f.Notef("warning: %s (%s) is in the cluster but not among this Clusterfile's hosts, so it is left as it is", m.NodeName, m.IP)
		}
	}
}

// runCleanScripts gives hosts that are about to be destroyed their last scripts.
func runCleanScripts(ctx context.Context, f *fleet.Fleet, hosts fleet.Hosts) error {
	const script = `if [ -e "$3" ]; then exec "$1" uninstall --cluster-id "$2"; fi`
	memberList, err := hosts.Identify(ctx)
	if badinput.Is(err) {
		return err
	} else if err != nil {
		f.Notef("warning: no script runs before the hosts go: %v", err)
		return nil
	}
	return hosts.Reachable().Enrolled().Each(func(h *fleet.Host) error {
		_, err := h.Script(ctx, script, plan.AgentBinary, memberList.ClusterID, plan.CleanScripts)
		return err
	})
}
