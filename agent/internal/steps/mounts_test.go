package steps

import (
	"strings"
	"testing"
)

func TestAMountPointStaysTextInAUnit(t *testing.T) {
	if got, want := mountGuard(
		"/bin/mountpoint",
		[]string{`/my "data" 100% $HOME`},
	), `ExecStartPre=/bin/mountpoint "/my \"data\" 100%% $$HOME"`; !strings.Contains(
		got,
		want+"\n",
	) {
		t.Errorf("got %s", got)
	}
}
