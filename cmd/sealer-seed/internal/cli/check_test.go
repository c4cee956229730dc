package cli_test

import (
	"crypto/ed25519"
	"errors"
	"net"
	"testing"

	"golang.org/x/crypto/ssh"
)

// lockedHost is an address that refuses every login, which the seed does not try again.
func lockedHost(t *testing.T) string {
	key, err := ssh.NewSignerFromKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	check(t, err)
	config := &ssh.ServerConfig{
		PasswordCallback: func(ssh.ConnMetadata, []byte) (*ssh.Permissions, error) { return nil, errors.New("refused") },
	}
	config.AddHostKey(key)
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { l.Close() })
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			_, _, _, _ = ssh.NewServerConn(conn, config) // it fails, and closes conn
		}
	}()
	return l.Addr().String()
}

func TestCheckRefusesWhatPlanWould(t *testing.T) {
	laptop(t)
	stock(t, "kubernetes:v1.34.3", 1)
	address := lockedHost(t)
	for field, want := range map[string]string{"addons: {ingress: {enabled: true}}": "--addon ingress", "manifests: [absent.yaml]": "absent.yaml"} {
		clusterfile(t, "ssh: {passwd: "+secret+"}", "masters: {ipList: ['"+address+"']}", field)
		_, stderr := seed(t, 2, "check")
		wantIn(t, stderr, want)
	}
}
