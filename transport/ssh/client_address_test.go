package ssh

import "testing"

func TestClientIPIsTheOneThatSSHDSees(t *testing.T) {
	d, _ := newDialer(t)
	s := startServer(t, func(s *server) { s.startup = "export SSH_CONNECTION='::ffff:198.51.100.7 50000 192.0.2.1 22'" })
	if address, err := dial(t, d, s.target()).ClientIP(t.Context()); err != nil || address.String() != "198.51.100.7" {
		t.Errorf("got %s, %v", address, err)
	}
	_, err := dial(t, d, startServer(t).target()).ClientIP(t.Context())
	wantError(t, err, "SSH_CONNECTION")
}
