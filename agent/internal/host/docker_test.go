package host

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
)

// dockersCtr is the client of a containerd that has no CRI plugin and no container of Kubernetes.
type dockersCtr struct{}

func (dockersCtr) LookPath(program string) (string, error) { return "/usr/bin/" + program, nil }

func (dockersCtr) Run(_ context.Context, _ string, args ...string) (string, error) {
	if slices.Contains(args, "plugins") {
		return "io.containerd.grpc.v1    containers    -    ok\n", nil
	}
	return "", nil
}

func TestDockersContainerdGetsARemedyThatKeepsDocker(t *testing.T) {
	ctr := dockersCtr{}
	_, err := Machine{Programs: Programs{LookPath: ctr.LookPath, Run: ctr.Run}}.inspectForeign(t.Context())
	if known, _ := errors.AsType[RuntimeError](err); !strings.Contains(known.Remedy, "take cri out of disabled_plugins") {
		t.Errorf("got %v, with the remedy %q", err, known.Remedy)
	}
}
