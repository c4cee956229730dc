// Package ssh logs in to hosts and runs commands there as root. It needs only a shell on the host:
// no sftp, no writable or executable directory, and no TCP forwarding except on a bastion.
package ssh

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sealer-seed/sealer/internal/userfiles"
	"github.com/sealer-seed/sealer/plan/clusterfile"
)

const maxHandshakes = 16

// Target is a host and how to log in to it.
type Target struct {
	// Address is an IP address, a name or an alias in ~/.ssh/config, without a port.
	Address string
	SSH     clusterfile.SSH
	// KnownHosts is the file that vouches for a host that a provider made. ~/.ssh/config does not
	// apply to such a host. Any other host, and every bastion but Via, is checked against the
	// files that ssh would read.
	KnownHosts string
	// Via, when set, is the bastion, in place of any that SSH or ~/.ssh/config names.
	Via *Target
	// Label is how errors name the host; the default is address[:port].
	Label string

	// fromProxyJump marks a host that only ssh's configuration names, and which so gets ssh's default user.
	fromProxyJump bool
}

// limits are the waits of a Dialer.
type limits struct {
	// handshake bounds one attempt to connect and get the host's key, and login is the further time for authentication.
	handshake, login time.Duration
	// firstPause doubles after each attempt. No third or later attempt starts after retryFor.
	firstPause, retryFor time.Duration
	// silence is how long a host may leave keepalives unanswered.
	silence time.Duration
	// commandStart bounds the login shell's start-up and sudo.
	commandStart time.Duration
}

// Dialer connects to hosts, sharing keys, the ssh-agent and bastions among them. It is safe for concurrent use.
type Dialer struct {
	limits     limits
	keys       *keyring
	files      userfiles.Dir
	local      localMachine
	handshakes chan struct{}
	// life ends with Close, and takes every connection with it.
	life context.Context
	end  context.CancelFunc

	mu       sync.Mutex
	bastions map[bastionID]*bastion
}

// NewDialer returns a Dialer, which the caller must close. The relative paths of a Clusterfile resolve in baseDir.
func NewDialer(baseDir string) *Dialer {
	life, end := context.WithCancel(context.Background())
	return &Dialer{
		limits: limits{
			handshake:    10 * time.Second,
			login:        45 * time.Second,
			firstPause:   500 * time.Millisecond,
			retryFor:     8 * time.Second,
			silence:      25 * time.Second,
			commandStart: 45 * time.Second,
		},
		keys:       newKeyring(life),
		files:      userfiles.Dir(baseDir),
		local:      thisMachine(),
		handshakes: make(chan struct{}, maxHandshakes),
		life:       life,
		end:        end,
		bastions:   map[bastionID]*bastion{},
	}
}

// Close ends every connection that the Dialer made.
func (d *Dialer) Close() { d.end() }

// Check reads the secrets, keys and certificates that Dial would use, for the host and its
// bastions, and reports what is wrong with them. It uses no network.
func (d *Dialer) Check(t Target) error {
	_, err := d.resolve(t)
	return err
}

// Dial logs in and settles how to become root. ctx bounds only that, not the Host's life.
func (d *Dialer) Dial(ctx context.Context, t Target) (*Host, error) {
	e, err := d.resolve(t)
	if err != nil {
		return nil, err
	}
	conn, err := d.connect(ctx, e)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", e.label, err)
	}
	h := &Host{label: e.label, conn: conn, startLimit: d.limits.commandStart, runs: semaphore.NewWeighted(maxRuns)}
	if err := h.becomeRoot(ctx, e); err != nil {
		_ = h.Close()
		return nil, err
	}
	return h, nil
}
