package steps

import (
	"context"
	"errors"
	"testing"
)

// takenMirrorPort is a host on which another user's program answers on the mirror's port.
type takenMirrorPort struct{ Probes }

var errNotTheMirror = errors.New("it has another certificate")

func (takenMirrorPort) Mirror(context.Context) error { return errNotTheMirror }

func TestAHostWhoseMirrorPortIsTakenIsNotReady(t *testing.T) {
	bubble(t, "w1", func(n *node) {
		n.agent.Probes = takenMirrorPort{n.agent.Probes}
		_ = n.wantError(errNotTheMirror.Error())
	})
}
