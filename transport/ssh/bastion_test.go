//go:build unix

package ssh

import (
	"sync"
	"testing"

	"github.com/sealer-seed/sealer/plan/clusterfile"
)

func behind(jump *server, target Target) Target {
	target.SSH.Bastion = &clusterfile.Bastion{Address: "127.0.0.1", SSH: jump.target().SSH}
	return target
}

func TestBastionIsShared(t *testing.T) {
	d, _ := newDialer(t)
	jump, s := startServer(t, forwarding), startServer(t)
	var dials sync.WaitGroup
	for range 2 * maxHandshakes {
		dials.Go(func() {
			if h, err := d.Dial(t.Context(), behind(jump, s.target())); err != nil || h.Close() != nil {
				t.Errorf("dial and close: %v", err)
			}
		})
	}
	dials.Wait()
	if n := jump.connections.Load(); n != 1 {
		t.Errorf("%d connections to the bastion", n)
	}
	for _, b := range d.bastions {
		_ = b.conn.client.Close()
		<-b.conn.ended
	}
	dial(t, d, behind(jump, s.target()))
}

func TestBastionFailures(t *testing.T) {
	d, _ := newDialer(t)
	jump, s := startServer(t, forwarding), startServer(t)
	wrong := behind(jump, s.target())
	wrong.SSH.Bastion.SSH.Passwd.Text = "pa55-wrong"
	for range 2 {
		wantError(t, dialError(t, d, wrong), "bastion", "refused")
	}
	if n := jump.passwords.Load(); n != 1 {
		t.Errorf("the wrong password was sent %d times", n)
	}
	wantError(t, dialError(t, d, behind(startServer(t), s.target())), "AllowTcpForwarding")
	wantUnreachable(t, dialError(t, d, behind(jump, closedPort().target())), "through")
	wantUnreachable(t, dialError(t, d, behind(closedPort(), s.target())), "bastion")
}

// A provider writes its file anew for each command, so that file remembers no bastion.
func TestBastionOfAProvidersHostIsCheckedAgainstTheUsersKeys(t *testing.T) {
	d, dotSSH := newDialer(t)
	jump := startServer(t, forwarding)
	_, earlier := newKey()
	write(t, dotSSH+"/known_hosts", jump.name()+" "+authorized(earlier.PublicKey()))
	target := behind(jump, startServer(t).target())
	target.KnownHosts = t.TempDir() + "/known_hosts"
	wantError(t, dialError(t, d, target), "bastion", "host key has changed")
	if jump.passwords.Load() != 0 {
		t.Error("the password was sent")
	}
}
