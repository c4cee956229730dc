package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"

	"golang.org/x/net/netutil"

	"github.com/sealer-seed/sealer/agent/internal/preflight"
	"github.com/sealer-seed/sealer/transport/api"
)

const maxDownloaders = 16

// Offer sends the gzip that lies beside this staged agent to whoever connects, until in ends.
// in starts with the host's PreflightRequest, and out gets the address, as JSON. The agent is
// no secret, and each downloader has its digest from the seed, so nobody is authenticated.
func Offer(ctx context.Context, in io.Reader, out io.Writer) error {
	var request api.PreflightRequest
	if err := json.NewDecoder(in).Decode(&request); err != nil {
		return fmt.Errorf("read the request: %w", err)
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	ip := preflight.Address(request)
	if !ip.IsValid() {
		return errors.New("this host has no address for the cluster")
	}
	listener, err := net.Listen("tcp", netip.AddrPortFrom(ip, 0).String())
	if err != nil {
		return err
	}
	defer listener.Close()
	if err := json.NewEncoder(out).Encode(listener.Addr().String()); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		_, _ = io.Copy(io.Discard, in) // either way, the seed is done
		stop()
	}()
	go serveFile(netutil.LimitListener(listener, maxDownloaders), self+".gz")
	<-ctx.Done()
	return nil
}

// serveFile ignores errors: a downloader notices them, and is sent the agent by the seed.
func serveFile(listener net.Listener, path string) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer conn.Close()
			if file, err := os.Open(path); err == nil {
				defer file.Close()
				_, _ = io.Copy(conn, file)
			}
		}()
	}
}
