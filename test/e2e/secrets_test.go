//go:build e2e

package e2e

import (
	"encoding/base64"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sealer-seed/sealer/test/lab"
)

// wantNoSecretInSight looks for the password and for every private key of a master.
func (s *site) wantNoSecretInSight(t *testing.T, seenInProcessLists string) {
	t.Helper()
	secrets := []string{
		lab.Password,
		"BEGIN EC PRIVATE KEY",
		"BEGIN PRIVATE KEY",
		"BEGIN RSA PRIVATE KEY",
		base64.StdEncoding.EncodeToString([]byte("-----BEGIN EC PRIVATE KEY--"))[:32],
	}
	secrets = append(secrets, strings.Fields(sh(t, s.masters[0], `
for key in $(find /etc/kubernetes/pki -name '*.key' ! -name 'secrets-*'); do sed -n 2p $key; done
grep -o 'secret: "[^"]*' /etc/kubernetes/pki/secrets-encrypt.key | cut -d'"' -f2
grep -o '"gossipKey":"[^"]*' /var/lib/sealer/membership.json | cut -d'"' -f4`))...)
	if len(secrets) < 15 {
		t.Fatalf("only %d secrets were found to look for", len(secrets))
	}
	places := map[string]string{"the seed's output": s.printed.String(), "process lists": seenInProcessLists}
	for _, h := range s.hosts() {
		places[h.Name+"'s logs"] = sh(
			t,
			h,
			`journalctl --no-pager -o cat; cat /var/log/pods/*/*/*.log; cat /proc/[0-9]*/environ 2>/dev/null | tr '\0' '\n'`,
		)
		// As a user with no rights, who reads all that can be read. Programs hold PEM headers of their own.
		script := `setpriv --reuid 65534 --regid 65534 --clear-groups grep -rlIF -D skip -f - /etc /var /run /opt /usr/local /tmp 2>/dev/null || true`
		found, err := h.Exec(
			t.Context(),
			strings.NewReader(strings.Join(append(secrets, "PRETTY_NAME"), "\n")+"\n"),
			"sh",
			"-c",
			"echo PRETTY_NAME >/tmp/canary; "+script+"; rm /tmp/canary",
		)
		check(t, err)
		if strings.TrimSpace(found) != "/tmp/canary" {
			t.Errorf("%s: anyone can read a secret in these, of which only the canary is expected:\n%s", h.Name, found)
		}
	}
	for place, text := range places {
		for i, secret := range secrets {
			if before, _, found := strings.Cut(text, secret); found {
				t.Errorf("secret %d is in %s, after %q", i, place, before[max(0, len(before)-200):])
			}
		}
	}
}

// wantSecretEncrypted looks for the Secret kept in etcd's database.
func wantSecretEncrypted(t *testing.T, master *lab.Host) {
	t.Helper()
	holds(t, master, `tr -d '\n' </var/lib/etcd/member/snap/db | LC_ALL=C grep -aq 'secrets/default/kept.\{1,40\}k8s:enc:'`)
}

// watchProcessLists samples the command lines of the whole machine, which include those of its lab hosts.
func watchProcessLists(t *testing.T) (stop func() string) {
	seen, done, ended := map[string]bool{}, make(chan struct{}), make(chan struct{})
	go func() {
		defer close(ended)
		for samples := map[string]int{}; ; {
			paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
			for _, path := range paths {
				// A process has its arguments soon after it starts, and reading all again would take a quarter of a core.
				samples[path]++
				if samples[path] <= 10 || samples[path]%50 == 0 {
					line, _ := os.ReadFile(path)
					seen[string(line)] = true
				}
			}
			select {
			case <-done:
				return
			case <-t.Context().Done():
				return
			case <-time.After(100 * time.Millisecond):
			}
		}
	}()
	return func() string {
		close(done)
		<-ended
		return strings.Join(slices.Collect(maps.Keys(seen)), "\n")
	}
}
