// Package firewall lets the cluster's traffic through firewalld and ufw. It only adds
// rules, never turns a firewall off, and removes only what it added.
package firewall

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/sealer-seed/sealer/internal/record"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

// journalPath lists the rules that were added, each written before it is. It is apart from the
// agent's journal because `install` writes it while a running agent may be writing that one.
const journalPath = plan.AgentDir + "/firewall.json"

type journal struct {
	Added []rule `json:"added"`
}

type rule struct {
	Firewall string `json:"firewall"`
	// Zone and Permanent say where in firewalld the rule is.
	Zone      string `json:"zone,omitempty"`
	Permanent bool   `json:"permanent,omitempty"`
	// Text is the rule in the firewall's own words.
	Text string `json:"text"`
}

type firewall interface {
	name() string
	active(context.Context) bool
	// rules gives those that the host needs, and those among them that the firewall lacks.
	rules(context.Context, api.InstallRequest) (needed, missing []rule, err error)
	add(context.Context, []rule) error
	// remove also works while the firewall is off. A rule or a firewall that is gone is no error.
	remove(context.Context, []rule) error
}

var firewalls = []firewall{firewalld{}, ufw{}}

// Verify says why the journal in an agent's directory cannot be read.
func Verify(dir string) error {
	_, _, err := record.Load[journal](filepath.Join(dir, filepath.Base(journalPath)))
	return err
}

// Active names the firewalls that are on. It changes nothing.
func Active(ctx context.Context) []string {
	var names []string
	for _, f := range firewalls {
		if f.active(ctx) {
			names = append(names, f.name())
		}
	}
	return names
}

// Open gives each active firewall the rules that it lacks, and takes back those
// of an earlier request that this one does not need. It may be killed and run again.
func Open(ctx context.Context, request api.InstallRequest) error {
	for _, f := range firewalls {
		if !f.active(ctx) {
			continue
		}
		if err := open(ctx, f, journalPath, request); err != nil {
			return fmt.Errorf("open the cluster's ports in %s: %w", f.name(), err)
		}
	}
	return nil
}

func open(ctx context.Context, f firewall, path string, request api.InstallRequest) error {
	needed, missing, err := f.rules(ctx, request)
	if err != nil {
		return err
	}
	j, err := withdraw(ctx, f, path, needed)
	if err != nil || len(missing) == 0 {
		return err
	}
	j.Added = append(without(j.Added, missing), missing...)
	if err := record.Save(path, j); err != nil {
		return err
	}
	return f.add(ctx, missing)
}

// Close removes every rule that Open added.
func Close(ctx context.Context) error {
	for _, f := range firewalls {
		if _, err := withdraw(ctx, f, journalPath, nil); err != nil {
			return fmt.Errorf("remove the cluster's rules from %s: %w", f.name(), err)
		}
	}
	return nil
}

// withdraw removes our rules from a firewall, but for those to keep.
func withdraw(ctx context.Context, f firewall, path string, keep []rule) (journal, error) {
	j, _, err := record.Load[journal](path)
	stale := slices.DeleteFunc(without(j.Added, keep), func(r rule) bool { return r.Firewall != f.name() })
	if err != nil || len(stale) == 0 {
		return j, err
	}
	if err := f.remove(ctx, stale); err != nil {
		return j, err
	}
	j.Added = without(j.Added, stale)
	if len(j.Added) == 0 {
		// Unlike a write, this works on a full disk.
		return j, os.Remove(path)
	}
	return j, record.Save(path, j)
}

func without(rules, out []rule) []rule {
	return slices.DeleteFunc(slices.Clone(rules), func(r rule) bool { return slices.Contains(out, r) })
}

func servedPorts(request api.InstallRequest) []api.Port {
	return api.ClusterPorts(request.Role, plan.Master, request.Network)
}
