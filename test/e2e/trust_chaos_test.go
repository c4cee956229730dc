//go:build e2e && chaos

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/test/lab"
)

func TestTrust(t *testing.T) {
	s := editor{newSite(t, "signed", 1, 0), map[string]string{}}
	s.seed(t, "save", "kubernetes:"+kubernetes, "-o", "base.tar")
	store := s.ownStore(t)
	registry := startRegistry(t, s.dir, 5018, true)
	s.env = append(s.env, "SEALER_CA_FILE="+s.dir+"/ca.crt")
	login := s.command(t, "login", registry, "-u", lab.User, "--password-stdin")
	login.Stdin = strings.NewReader(lab.Password)
	check(t, login.Run())
	release := func(patch int) string { return fmt.Sprintf("%s/team/product:v1.0.%d", registry, patch) }
	s.seed(t, "load", "-i", "base.tar", "-t", release(0))
	s.change(t, "image: "+release(0),
		fmt.Sprintf("registries: [{host: '%s', caFile: ca.crt, username: %s, password: {fromEnv: LAB_PASSWORD}}]", registry, lab.User))

	stage(t, "trust.keys goes on and off", func(t *testing.T) { s.takesOnlySignedImages(t, release(0)) })

	stage(t, "the leader follows the newest signed release, and warns of a newer one", func(t *testing.T) {
		base, err := store.Resolve(release(0))
		check(t, err)
		s.seed(t, "keygen", "stranger")
		for patch, key := range map[int]string{1: "cosign.key", 2: "stranger.key", 3: ""} {
			contents := base.Contents(base.Architectures)
			contents.Product.Labels = map[string]string{"release": fmt.Sprint(patch)}
			img, err := store.Assemble(contents)
			check(t, err)
			check(t, store.Tag(release(patch), img.Digest))
			if key != "" {
				s.seed(t, "sign", release(patch), "--key", key)
			}
			s.seed(t, "push", release(patch))
		}
		s.change(t, trustField, "management: {autoUpgrade: true}")
		eventually(t, "the signed release runs, beside a warning", func() error {
			status := s.status(t)
			if status.Image != release(1) || !status.Ready || !strings.Contains(fmt.Sprint(status), "trust.keys refuses "+release(3)) {
				return fmt.Errorf("%+v", status)
			}
			return nil
		})
	})

	stage(t, "a laptop with an empty store changes nothing", func(t *testing.T) {
		s.ownStore(t)
		s.expect(t, 0, apply, "unchanged")
		s.env = append(s.env, "REGISTRY_PASSWORD_1="+lab.Password)
		s.wantGetToChangeNothing(t)
	})

	stage(t, "restore takes only a signed image", func(t *testing.T) {
		s.seed(t, "backup", "-o", "signed.backup")
		restore := []string{"restore", "-i", "signed.backup", "--yes", "--timeout", "15m"}
		s.edit(t, "image: "+release(2))
		s.expect(t, 2, restore, "trust.keys refuses the image "+release(2))
		s.edit(t, "image: "+release(0))
		s.seed(t, restore...)
	})
}
