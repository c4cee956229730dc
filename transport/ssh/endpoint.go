package ssh

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/sealer-seed/sealer/plan/clusterfile"
)

// maxHops stops a ProxyJump that leads back to itself.
const maxHops = 8

// endpoint is a Target with ~/.ssh/config applied and its secrets read.
type endpoint struct {
	label, host, user string
	port              int
	knownHosts        knownHosts
	credentials       []credential
	sudo              sudoPassword
	// handshakeLimit is the Dialer's, unless ConnectTimeout is longer.
	handshakeLimit time.Duration
	// via is the bastion in front of the host, if any.
	via *endpoint
	id  bastionID
}

func (e *endpoint) address() string { return net.JoinHostPort(e.host, strconv.Itoa(e.port)) }

func (d *Dialer) resolve(t Target) (*endpoint, error) { return d.resolveHop(t, "", 0) }

// resolveHop resolves t. jumps, when not empty, replaces its ProxyJump.
func (d *Dialer) resolveHop(t Target, jumps string, depth int) (*endpoint, error) {
	e := &endpoint{label: cmp.Or(t.Label, t.Address)}
	if t.Label == "" && t.SSH.Port != 0 && t.SSH.Port != 22 {
		e.label = net.JoinHostPort(t.Address, strconv.Itoa(t.SSH.Port))
	}
	if err := d.fill(e, t, jumps, depth); err != nil {
		return nil, fmt.Errorf("%s: %w", e.label, err)
	}
	return e, nil
}

func (d *Dialer) fill(e *endpoint, t Target, jumps string, depth int) error {
	if t.Address == "" {
		return errors.New("the host has no address")
	}
	if depth > maxHops {
		return fmt.Errorf("more than %d jump hosts; look for a loop of ProxyJump in ~/.ssh/config", maxHops)
	}
	config, err := d.configFor(t)
	if err != nil {
		return err
	}
	e.host = config.hostName()
	e.user = config.user()
	e.port = t.SSH.Port
	if e.port == 0 {
		if e.port, err = parsePort(cmp.Or(config.first("port"), "22")); err != nil {
			return fmt.Errorf("~/.ssh/config: %w", err)
		}
	}

	patience, err := config.connectTimeout()
	if err != nil {
		return err
	}
	e.handshakeLimit = max(d.limits.handshake, patience)
	if e.knownHosts, err = config.knownHosts(e, t.KnownHosts); err != nil {
		return err
	}

	password, err := d.password("passwd", t.SSH.Passwd)
	if err != nil {
		return err
	}
	e.sudo = sudoPassword{field: "passwd", text: password}
	if !t.SSH.SudoPasswd.IsZero() {
		e.sudo.field = "sudoPasswd"
		if e.sudo.text, err = d.password("sudoPasswd", t.SSH.SudoPasswd); err != nil {
			return err
		}
	}
	if e.credentials, err = d.credentials(e, t.SSH, config, password); err != nil {
		return err
	}

	if e.via, err = d.resolveBastion(t, config, jumps, depth); err != nil {
		return err
	}
	e.id = identify(e)
	return nil
}

// resolveBastion returns the last hop before t, or nil when t is dialled directly.
func (d *Dialer) resolveBastion(t Target, config *hostConfig, jumps string, depth int) (*endpoint, error) {
	hop, earlier := Target{}, ""
	if t.Via != nil {
		hop = *t.Via
	} else if b := t.SSH.Bastion; b != nil {
		hop.Address, hop.SSH = b.Address, b.SSH
	} else {
		var err error
		if jumps == "" {
			if jumps, err = config.proxyJump(); err != nil || jumps == "" {
				return nil, err
			}
		}
		comma := strings.LastIndex(jumps, ",")
		earlier = jumps[:max(comma, 0)]
		if hop.Address, hop.SSH, err = parseJump(jumps[comma+1:]); err != nil {
			return nil, fmt.Errorf("~/.ssh/config: %w", err)
		}
		// A pattern such as `Host *` also covers the jump host, which is not reached through itself.
		if depth > 0 && earlier == "" && hop.Address == t.Address {
			return nil, nil
		}
		hop.SSH.Agent, hop.fromProxyJump = t.SSH.Agent, true
	}
	via, err := d.resolveHop(hop, earlier, depth+1)
	if err != nil {
		return nil, fmt.Errorf("bastion %w", err)
	}
	return via, nil
}

func parseJump(jump string) (string, clusterfile.SSH, error) {
	u, err := url.Parse("ssh://" + strings.TrimPrefix(jump, "ssh://"))
	if err != nil || u.Hostname() == "" {
		return "", clusterfile.SSH{}, fmt.Errorf("ProxyJump %q is not [user@]host[:port]", jump)
	}
	login := clusterfile.SSH{User: u.User.Username()}
	if u.Port() != "" {
		login.Port, err = parsePort(u.Port())
	}
	return u.Hostname(), login, err
}

func parsePort(text string) (int, error) {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || port == 0 {
		return 0, fmt.Errorf("port %q is not a number from 1 to 65535", text)
	}
	return int(port), nil
}
