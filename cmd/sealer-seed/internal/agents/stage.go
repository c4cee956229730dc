package agents

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

const (
	// copiesPerSource is how many hosts copy the agent from one that has it, in each round.
	copiesPerSource = 5
	copyDeadline    = 2 * time.Minute

	// unpackScript stages the agent at $1 if the gzip beside it has the digest $2. The gzip stays, to be passed on.
	unpackScript = `echo "$2  $1.gz" | sha256sum -c >/dev/null && gzip -dc "$1.gz" >"$1" && chmod 700 "$1"`
	uploadScript = `umask 077 && cat >"$1.gz" && ` + unpackScript
	// copyScript reads $3 bytes from port $5 of $4. Before the agent is there, bash is the one
	// network client that a host is likely to have. A filter that drops packets costs three seconds.
	copyScript = `umask 077 && timeout 3 bash -c ': <"/dev/tcp/$0/$1"' "$4" "$5" && head -c "$3" <"/dev/tcp/$4/$5" >"$1.gz" && ` + unpackScript
)

// Stage puts the agent that the spec pins beside its final place on each host, under a name of this run's own, and returns the errors
// by host. The agent leaves this machine once for each architecture. If this seed has another, it is taken from one of the masters.
func Stage(ctx context.Context, f *fleet.Fleet, spec plan.Spec, masters, hosts fleet.Hosts) map[*fleet.Host]error {
	byArch := map[string]fleet.Hosts{}
	for _, h := range hosts {
		byArch[h.Arch] = append(byArch[h.Arch], h)
	}
	failures := map[*fleet.Host]error{}
	for arch, group := range byArch {
		agent, err := pinned(ctx, masters, arch, spec.Agents[arch])
		if err != nil {
			for _, h := range group {
				failures[h] = err
			}
			continue
		}
		r := &relay{network: spec.Network, agent: agent, sum: digest.FromBytes(agent).Encoded(), failures: failures}
		r.spread(ctx, group)
		if len(r.uploaded) > 1 {
			f.Notef("the agent was uploaded to %s, as they could not copy it from each other", r.uploaded.Names())
		}
	}
	return failures
}

// pinned gives the gzip of the agent that has the wanted digest: this seed's, or else a member's.
func pinned(ctx context.Context, masters fleet.Hosts, arch, wanted string) ([]byte, error) {
	if Digests()[arch] == wanted {
		return read(arch)
	}
	for _, h := range masters.Enrolled().Where(func(h *fleet.Host) bool { return h.Arch == arch }) {
		binary, err := h.Run(ctx, nil, "gzip", "-1c", plan.AgentBinary)
		if err == nil && digestInside(binary) == wanted {
			return binary, nil
		}
	}
	return nil, errors.New(
		"the cluster runs another agent than this seed carries, and no master has it for " + arch + "; use the seed that has it, or add --upgrade-agents",
	)
}

// relay spreads one architecture's agent.
type relay struct {
	network plan.Network
	// agent is the gzip, and sum its SHA-256 in hex.
	agent []byte
	sum   string

	mu       sync.Mutex
	failures map[*fleet.Host]error
	uploaded fleet.Hosts
	sources  []netip.AddrPort
}

// spread works in rounds, in each of which all that have the agent pass it on.
func (r *relay) spread(ctx context.Context, waiting fleet.Hosts) {
	offering, endOffers := context.WithCancel(ctx)
	defer endOffers()
	for size := 1; len(waiting) > 0; {
		round, sources := waiting[:min(size, len(waiting))], slices.Clone(r.sources)
		waiting = waiting[len(round):]
		fleet.Visit(round, func(h *fleet.Host) {
			var source netip.AddrPort
			if len(sources) > 0 {
				source = sources[slices.Index(round, h)%len(sources)]
			}
			if r.stage(ctx, h, source) && len(waiting) > 0 {
				r.offer(offering, h)
			}
		})
		size = cmp.Or(copiesPerSource*len(r.sources), len(waiting))
	}
}

// stage has a host copy the agent from the source, and uploads it if there is none or that fails.
func (r *relay) stage(ctx context.Context, h *fleet.Host, source netip.AddrPort) (staged bool) {
	h.Staged = plan.StagedAgentPrefix + pki.NewID()
	if source.IsValid() {
		copying, cancel := context.WithTimeout(ctx, copyDeadline)
		defer cancel()
		_, err := h.Run(copying, nil, "bash", "-c", copyScript, "bash", h.Staged, r.sum,
			fmt.Sprint(len(r.agent)), source.Addr().String(), fmt.Sprint(source.Port()))
		if err == nil {
			return true
		}
	}
	_, err := h.Run(ctx, bytes.NewReader(r.agent), "sh", "-c", uploadScript, "sh", h.Staged, r.sum)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.failures[h] = err
	if err == nil {
		r.uploaded = append(r.uploaded, h)
	}
	return err == nil
}

// offer makes a host a source until ctx ends. One that cannot be is simply none.
func (r *relay) offer(ctx context.Context, h *fleet.Host) {
	stream, err := fleet.OpenStream(ctx, h, api.CallOffer)
	if err != nil {
		return
	}
	// These are the fields by which the host chooses its address.
	address, err := stream.Ask(api.PreflightRequest{Network: r.network, InternalAddress: h.InternalAddress, DialledAddress: h.RemoteIP()})
	if err == nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.sources = append(r.sources, address)
	}
}

// Unstage removes the uploaded agents, even when the run was cancelled.
func Unstage(ctx context.Context, f *fleet.Fleet, hosts fleet.Hosts) {
	// sudo alone takes tens of seconds on a host whose name server is silent.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), fleet.CallTimeout)
	defer cancel()
	err := hosts.Each(func(h *fleet.Host) error {
		if h.Staged == "" {
			return nil
		}
		_, err := h.Run(ctx, nil, "rm", "-f", h.Staged, h.Staged+".gz")
		h.Staged = ""
		return err
	})
	if err != nil {
		f.Notef("warning: an uploaded agent may be left in %s: %v", plan.BinDir, err)
	}
}
