package ssh

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sealer-seed/sealer/internal/parallel"
	"github.com/sealer-seed/sealer/internal/sleep"
)

var errDialerClosed = errors.New("the SSH dialer is closed")

// connect logs in to e, trying again after failures of the network.
func (d *Dialer) connect(ctx context.Context, e *endpoint) (*connection, error) {
	if d.life.Err() != nil {
		return nil, errDialerClosed
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(d.life, cancel)()

	l := &login{user: e.user, untried: e.credentials}
	pause, failures := d.limits.firstPause, 0
	var spent time.Duration
	for {
		conn, took, err := d.attempt(ctx, e, l)
		if errors.Is(err, errConnectionSpent) {
			continue
		}
		transient, ok := errors.AsType[transientError](err)
		if !ok {
			return conn, err
		}
		failures++
		spent += took + pause
		if failures > 1 && spent > d.limits.retryFor {
			return nil, unreachable(e, fmt.Errorf("%w (%d attempts)", transient.error, failures))
		}
		if !sleep.For(ctx, pause) {
			return nil, ctx.Err()
		}
		pause *= 2
	}
}

func unreachable(e *endpoint, cause error) error {
	where := e.user + "@" + e.address()
	if e.via != nil {
		where += " through " + e.via.label
	}
	return fmt.Errorf(
		"%w as %s: %w; check the address and port, that the host is up with sshd running, and any firewall between",
		ErrUnreachable,
		where,
		cause,
	)
}

// attempt makes one connection. The time that it reports leaves out waiting for its turn.
func (d *Dialer) attempt(ctx context.Context, e *endpoint, l *login) (*connection, time.Duration, error) {
	dial := new(net.Dialer).DialContext
	if e.via != nil {
		// Before taking a turn, as the bastion needs one itself.
		via, err := d.bastion(ctx, e.via)
		if err != nil {
			return nil, 0, fmt.Errorf("bastion %s: %w", e.via.label, err)
		}
		dial = via.forward
	}
	select {
	case d.handshakes <- struct{}{}:
		defer func() { <-d.handshakes }()
	case <-ctx.Done():
		return nil, 0, ctx.Err()
	}

	began := time.Now()
	bounded, cancel := context.WithTimeout(ctx, e.handshakeLimit)
	defer cancel()
	var conn *connection
	raw, err := dial(bounded, "tcp", e.address())
	if err != nil {
		err = dialFailure(e, err)
	} else {
		conn, err = d.handshake(ctx, e, l, &wire{Conn: raw}, e.handshakeLimit-time.Since(began))
	}
	if err != nil && ctx.Err() != nil {
		err = ctx.Err()
	}
	return conn, time.Since(began), err
}

func dialFailure(e *endpoint, err error) error {
	if refusal, ok := errors.AsType[*ssh.OpenChannelError](err); ok && refusal.Reason != ssh.ConnectionFailed {
		return fmt.Errorf(
			"bastion %s will not forward to %s: %w; allow that with AllowTcpForwarding and PermitOpen in its sshd_config",
			e.via.label,
			e.address(),
			err,
		)
	}
	if lookup, ok := errors.AsType[*net.DNSError](err); ok && lookup.IsNotFound {
		return unreachable(e, err)
	}
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		err = noAnswer(e.handshakeLimit)
	}
	return transientError{err}
}

// noAnswer stands for an attempt's deadline, which callers must not take for that of their context.
func noAnswer(limit time.Duration) error { return fmt.Errorf("no answer within %s", limit) }

// verdictError carries a host key's refusal through the library.
type verdictError struct{ error }

// handshake checks the host's key, which must come within keyLimit, and logs in. It closes w unless it succeeds.
func (d *Dialer) handshake(ctx context.Context, e *endpoint, l *login, w *wire, keyLimit time.Duration) (*connection, error) {
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	keyTimer := time.AfterFunc(keyLimit, func() { giveUp(noAnswer(e.handshakeLimit)) })
	defer keyTimer.Stop()
	defer time.AfterFunc(keyLimit+d.limits.login, func() { giveUp(noAnswer(e.handshakeLimit + d.limits.login)) }).Stop()
	algorithms, err := e.knownHosts.algorithms()
	if err != nil {
		_ = w.Close()
		return nil, err
	}
	var accepted ssh.PublicKey
	// The library may still be at work when ctx ends, so it gets a guarded copy of the login.
	var mu sync.Mutex
	progress, before := *l, len(l.tried)
	config := &ssh.ClientConfig{
		User:              e.user,
		HostKeyAlgorithms: algorithms,
		HostKeyCallback: func(_ string, _ net.Addr, key ssh.PublicKey) error {
			// Every later key exchange calls this again.
			if accepted != nil && sameKey(accepted, key) {
				return nil
			}
			if err := e.knownHosts.verify(key); err != nil {
				return verdictError{err}
			}
			accepted = key
			keyTimer.Stop()
			return nil
		},
		AuthCallback: func(state *ssh.ClientAuthContext) (ssh.AuthMethod, error) {
			// The library takes a broken connection for a refusal.
			if w.broken.Load() {
				return nil, errors.New("the host closed the connection")
			}
			mu.Lock()
			defer mu.Unlock()
			return progress.next(state, len(progress.tried)-before)
		},
	}
	client, err := parallel.Race(ctx, func() (*ssh.Client, error) {
		conn, channels, requests, err := ssh.NewClientConn(w, e.address(), config)
		if err != nil {
			return nil, err
		}
		return ssh.NewClient(conn, channels, requests), nil
	})
	if err == nil {
		return d.newConnection(e, client, w), nil
	}
	go w.Close()
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	mu.Lock()
	defer mu.Unlock()
	err = handshakeFailure(e, &progress, err, len(progress.tried) > before)
	if errors.Is(err, errConnectionSpent) {
		*l = progress
	}
	return nil, err
}

func handshakeFailure(e *endpoint, l *login, err error, offered bool) error {
	if verdict, ok := errors.AsType[verdictError](err); ok {
		return verdict.error
	}
	if _, ok := errors.AsType[*ssh.AlgorithmNegotiationError](err); ok {
		return fmt.Errorf("%w; update the host's sshd, or enable a current algorithm there", err)
	}
	// The library has no type for the message with which sshd hangs up at MaxAuthTries.
	hungUp := offered && strings.Contains(err.Error(), "ssh: disconnect")
	switch {
	case errors.Is(err, errConnectionSpent), hungUp && len(l.untried) > 0:
		return errConnectionSpent
	case errors.Is(err, errNoCredentialLeft), hungUp:
		return l.refused()
	case offered && l.sentPassword:
		// The password may have been wrong, so it is not sent again.
		return unreachable(e, fmt.Errorf("while logging in: %w", err))
	}
	return transientError{err}
}
