package daemon

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/sealer-seed/sealer/internal/parallel"
	"github.com/sealer-seed/sealer/transport/api"
)

// socketPath is in a directory that only root can enter; whoever reaches it is the operator.
const socketPath = "/run/sealer/agent.sock"

func listenForOperator() (net.Listener, error) {
	dir := filepath.Dir(socketPath)
	if err := errors.Join(os.MkdirAll(dir, 0o700), os.Chmod(dir, 0o700), os.RemoveAll(socketPath)); err != nil {
		return nil, err
	}
	return net.Listen("unix", socketPath)
}

func dial(ctx context.Context) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "unix", socketPath)
}

// Running reports whether an agent listens on this host.
func Running(ctx context.Context) bool {
	conn, err := dial(ctx)
	return err == nil && conn.Close() == nil
}

// Describe asks the running agent about this host.
func Describe(ctx context.Context) (*api.DescribeResponse, error) {
	return localAgent().Describe(ctx, &api.DescribeRequest{})
}

// localAgent is for commands that soon end, and the connection with them. It connects with the first call.
var localAgent = sync.OnceValue(func() api.HostClient {
	conn, err := grpc.NewClient("unix://"+socketPath, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		panic("a constant address and options are always valid: " + err.Error())
	}
	return api.NewHostClient(conn)
})

// Pipe joins a pair of streams to the running agent, until either side ends. The
// seed runs it over SSH, and so needs no forwarding and no port but SSH's.
func Pipe(ctx context.Context, in io.Reader, out io.Writer) error {
	conn, err := dial(ctx)
	if err != nil {
		return fmt.Errorf("the agent is not running; see `systemctl status sealer-agent`: %w", err)
	}
	defer conn.Close()
	toAgent := func() (int64, error) { return io.Copy(conn, in) }
	fromAgent := func() (int64, error) { return io.Copy(out, conn) }
	_, err = parallel.Race(ctx, toAgent, fromAgent)
	return err
}
