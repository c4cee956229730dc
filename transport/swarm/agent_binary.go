package swarm

import (
	"io"
	"net"
	"os"
	"time"

	"golang.org/x/net/netutil"
)

const (
	maxDownloads     = 16
	downloadDeadline = 5 * time.Minute
)

// ServeFile sends a file to whoever connects, until the listener is closed. It is for the agent's binary, which is no secret,
// to hosts that have only bash. It ignores errors: each downloader has the file's digest, and notices them.
func ServeFile(listener net.Listener, path string) {
	listener = netutil.LimitListener(listener, maxDownloads)
	for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
		go func() {
			defer conn.Close()
			if file, err := os.Open(path); err == nil {
				defer file.Close()
				_ = conn.SetDeadline(time.Now().Add(downloadDeadline))
				_, _ = io.Copy(conn, file)
			}
		}()
	}
}
