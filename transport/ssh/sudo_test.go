//go:build unix

package ssh

import (
	"os"
	"strings"
	"testing"
)

// fakeSudo speaks as sudo does. Files beside it hold the password, and change its policy.
const fakeSudo = `#!/bin/sh
dir=${0%/*}
while [ "$1" != -- ]; do
	case $1 in -n) never=1;; -k) fresh=1;; -p) shift; prompt=$1;; esac
	shift
done
shift
[ -e "$dir/requiretty" ] && { echo "sudo: sorry, you must have a tty to run sudo" >&2; exit 1; }
[ -e "$dir/nopasswd" ] && exec "$@"
[ -e "$dir/cached" ] && [ -z "$fresh" ] && exec "$@"
[ -n "$never" ] && { echo "sudo: a password is required" >&2; exit 1; }
while printf "$prompt" >&2; IFS= read -r typed; do
	echo >>"$dir/attempts"
	if [ "$typed" = "$(cat "$dir/password")" ]; then
		[ -e "$dir/denied" ] && { echo "ops is not in the sudoers file." >&2; exit 1; }
		exec "$@"
	fi
	echo "Sorry, try again." >&2
done
exit 1
`

func sudoServer(t *testing.T, password string, policy ...string) *server {
	s := startServer(t, noisy, func(s *server) { s.config.NoClientAuth = true })
	write(t, s.bin+"/id", "#!/bin/sh\necho 1000\n")
	write(t, s.bin+"/sudo", fakeSudo)
	write(t, s.bin+"/password", password)
	for _, name := range policy {
		write(t, s.bin+"/"+name, "")
	}
	return s
}

func TestSudoNeverPassesThePasswordOn(t *testing.T) {
	for _, policy := range []string{"plain", "nopasswd", "cached"} {
		t.Run(policy, func(t *testing.T) {
			d, _ := newDialer(t)
			s := sudoServer(t, testPassword, policy)
			h := dial(t, d, s.target())
			for _, change := range []func(){
				func() {},
				func() { _ = os.Remove(s.bin + "/cached") },
				func() { write(t, s.bin+"/nopasswd", "") },
			} {
				change()
				if out, err := h.Run(t.Context(), strings.NewReader("input"), "cat"); err != nil || string(out) != "input" {
					t.Errorf("got %q, %v", out, err)
				}
			}
		})
	}
}

func TestSudoRefusals(t *testing.T) {
	d, dotSSH := newDialer(t)
	s := sudoServer(t, "pa55-for-sudo")
	target := s.target()
	wantError(t, dialError(t, d, target), "sudo refused the password in passwd", "sudoPasswd")
	if attempts := len(must(os.ReadFile(s.bin + "/attempts"))); attempts != 1 {
		t.Errorf("sudo got the wrong password %d times", attempts)
	}
	target.SSH.SudoPasswd.Text = "pa55-for-sudo"
	dial(t, d, target)

	key, _ := newKey()
	target.SSH.Passwd, target.SSH.SudoPasswd, target.SSH.PK = secret{}, secret{}, writeKey(t, dotSSH+"/key", key, "")
	wantError(t, dialError(t, d, target), "sudo wants a password")
	wantError(t, dialError(t, d, sudoServer(t, testPassword, "requiretty").target()), "!requiretty")
	wantError(t, dialError(t, d, sudoServer(t, testPassword, "denied").target()), "not in the sudoers file")

	s = sudoServer(t, "", "no-system-path")
	if err := os.Remove(s.bin + "/sudo"); err != nil {
		t.Fatal(err)
	}
	wantError(t, dialError(t, d, s.target()), "has no sudo")
	s = startServer(t, func(s *server) { s.startup = "echo Your password has expired. >&2; exit 1" })
	wantError(t, dialError(t, d, s.target()), "not run commands", "Your password has expired.")
}
