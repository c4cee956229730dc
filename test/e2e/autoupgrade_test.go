//go:build e2e && chaos

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sealer-seed/sealer/test/lab"
	"github.com/sealer-seed/sealer/test/lab/mirror"
)

func TestAutoUpgrade(t *testing.T) {
	const earlierPatch, laterPatch = "v1.34.0", "v1.34.3"
	s := editor{newSite(t, "patched", 1, 1), map[string]string{}}
	s.ownStore(t)
	master, registry := s.masters[0], startRegistry(t, s.dir, 5004, true)
	s.env = append(s.env, "SEALER_CA_FILE="+s.dir+"/ca.crt")
	login := s.command(t, "login", registry, "-u", lab.User, "--password-stdin")
	login.Stdin = strings.NewReader(lab.Password)
	check(t, login.Run())
	publish := func(version string) string {
		upstream, err := mirror.Start(t.Context(), version)
		check(t, err)
		defer upstream.Close()
		name := registry + "/team/kubernetes:" + version
		s.seed(t, slices.Concat([]string{"build", "-t", name}, upstream.BuildArgs())...)
		s.seed(t, "push", name)
		return name
	}
	window := func(opens time.Duration) string {
		return "management: {autoUpgrade: true, maintenanceWindow: {start: '" + time.Now().UTC().Add(opens).Format("15:04") + "', duration: 2h}}"
	}
	declared, newest := publish(earlierPatch), publish(laterPatch)
	s.change(t, "image: "+declared, window(3*time.Hour),
		fmt.Sprintf("registries: [{host: '%s', caFile: ca.crt, username: %s, password: {fromEnv: LAB_PASSWORD}}]", registry, lab.User))

	stage(t, "the leader follows a patch release, in its window only", func(t *testing.T) {
		// The leader would have looked three times.
		time.Sleep(15 * time.Second)
		if running := s.status(t).Image; running != declared {
			t.Fatalf("outside the window it went to %s", running)
		}
		s.change(t, window(-time.Hour))
		eventually(t, "the leader has the newer release", func() error {
			if status := s.status(t); status.Image != newest {
				return fmt.Errorf("%+v", status)
			}
			return nil
		})
		s.awaitReady(t)
		wantOutput(t, master, kubeletVersions, laterPatch+" "+laterPatch)
		s.expect(t, 0, apply, "unchanged")
	})
}
