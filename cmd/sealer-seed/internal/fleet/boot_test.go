package fleet_test

import (
	"context"
	"fmt"
	"io"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet/fleettest"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/ssh/sshtest"
)

func TestThePublicHostBootsFirstAndThenCarriesAllOthersOnOneLogin(t *testing.T) {
	const workers = 8
	var booted atomic.Bool
	var awaited atomic.Int32
	entrance := sshtest.New(t, "password", func(string, io.ReadWriter, io.Writer) int {
		booted.Store(true)
		return 0
	})
	worker := sshtest.New(t, "password", func(string, io.ReadWriter, io.Writer) int {
		if booted.Load() {
			awaited.Add(1)
		}
		return 0
	})
	f, _ := fleettest.New(t)
	public := fleettest.PublicMaster(t, entrance.Address)
	public.ReadyFile = "/ready"
	account := fleettest.InCloud(f, public)
	for n := range workers {
		m := fleettest.Machine(t, fmt.Sprint("demo-node-", n+1), plan.Worker, worker.Address)
		m.ReadyFile, m.Via = "/ready", &public
		account.Machines = append(account.Machines, m)
	}
	_, err := f.Provide(t.Context(), account.Find)
	fleettest.WantError(t, "provide", err, "")
	if entrance.Logins() != 2 || awaited.Load() != workers {
		t.Errorf("the public host had %d logins, and %d workers were awaited after it", entrance.Logins(), awaited.Load())
	}
}

func TestARefusedLoginIsNotRepeatedWhileSSHDStillCountsIt(t *testing.T) {
	locked := sshtest.New(t, "not set yet", nil)
	f, _ := fleettest.New(t)
	public := fleettest.PublicMaster(t, locked.Address)
	public.ReadyFile = "/ready"
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
	defer cancel()
	_, err := f.Provide(ctx, fleettest.InCloud(f, public).Find)
	fleettest.WantError(t, "provide", err, "deadline exceeded")
	if locked.Logins() > 1 {
		t.Errorf("%d logins were tried", locked.Logins())
	}
}
