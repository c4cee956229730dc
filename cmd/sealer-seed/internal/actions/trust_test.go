package actions

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet/fleettest"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/images"
	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/image/imagetest"
	"github.com/sealer-seed/sealer/packaging/image/source"
	"github.com/sealer-seed/sealer/packaging/signing"
	"github.com/sealer-seed/sealer/packaging/signing/signingtest"
	"github.com/sealer-seed/sealer/plan"
)

func (l laptop) sign(t *testing.T, key signing.PrivateKey) {
	store, err := images.OpenStore(l.home, func(string) {})
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	fleettest.WantError(t, "sign", store.Sign(t.Context(), l.image, key), "")
}

// trusting opens the site's first machine with these keys in its Clusterfile.
func (s *site) trusting(keys ...signing.PrivateKey) *fleet.Fleet {
	f := s.open("m1")
	s.t.Cleanup(f.Close)
	for _, key := range keys {
		f.File.Trust.Keys = append(f.File.Trust.Keys, key.Public)
	}
	return f
}

func TestTrustedKeysComeChangeAndGo(t *testing.T) {
	t.Parallel()
	s, old, next := running(t, 1, "m1"), signingtest.NewKey(t), signingtest.NewKey(t)
	apply := func(what string, prune bool, refusal string, keys ...signing.PrivateKey) {
		t.Helper()
		_, err := Apply(t.Context(), s.trusting(keys...), ApplyOptions{Prune: prune, Confirm: yes})
		fleettest.WantError(t, what, err, refusal)
		if err != nil && (!badinput.Is(err) || len(s.made("Apply")) > 0) {
			t.Errorf("%s: the leader was asked, or %v is no mistake in the input", what, err)
		}
		s.with(func() { fleettest.WantError(t, what, signing.CheckSpec(s.state.Spec), "") })
	}
	planned := func(want string, keys ...signing.PrivateKey) {
		t.Helper()
		preview, err := Plan(t.Context(), s.trusting(keys...), ApplyOptions{})
		lines := preview.Lines
		if got := strings.Join(lines, "\n"); err != nil || !strings.Contains(got, want) || (want == "") != (got == "") {
			t.Errorf("the plan is %q, want %q: %v", got, want, err)
		}
	}
	apply("the running image, unsigned", false, "sealer-seed sign "+string(s.image.Digest), old)
	s.sign(t, old)
	planned("trust.keys: add the key "+plan.KeyFingerprint(old.Public), old)
	apply("the first key", false, "", old)
	apply("a key that has not signed", true, "none of its signatures", next)
	apply("a further key", false, "also take images that are signed by "+plan.KeyFingerprint(next.Public), old, next)
	apply("a further key, meant", true, "", old, next)
	s.sign(t, next)
	planned("", next, old, next)
	planned("trust.keys: remove the key "+plan.KeyFingerprint(old.Public), next)
	apply("the old key withdrawn", false, "", next)

	s.home = t.TempDir()
	planned("", next)
	planned("apply needs --prune")
	apply("no keys", false, "drop trust.keys")
	apply("no keys, meant", true, "")
	s.wantSpec(5, "m1 master")
}

func TestAnUnsignedImageIsRefusedBeforeAnAgentIsReplaced(t *testing.T) {
	t.Parallel()
	s, key := running(t, 1, "m1"), signingtest.NewKey(t)
	s.with(func() { s.machines[0].oldAgent = true })
	_, err := Apply(t.Context(), s.trusting(key), ApplyOptions{UpgradeAgents: true})
	fleettest.WantError(t, "apply", err, "trust.keys refuses the image")
	if got := s.made("upload", "copy", "upgrade swap"); got != nil {
		t.Errorf("the host got %q", got)
	}
}

func TestRestoreTakesOnlyASignedImageAndKeepsTheBackupsKeys(t *testing.T) {
	t.Parallel()
	s, key := running(t, 1, "m1"), signingtest.NewKey(t)
	s.sign(t, key)
	_, err := Apply(t.Context(), s.trusting(key), ApplyOptions{})
	fleettest.WantError(t, "apply", err, "")
	path := s.archive(nil)

	// The new laptop has the image, and its signature only in the backup.
	bare := newSite(t, newLaptop(t), "m1")
	restore := func(keys ...signing.PrivateKey) error {
		_, err := Restore(t.Context(), bare.trusting(keys...), path, "", ApplyOptions{Confirm: yes})
		return err
	}
	fleettest.WantError(t, "without the keys", restore(), "drop trust.keys")
	fleettest.WantError(t, "with another key", restore(signingtest.NewKey(t)), "trust.keys refuses the image acme:1")
	bare.wantChanges()
	fleettest.WantError(t, "with the key", restore(key), "")
}

func TestNoHostIsMadeForAnImageThatTheSeedHasDerived(t *testing.T) {
	in, key := newInputs(t), signingtest.NewKey(t)
	in.settings.Trust.Keys = []string{key.Public}
	store := in.finder.Store
	base := imagetest.New(t, store.Store, 1)
	fleettest.WantError(t, "sign", store.Sign(t.Context(), base, key), "")
	derive := func(_ context.Context, _ string, architectures []string) (*image.Image, error) {
		return store.Assemble(base.Contents(architectures))
	}
	_, err := in.forNewCluster(derive)(t.Context(), "acme:1", []string{"amd64"})
	fleettest.WantError(t, "a part of the signed image", err, "it has no signature")
	_, err = in.forNewCluster(derive)(t.Context(), "acme:1", base.Architectures)
	fleettest.WantError(t, "the very image, built again", err, "")
}

func TestASignatureIsFoundInTheArchiveOfTheClustersImage(t *testing.T) {
	in, outside, key := newInputs(t), newInputs(t).finder.Store, signingtest.NewKey(t)
	in.settings.Trust.Keys = []string{key.Public}
	img := imagetest.New(t, outside.Store, 1)
	fleettest.WantError(t, "sign", outside.Sign(t.Context(), img, key), "")
	_, err := source.Save(t.Context(), outside.Store, image.Entry{Image: img}, image.Entry{}, filepath.Join(in.Dir, "cluster.tar"))
	fleettest.WantError(t, "save", err, "")
	_, err = in.signatureOf(t.Context(), img.Describe("cluster.tar"), plan.Signature{})
	fleettest.WantError(t, "the archive", err, "")
}

func TestAKeyThatCannotBeReadStopsTheCommand(t *testing.T) {
	f, _ := fleettest.New(t)
	fleettest.WantError(t, "write", os.WriteFile(filepath.Join(f.Dir, "empty.pub"), nil, 0o600), "")
	f.File.Trust.Keys = []string{signingtest.NewKey(t).Public, "empty.pub", "absent.pub"}
	_, err := openInputs(t.Context(), f)
	fleettest.WantError(t, "an empty file", err, "spec.trust.keys[1]: it is not a public key")
	fleettest.WantError(t, "no file", err, "spec.trust.keys[2]: open ")
}
