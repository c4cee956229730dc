//go:build e2e

package e2e

import (
	"testing"

	"github.com/sealer-seed/sealer/test/lab"
)

// wantEtcdUser waits until etcd runs as a user, who owns all its data.
func wantEtcdUser(t *testing.T, master *lab.Host, user string) {
	t.Helper()
	holds(t, master, `runs=$(ps -o user= -C etcd); others=$(find /var/lib/etcd -path '*/aside-*' -prune -o ! -user "$1" -print)
echo "it runs as $runs, and others have: $others"; test "$runs$others" = "$1"`, user)
}
