package agent

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"google.golang.org/grpc"

	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/transport/api"
	"github.com/sealer-seed/sealer/transport/mesh"
)

// masters asks whichever control-plane agent answers.
type masters struct{ mesh *mesh.Mesh }

// inOrder puts this host first if it is a master, and the others at random.
func (m masters) inOrder() []pki.Member {
	all := m.mesh.MemberList().Masters()
	rand.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	if self := slices.IndexFunc(all, func(x pki.Member) bool { return x.ID == m.mesh.Self().ID }); self > 0 {
		all[0], all[self] = all[self], all[0]
	}
	return all
}

func (m masters) ask(ctx context.Context, call func(context.Context, *grpc.ClientConn) error) error {
	var refusals error
	for _, master := range m.inOrder() {
		conn, err := m.mesh.Conn(master.ID)
		if err == nil {
			attempt, cancel := context.WithTimeout(ctx, callDeadline)
			err = call(attempt, conn)
			cancel()
		}
		if err == nil {
			return nil
		}
		refusals = errors.Join(refusals, fmt.Errorf("%s: %w", master.NodeName, err))
	}
	return fmt.Errorf("no master answered: %w", refusals)
}

func (m masters) Credential(ctx context.Context, request *api.CredentialRequest) (cert string, err error) {
	err = m.ask(ctx, func(ctx context.Context, conn *grpc.ClientConn) error {
		response, err := api.NewMemberClient(conn).Credential(ctx, request)
		cert = response.GetCert()
		return err
	})
	return cert, err
}

func (m masters) CAs(ctx context.Context) (kubernetes pki.Kubernetes, err error) {
	err = m.ask(ctx, func(ctx context.Context, conn *grpc.ClientConn) error {
		response, err := api.NewMasterClient(conn).CAs(ctx, &api.CAsRequest{})
		if err == nil {
			kubernetes, err = api.Decode[pki.Kubernetes](response.GetKubernetesJson())
		}
		return err
	})
	return kubernetes, err
}
