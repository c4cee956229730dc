package coordinator

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"runtime"
	"slices"
	"time"

	"al.essio.dev/pkg/shellescape"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/lists"
	"github.com/sealer-seed/sealer/plan/planner"
	"github.com/sealer-seed/sealer/transport/api"
	"github.com/sealer-seed/sealer/transport/swarm"
)

// joinToken is derived, so no log or plan holds it, and every leader writes the same user data.
func (c contents) joinToken(name string) string { return c.joinTokenOf(c.BootstrapSecrets.CA, name) }

// acceptsToken also takes the token of an instance that was made before the agents' CA changed.
func (c contents) acceptsToken(name, token string) bool {
	return slices.ContainsFunc([]pki.CA{c.BootstrapSecrets.CA, c.BootstrapSecrets.SpareCA}, func(ca pki.CA) bool {
		return ca.Key != "" && hmac.Equal([]byte(token), []byte(c.joinTokenOf(ca, name)))
	})
}

func (c contents) joinTokenOf(ca pki.CA, name string) string {
	mac := hmac.New(sha256.New, []byte(ca.Key))
	fmt.Fprintln(mac, "recruit", name, c.State.PendingInstances[name].Expires.UnixNano())
	return fmt.Sprintf("%x", mac.Sum(nil))
}

// joinScript ends an instance's first boot. bash is the one network client that it surely has, and the digest vouches for what comes.
const joinScript = `
agent=%s
for try in $(seq 100); do
	for master in %s; do
		if timeout 300 bash -c 'cat <"/dev/tcp/$0/$1"' "$master" %d >"$agent" && [ "sha256:$(sha256sum <"$agent" | cut -c-64)" = %s ]; then break 2; fi
	done
	[ "$try" != 100 ]
	sleep 3
done
chmod 700 "$agent"
echo %s | "$agent" join
rm "$agent"
`

func (t *leaderTerm) JoinScript(name string) (string, error) {
	current := t.machine.current()
	spec := current.State.Spec
	invitation := api.Invitation{
		Token:   current.joinToken(name),
		CACert:  current.BootstrapSecrets.CA.Cert + current.BootstrapSecrets.SpareCA.Cert,
		Masters: current.memberList().Masters(),
		Request: api.PreflightRequest{
			Role:       plan.Worker,
			Network:    spec.Network,
			DataRoot:   spec.DataRoot,
			Kubernetes: spec.Image.Kubernetes,
			ImageBytes: spec.Image.Size,
			NodeName:   name,
		},
	}
	if slices.ContainsFunc(spec.Hosts, func(h plan.Host) bool { return h.Facts.Arch != runtime.GOARCH }) {
		return "", errors.New("the leader passes on its own agent, so it makes workers only where all hosts have its architecture")
	}
	addresses := lists.Map(invitation.Masters, func(m pki.Member) string { return m.IP.String() })
	return fmt.Sprintf(joinScript, plan.StagedAgentPrefix+"join", shellescape.QuoteCommand(addresses), plan.AgentDownloadPort,
		shellescape.Quote(spec.Agents[runtime.GOARCH]), shellescape.Quote(string(api.Encode(invitation)))), nil
}

// ServeJoins offers the agent, which is no secret, and enrolment. It ends with ctx, or with stop.
func (t *leaderTerm) ServeJoins(ctx context.Context) (stop func(), _ error) {
	ctx, stop = context.WithCancel(ctx)
	var listeners []net.Listener
	for _, port := range []uint16{plan.AgentDownloadPort, plan.JoinPort} {
		listener, err := net.Listen("tcp", netip.AddrPortFrom(t.config.Mesh.Self().IP, port).String())
		if err != nil {
			stop()
			return nil, err
		}
		context.AfterFunc(ctx, func() { listener.Close() })
		listeners = append(listeners, listener)
	}
	server := t.config.Mesh.NewAnonymousServer()
	api.RegisterJoiningServer(server, joiningService{leaderTerm: t})
	context.AfterFunc(ctx, server.Stop)
	t.work.Go(func() { swarm.ServeFile(listeners[0], plan.AgentBinary) })
	t.work.Go(func() { _ = server.Serve(listeners[1]) }) // it ends with its listener
	return stop, nil
}

type joiningService struct {
	api.UnimplementedJoiningServer
	*leaderTerm
}

var errBadToken = status.Error(codes.PermissionDenied, "the token is wrong, used or past its time")

// Join first binds the token to the caller's key, so the same agent may ask again, and no other.
func (s joiningService) Join(_ context.Context, request *api.JoinRequest) (*api.Enrolment, error) {
	current, name, id := s.machine.current(), request.GetName(), request.GetAgentId()
	pendingInstance := current.State.PendingInstances[name]
	if time.Now().After(pendingInstance.Expires) || !current.acceptsToken(name, request.GetToken()) {
		return nil, errBadToken
	}
	result, err := api.Decode[api.PreflightResult](request.GetPreflightJson())
	if err != nil {
		return nil, err
	}
	// A token must not buy the certificate of another member.
	owner, member := current.State.Spec.Host(id)
	if (member && owner.Address != name) || id != pki.AgentID(request.GetPublicKey()) || !result.IP.IsValid() {
		return nil, errBadToken
	}
	pendingInstance.Key = fmt.Sprintf("%x", sha256.Sum256([]byte(id+request.GetPublicKey())))
	useToken := fsm.SetPendingInstance{Name: name, PendingInstance: pendingInstance}
	if err := s.Commit(useToken); errors.Is(err, fsm.ErrStale) {
		return nil, errBadToken
	} else if err != nil {
		return nil, err
	}
	state := s.machine.state()
	if _, member := state.Spec.Host(id); !member {
		h := plan.Host{
			ID:       id,
			Role:     plan.Worker,
			Address:  name,
			IP:       result.IP,
			NodeName: name,
			Facts:    result.Facts,
			Joined:   state.Stamp.Generation + 1,
		}
		h.Pool = state.Spec.MadeFor(h)
		h.Labels, h.Taints = state.Spec.PoolNamed(h.Pool).Under(nil, nil)
		if err := s.admitWorker(state, h); err != nil {
			return nil, err
		}
	}
	enrolment, err := s.admit(&api.AdmitRequest{AgentId: id, PublicKey: request.GetPublicKey()})
	if err == nil {
		enrolment.DataRoot = string(state.Spec.DataRoot)
	}
	return enrolment, err
}

func (s joiningService) admitWorker(state fsm.State, h plan.Host) error {
	change := state.WithHost(h)
	next, err := state.Apply(change)
	if err == nil {
		_, err = planner.ReviewSpec(state.Spec, next.Spec, planner.Versions(state))
	}
	if err != nil {
		return status.Error(codes.InvalidArgument, err.Error())
	}
	s.listenAnew()
	return s.CommitWithEvent(change, plan.Event{Kind: plan.EventAutomatic, Host: h.Address, Text: "has enrolled itself"})
}
