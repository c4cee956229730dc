package seeding

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/agents"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/images"
	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/pki"
)

// proposal is the next spec, beside the cluster as it is. Making one leaves the hosts as they were.
type proposal struct {
	// roster is empty before the first claim, and of generation zero until a spec is committed.
	roster    pki.Roster
	committed view
	next      plan.Spec
	review    plan.Review
}

// imageSource gives the image for a reference, or nil if it is not to be fetched now.
type imageSource func(ctx context.Context, reference string, architectures []string) (*image.Image, error)

// propose leaves staged agents on new hosts; the caller removes them with unstage.
func (s *Session) propose(ctx context.Context, roster pki.Roster, stageOnly bool, obtain imageSource) (proposal, error) {
	p := proposal{roster: roster}
	var err error
	if roster.Generation > 0 {
		if p.committed, err = s.awaitView(ctx); err != nil {
			return p, errors.Join(err, unreachableError(s.masters()))
		}
	}
	committed := p.committed.spec
	newcomers, err := s.matchMembers(committed)
	if err != nil {
		return p, err
	}
	file := s.File
	p.next = plan.Spec{
		Name: file.Name, Network: file.Network, Agents: committed.Agents, CertSANs: file.CertSANs, StageOnly: stageOnly,
		ControlPlaneEndpoint: file.ControlPlaneEndpoint, DataRoot: file.DataRoot, MastersSchedulable: file.MastersSchedulable,
		ReportOnly: !file.AutoRepair,
	}
	if p.next.Image, err = s.chooseImage(ctx, committed, obtain); err != nil {
		return p, err
	}
	if p.next.Agents == nil {
		p.next.Agents = agents.Digests()
	}
	if err := s.preflight(ctx, p.next, newcomers); err != nil {
		return p, err
	}
	p.next.Hosts = s.entries()
	if p.review, err = plan.ReviewSpec(committed, p.next); err != nil {
		return p, InputError{err}
	}
	return p, nil
}

// matchMembers gives each target its committed entry, by agent ID, and returns the
// targets on which Kubernetes is still to be installed. Only a member may be unreachable.
func (s *Session) matchMembers(committed plan.Spec) (newcomers []*target, err error) {
	var missed []*target
	for _, t := range s.targets {
		i := slices.IndexFunc(committed.Hosts, func(h plan.Host) bool {
			return h.ID == t.presence.AgentID || !reachable(t) && h.Address == t.Name
		})
		switch {
		case i < 0 && !reachable(t):
			missed = append(missed, t)
		case !reachable(t):
			s.notef("warning: %v", t.unreachable)
		case i < 0 || committed.StageOnly:
			newcomers = append(newcomers, t)
		}
		if i >= 0 {
			t.entry = committed.Hosts[i]
		} else if old := slices.IndexFunc(committed.Hosts, func(h plan.Host) bool { return h.Address == t.Name }); old >= 0 && t.replace {
			t.entry = plan.Host{Replaces: committed.Hosts[old].ID, NodeName: committed.Hosts[old].NodeName}
		}
	}
	return newcomers, unreachableError(missed)
}

// entries lays the Clusterfile over what is committed and what was surveyed.
func (s *Session) entries() []plan.Host {
	var hosts []plan.Host
	for _, t := range s.targets {
		h := &t.entry
		if t.survey != nil {
			h.IP, h.NodeName, h.Facts = cmp.Or(h.IP, t.survey.IP), cmp.Or(h.NodeName, t.survey.NodeName), t.survey.Facts
		}
		// An agent makes its ID when it is installed.
		h.ID = cmp.Or(t.presence.AgentID, h.ID, "of "+t.Name)
		h.IP, h.NodeName = cmp.Or(t.InternalAddress, h.IP), cmp.Or(t.NodeName, h.NodeName)
		h.Role, h.Address, h.Labels, h.Taints = t.Role, t.Name, t.Labels, t.Taints
		hosts = append(hosts, *h)
	}
	// In address order, so that reordering the file changes nothing.
	slices.SortStableFunc(hosts, func(a, b plan.Host) int { return cmp.Or(cmp.Compare(a.Role, b.Role), a.IP.Compare(b.IP)) })
	return hosts
}

// chooseImage keeps an installed cluster's image while the Clusterfile names it
// alike, so a laptop without it, or a tag that has moved, changes nothing.
func (s *Session) chooseImage(ctx context.Context, committed plan.Spec, obtain imageSource) (plan.Image, error) {
	reference := s.File.Image
	if committed.Image.Reference == reference {
		finder, err := s.finder()
		if err != nil {
			return plan.Image{}, err
		}
		switch local, err := finder.Peek(reference); {
		case err != nil || string(local) == committed.Image.Digest:
			return committed.Image, nil //nolint:nilerr // the cluster has the image
		case !committed.StageOnly:
			s.notef("warning: %s is another image here than in the cluster, which keeps its own", reference)
			return committed.Image, nil
		}
	}
	img, err := obtain(ctx, reference, s.architectures())
	if img == nil || err != nil {
		return plan.Image{Reference: reference}, err
	}
	return plan.Image{
		Reference: reference, Digest: string(img.Digest), Size: img.Size(), Architectures: img.Architectures,
		Kubernetes: img.Kubernetes, EtcdTag: img.EtcdTag, CoreDNSTag: img.CoreDNSTag, PauseTag: img.PauseTag,
	}, nil
}

func (s *Session) architectures() []string {
	var all []string
	for _, t := range s.targets {
		all = append(all, cmp.Or(t.arch, t.entry.Facts.Arch))
	}
	slices.Sort(all)
	return slices.Compact(all)
}

func (s *Session) finder() (images.Finder, error) {
	if s.store == nil {
		store, err := images.OpenStore(s.Home)
		if err != nil {
			return images.Finder{}, err
		}
		s.store = store
	}
	return images.Finder{Store: s.store, Dir: s.Dir, Progress: s.Progress.Note}, nil
}

// missingHosts counts, by role, those that the provider has yet to make, and refuses a count that has fallen.
func (s *Session) missingHosts() (masters, workers int, err error) {
	have := len(s.masters())
	masters, workers = s.File.Masters.Count-have, s.File.Nodes.Count-(len(s.targets)-have)
	if masters < 0 || workers < 0 {
		err = InputError{fmt.Errorf("the cluster has %d masters and %d nodes; this release does not remove hosts, so no count may be lower", have, len(s.targets)-have)}
	}
	return masters, workers, err
}
