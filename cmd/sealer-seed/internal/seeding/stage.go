package seeding

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/agents"
	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/plan"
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

// stageAgents puts the agent beside its final place on each target, under a name of this
// run's own, and returns the errors by target. The agent leaves this machine once for each architecture.
func (s *Session) stageAgents(ctx context.Context, spec plan.Spec, targets []*target) map[*target]error {
	byArch := map[string][]*target{}
	for _, t := range targets {
		byArch[t.arch] = append(byArch[t.arch], t)
	}
	failures := map[*target]error{}
	for arch, group := range byArch {
		r := &relay{spec: spec, failures: failures}
		var err error
		if r.agent, err = s.pinnedAgent(ctx, arch, spec.Agents[arch]); err != nil {
			for _, t := range group {
				failures[t] = err
			}
			continue
		}
		r.spread(ctx, group)
		if len(r.uploaded) > 1 {
			s.notef("the agent was uploaded to %s, as they could not copy it from each other", names(r.uploaded))
		}
	}
	return failures
}

// pinnedAgent gives the gzip of the agent that the spec pins: this seed's, or else a member's.
func (s *Session) pinnedAgent(ctx context.Context, arch, digest string) ([]byte, error) {
	if agents.Digests()[arch] == digest {
		return agents.Read(arch)
	}
	for _, member := range where(s.masters(), func(t *target) bool { return enrolled(t) && t.arch == arch }) {
		binary, err := member.run(ctx, nil, "gzip", "-1c", plan.AgentBinary)
		if err == nil && agents.Digest(binary) == digest {
			return binary, nil
		}
	}
	return nil, errors.New(
		"the cluster runs another agent than this seed carries, and no master has it for " + arch + "; use the seed that has it, or add --upgrade-agents",
	)
}

// relay spreads one architecture's agent.
type relay struct {
	spec   plan.Spec
	agent  []byte
	digest string

	mu       sync.Mutex
	failures map[*target]error
	uploaded []*target
	sources  []netip.AddrPort
}

// spread works in rounds, in each of which all that have the agent pass it on.
func (r *relay) spread(ctx context.Context, waiting []*target) {
	r.digest = fmt.Sprintf("%x", sha256.Sum256(r.agent))
	offering, endOffers := context.WithCancel(ctx)
	defer endOffers()
	for size := 1; len(waiting) > 0; {
		round, sources := waiting[:min(size, len(waiting))], slices.Clone(r.sources)
		waiting = waiting[len(round):]
		_ = each(round, func(t *target) error { // failures are kept by target
			var source netip.AddrPort
			if len(sources) > 0 {
				source = sources[slices.Index(round, t)%len(sources)]
			}
			if r.stage(ctx, t, source) && len(waiting) > 0 {
				r.offer(offering, t)
			}
			return nil
		})
		size = copiesPerSource * len(r.sources)
		if size == 0 {
			size = len(waiting)
		}
	}
}

// stage has a host copy the agent from the source, and uploads it if there is none or that fails.
func (r *relay) stage(ctx context.Context, t *target, source netip.AddrPort) (staged bool) {
	t.staged = plan.StagedAgentPrefix + pki.NewID()
	if source.IsValid() {
		copying, cancel := context.WithTimeout(ctx, copyDeadline)
		defer cancel()
		_, err := t.run(copying, nil, "bash", "-c", copyScript, "bash", t.staged, r.digest,
			strconv.Itoa(len(r.agent)), source.Addr().String(), strconv.Itoa(int(source.Port())))
		if err == nil {
			return true
		}
	}
	_, err := t.run(ctx, bytes.NewReader(r.agent), "sh", "-c", uploadScript, "sh", t.staged, r.digest)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.failures[t] = err
	if err == nil {
		r.uploaded = append(r.uploaded, t)
	}
	return err == nil
}

// offer makes a host a source until ctx ends. One that cannot be is simply none.
func (r *relay) offer(ctx context.Context, t *target) {
	request, err := t.preflightRequest(ctx, r.spec)
	if err != nil {
		return
	}
	host, err := t.connect(ctx)
	if err != nil {
		return
	}
	conn, err := host.Pipe(ctx, t.staged, "offer")
	if err != nil {
		return
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() }) // the offer ends with its input
	var address netip.AddrPort
	if _, err = conn.Write(request); err == nil && json.NewDecoder(conn).Decode(&address) == nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.sources = append(r.sources, address)
	}
}

// unstage removes the uploaded agents, even when the run was cancelled.
func (s *Session) unstage(ctx context.Context) {
	// sudo alone takes tens of seconds on a host whose name server is silent.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), callDeadline)
	defer cancel()
	err := each(where(s.targets, func(t *target) bool { return t.staged != "" }), func(t *target) error {
		_, err := t.run(ctx, nil, "rm", "-f", t.staged, t.staged+".gz")
		t.staged = ""
		return err
	})
	if err != nil {
		s.notef("warning: an uploaded agent may be left in %s: %v", plan.BinDir, err)
	}
}
