package nodeservices

import (
	"context"
	"fmt"
	"net/http"
	"reflect"

	"github.com/sealer-seed/sealer/agent/nodeservices/internal/probe"
)

// Service names one that Verify can ask about.
type Service string

// The services whose work nothing but they themselves can see.
const (
	NetworkPolicyService Service = "network-policy"
	VolumesService       Service = "volumes"
	ProvisionerService   Service = "volume-provisioner"
)

const verifyPath = "/verify/"

// ErrUnanswered is in an error of Verify that names no fault.
var ErrUnanswered = probe.ErrUnanswered

// Verify fails unless a service works, and as the configuration file now declares it.
func Verify(ctx context.Context, socket string, service Service) error {
	_, err := probe.Ask(ctx, socket, http.MethodGet, verifyPath+string(service))
	return err
}

func (s *services) applySocket(ctx context.Context, c Config) {
	s.socketSlot.keep(ctx, c.NetworkPolicy || c.Volumes != nil || c.Floating != nil, s.Socket, s.serveSocket)
}

func (s *services) serveSocket(ctx context.Context, started func()) error {
	mux := http.NewServeMux()
	mux.Handle("GET "+verifyPath+"{service}", probe.Handler(func(r *http.Request) ([]byte, error) {
		return nil, s.verify(r.Context(), Service(r.PathValue("service")))
	}))
	mux.Handle("GET "+reportPath, probe.Handler(s.floating.answerReport))
	mux.Handle("PUT "+standAsidePath+"{aside}", probe.Handler(s.floating.answerStandAside))
	return probe.Serve(ctx, s.Socket, mux, started)
}

// verify reads the file anew, so that a step which has just written it never gets the verdict on an earlier configuration.
func (s *services) verify(ctx context.Context, service Service) error {
	declared, err := Load(s.Path)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnanswered, err)
	}
	var check probe.Check
	if slot, known := s.slots[service]; known && reflect.DeepEqual(s.applied.Load(), &declared) {
		check = slot.currentCheck()
	}
	if check == nil {
		return errNotStarted(service)
	}
	return check(ctx)
}

func errNotStarted(service Service) error {
	return fmt.Errorf("%w: the service %s has not started", ErrUnanswered, service)
}
