package actions

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

// This file names the local volumes on hosts that are about to go.

// volumesTimeout keeps a host or an API that is down from holding up the question.
const volumesTimeout = 15 * time.Second

// departure is a host that goes.
type departure struct {
	address, nodeName string
	// host is nil if it is not to be asked.
	host *fleet.Host
}

// holds also knows the name that the Node of an instance gets when that is made again.
func (d departure) holds(v plan.LocalVolume) bool {
	suffix, remade := strings.CutPrefix(v.NodeName, d.address+"-")
	return v.NodeName == cmp.Or(d.nodeName, d.address) || (d.nodeName == "" && remade && len(suffix) == 4)
}

// strandedVolumes are those on the hosts that go.
type strandedVolumes struct {
	// names give each one's claim, host and path.
	names []string
	// unknown lists the hosts for which neither they nor the API could tell.
	unknown []string
	// destroyed means that the provider deletes the hosts, and so the data.
	destroyed bool
}

// findVolumes asks the API through the masters, since a host may be down, and each host, since the API may be down or have forgotten
// a volume in a restore. expected means that storage.local is on; otherwise a host that cannot tell is not worth a word.
func findVolumes(ctx context.Context, f *fleet.Fleet, masters fleet.Hosts, going []departure, expected bool) strandedVolumes {
	found := strandedVolumes{destroyed: f.MakesHosts()}
	if len(going) == 0 {
		return found
	}
	ask := func(ctx context.Context, h *fleet.Host, call api.Call[api.None, []plan.LocalVolume]) ([]plan.LocalVolume, error) {
		ctx, cancel := context.WithTimeout(ctx, volumesTimeout)
		defer cancel()
		return fleet.Call(ctx, h, call, api.None{})
	}
	known, _, apiErr := fleet.First(ctx, masters, func(ctx context.Context, h *fleet.Host) ([]plan.LocalVolume, error) {
		return ask(ctx, h, api.CallClusterVolumes)
	})
	var asked fleet.Hosts
	for _, d := range going {
		// A host that has not been probed costs a login, which needs a sign that there were ever volumes.
		if d.host != nil && d.host.Reachable() && (expected || apiErr == nil || d.host.Info.AgentID != "") {
			asked = append(asked, d.host)
		}
	}
	// A host that has failed to answer has no list.
	own, _ := fleet.Gather(asked, func(h *fleet.Host) (*[]plan.LocalVolume, error) {
		volumes, err := ask(ctx, h, api.CallHostVolumes)
		if err != nil {
			return nil, err
		}
		return &volumes, nil
	})
	for _, d := range going {
		// A provider's hosts have the names of their Nodes.
		apiTells := apiErr == nil && (d.nodeName != "" || f.MakesHosts())
		if own[d.host] == nil && !apiTells && expected {
			found.unknown = append(found.unknown, d.address)
		}
		found.names = append(found.names, d.describe(*cmp.Or(own[d.host], new([]plan.LocalVolume)), known)...)
	}
	return found
}

// describe prefers the API's word for a volume to the host's own, and lets neither steer the terminal.
func (d departure) describe(own, known []plan.LocalVolume) (names []string) {
	claims := map[string]string{}
	for _, v := range own {
		claims[v.Path] = v.Claim
	}
	for _, v := range known {
		if d.holds(v) {
			claims[v.Path] = v.Claim
		}
	}
	for path := range claims {
		quoted := strconv.Quote(fmt.Sprintf("%s on %s in %s", claims[path], d.address, path))
		names = append(names, quoted[1:len(quoted)-1])
	}
	slices.Sort(names)
	return names
}

// lines name every volume. They are shown also where --yes spares the question.
func (s strandedVolumes) lines() (lines []string) {
	fate := ": its data stays there"
	if s.destroyed {
		fate = ": its data goes with the host"
	}
	for _, name := range s.names {
		lines = append(lines, "volume: "+name+fate)
	}
	if len(s.unknown) > 0 {
		lines = append(lines, "volume: any on "+plan.NameSome(s.unknown)+", which cannot be listed"+fate)
	}
	return lines
}

// clause ends a question. It is empty if there is nothing to say.
func (s strandedVolumes) clause() string {
	var parts []string
	if len(s.names) > 0 {
		parts = append(parts, "the local volumes "+plan.NameSome(s.names))
	}
	if len(s.unknown) > 0 {
		parts = append(parts, "any local volumes on "+plan.NameSome(s.unknown)+", which cannot be listed")
	}
	switch {
	case len(parts) == 0:
		return ""
	case s.destroyed:
		return ", and destroy " + strings.Join(parts, " and ") + ", whose data goes with the hosts"
	}
	return ", and strand " + strings.Join(parts, " and ") + ", whose data stays on the hosts"
}

// namingVolumes gives a Confirm that adds the volumes on these hosts to its question.
func namingVolumes(ctx context.Context, f *fleet.Fleet, masters, hosts fleet.Hosts, confirm Confirm) Confirm {
	enabled := f.File.Storage.Local.Enabled
	// Such a question says anyway that all data goes, and its hosts may be off.
	if f.MakesHosts() && !enabled {
		return confirm
	}
	return func(what string) error {
		var going []departure
		for _, h := range hosts {
			clean := !f.MakesHosts() && h.Reachable() && h.Info.AgentID == ""
			if !clean {
				going = append(going, departure{h.Name, cmp.Or(h.NodeName, nodeNameOf(h, masters)), h})
			}
		}
		found := findVolumes(ctx, f, masters.Reachable(), going, enabled)
		for _, line := range found.lines() {
			f.Progress.Note(line)
		}
		return confirm(what + found.clause())
	}
}

// nodeNameOf goes by the masters' member lists, and is empty if none has been probed.
func nodeNameOf(h *fleet.Host, masters fleet.Hosts) string {
	for _, master := range masters {
		for _, m := range master.Info.MemberList.Members {
			if h.IsAt(m.IP) || m.ID == h.Info.AgentID {
				return m.NodeName
			}
		}
	}
	return ""
}

// findStranded looks at the hosts that a proposal removes. A master that becomes a worker keeps its volumes.
func (p proposal) findStranded(ctx context.Context, f *fleet.Fleet) strandedVolumes {
	var going []departure
	for _, h := range p.surplus {
		if !p.next.HasAddress(h.Name) {
			going = append(going, departure{h.Name, h.NodeName, h})
		}
	}
	for _, h := range p.next.Hosts {
		if h.Removal != plan.Removed {
			continue
		}
		d := departure{address: h.Address, nodeName: h.NodeName}
		switch {
		case f.MakesHosts():
			d.host, _ = p.surplus.Named(h.Address) // one that is gone already cannot be asked
		// Another machine may have the address of one that is not heard from, and is not to get the password.
		case !unheard(p.committed.Status, h.ID):
			d.host = f.Host(formerMachine(f.File, h.Address))
		}
		going = append(going, d)
	}
	masters := slices.Concat(p.hosts, p.surplus).Reachable().Where((*fleet.Host).IsMaster)
	return findVolumes(ctx, f, masters, going, p.committed.Spec.Storage.Local.Enabled)
}
