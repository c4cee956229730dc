package nodeservices

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"testing"
)

// answering gives services that serve their socket and nothing else.
func answering(t *testing.T) *services {
	// The path of a socket must be short.
	dir, err := os.MkdirTemp("", "node")
	check(t, err)
	t.Cleanup(func() { check(t, os.RemoveAll(dir)) })
	s := newServices(Options{Path: dir + "/services.json", Socket: dir + "/socket", Log: slog.New(slog.DiscardHandler)})
	check(t, os.WriteFile(s.Socket, []byte("left by a killed process"), 0o644))
	s.declare(t, Config{NetworkPolicy: true})
	t.Cleanup(func() { s.apply(t.Context(), Config{}) })
	return s
}

// declare does what Run does for a new file.
func (s *services) declare(t *testing.T, c Config) {
	save(t, s.Path, c)
	loaded, err := Load(s.Path)
	check(t, err)
	s.apply(t.Context(), loaded)
}

func (s *services) wantVerdict(t *testing.T, service Service, words string, isFault bool) {
	t.Helper()
	err := Verify(t.Context(), s.Socket, service)
	if !strings.Contains(fmt.Sprint(err), words) || (err != nil && !errors.Is(err, ErrUnanswered)) != isFault {
		t.Errorf("%s gives %v, want %q as a fault: %t", service, err, words, isFault)
	}
}

func TestOnlyAServiceThatWorksWithThisConfigurationVerifies(t *testing.T) {
	s := answering(t)
	slot := s.slots[VolumesService]
	slot.ensure(t.Context(), true, atOnce(func(ctx context.Context) error {
		<-ctx.Done()
		return ctx.Err()
	}))
	s.wantVerdict(t, VolumesService, "has not started", false)
	slot.report(errors.New("it has not reached the API"))
	s.wantVerdict(t, VolumesService, "it has not reached the API", true)
	slot.report(nil)
	check(t, Verify(t.Context(), s.Socket, VolumesService))
	s.wantVerdict(t, ProvisionerService, "has not started", false)
	s.wantVerdict(t, "unknown", "has not started", false)

	save(t, s.Path, Config{NetworkPolicy: true, Volumes: &Volumes{NodeName: "w1", Path: "/data/other", Kubeconfig: "/no/kubeconfig"}})
	s.wantVerdict(t, VolumesService, "has not started", false)
	check(t, os.WriteFile(s.Path, []byte("{"), 0o600))
	s.wantVerdict(t, VolumesService, "services.json", false)
	save(t, s.Path, Config{NetworkPolicy: true})
	check(t, Verify(t.Context(), s.Socket, VolumesService))

	slot.stop()
	s.wantVerdict(t, VolumesService, "has not started", false)
}

func TestAServiceThatFailsTellsWhy(t *testing.T) {
	s := answering(t)
	s.declare(t, Config{Volumes: &Volumes{NodeName: "m1", Path: "/no/volumes", Kubeconfig: "/no/own", ProvisionerKubeconfig: "/no/admin"}})
	for service, cause := range map[Service]string{VolumesService: "open /no/own", ProvisionerService: "open /no/admin"} {
		await(t, cause, func() bool { return strings.HasPrefix(fmt.Sprint(Verify(t.Context(), s.Socket, service)), cause) })
	}
}

func TestTheSocketIsPrivateAndGoesWithTheLastServiceThatNeedsIt(t *testing.T) {
	s := answering(t)
	if info, err := os.Stat(s.Socket); err != nil || info.Mode() != os.ModeSocket|0o600 {
		t.Errorf("the socket is %v: %v", info, err)
	}
	s.declare(t, Config{})
	if _, err := os.Stat(s.Socket); err == nil {
		t.Error("the socket is left")
	}
	s.wantVerdict(t, NetworkPolicyService, "do not answer", false)
}

func TestFloatingAddressesThatAreOffGiveNoCleanReport(t *testing.T) {
	s := answering(t)
	const want = "the host's node services do not answer: the service floating-addresses has not started"
	if problem := ReportFloating(t.Context(), s.Socket).Problem; problem != want {
		t.Errorf("the problem is %q", problem)
	}
	// A real announcer would send on this machine's networks.
	s.floating.active.Store(&activeFloating{on: true})
	if got, want := ReportFloating(t.Context(), s.Socket), s.floating.report(); got.Problem != want.Problem {
		t.Errorf("the report is %+v, want %+v", got, want)
	}
}
