package actions

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"filippo.io/age"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet/fleettest"
	"github.com/sealer-seed/sealer/internal/backup"
	"github.com/sealer-seed/sealer/plan"
)

// etcdSnapshot ends in its digest, as etcd's do.
var etcdSnapshot = func() []byte {
	data := bytes.Repeat([]byte("a line of etcd's data\n"), 5000)
	digest := sha256.Sum256(data)
	return append(data, digest[:]...)
}()

// archive writes a backup of the site's cluster, after change has had its way with it.
func (s *site) archive(change func(*backup.Cluster), recipients ...string) (path string) {
	c := backup.Cluster{Kubernetes: s.image.Kubernetes}
	c.Keys.CA.Cert = "the cluster's CA"
	s.with(func() { c.State, s.caFingerprint = s.state, plan.Fingerprint(c.Keys.CA.Cert) })
	c.State.KubernetesCA = c.Keys.CA.Cert
	if change != nil {
		change(&c)
	}
	var data bytes.Buffer
	err := backup.Write(&data, recipients, c, bytes.NewReader(etcdSnapshot), int64(len(etcdSnapshot)))
	path = filepath.Join(s.t.TempDir(), "demo.backup")
	fleettest.WantError(s.t, "write the archive", errors.Join(err, os.WriteFile(path, data.Bytes(), 0o600)), "")
	return path
}

func (s *site) restore(path, identityFile string, confirm Confirm, names ...string) error {
	f := s.open(names...)
	defer f.Close()
	_, err := Restore(s.t.Context(), f, path, identityFile, ApplyOptions{Confirm: confirm})
	return err
}

// wantRestored checks that just these machines were given the snapshot, and that the commit came last and names it.
func (s *site) wantRestored(masters ...string) {
	s.t.Helper()
	calls := s.made("stage-restore", "Apply")
	if len(calls) != len(masters)+1 || !strings.HasSuffix(calls[len(masters)], " Apply") {
		s.t.Errorf("the calls are %q", calls)
	}
	s.with(func() {
		for _, m := range s.machines {
			if has := bytes.Equal(m.snapshot, etcdSnapshot); has != slices.Contains(masters, m.name) {
				s.t.Errorf("that %s has the snapshot is %t", m.name, has)
			}
		}
		restore, keys := s.lastApply.GetRestoreJson(), s.lastApply.GetKubernetesJson()
		if !bytes.Contains(restore, fmt.Appendf(nil, "sha256:%x", sha256.Sum256(etcdSnapshot))) || !bytes.Contains(keys, []byte("cluster's CA")) {
			s.t.Errorf("the commit restores %s, with the keys %s", restore, keys)
		}
	})
}

func TestRestoreAsksAndThenGivesEveryMasterTheSnapshot(t *testing.T) {
	t.Parallel()
	names := []string{"m1", "m2", "w1"}
	s := running(t, 3, names...)
	path := s.archive(nil)
	fleettest.WantError(t, "with a no", s.restore(path, "", errors.New, names...), "roll the cluster demo back")
	if got := s.made("stage-restore", "Apply"); got != nil {
		t.Errorf("after a no it made %q", got)
	}

	s.with(func() { s.machines[1].diskFull = true })
	fleettest.WantError(t, "with a full disk", s.restore(path, "", yes, names...), "the restore has not begun")
	s.wantChanges()

	s.with(func() { s.machines[1].diskFull = false })
	fleettest.WantError(t, "with a yes", s.restore(path, "", yes, names...), "")
	s.wantRestored("m1", "m2")
}

func TestRestoreBuildsTheClusterOnEmptyHostsFromAnEncryptedArchive(t *testing.T) {
	t.Parallel()
	lost := running(t, 1, "m1")
	key, err := age.GenerateX25519Identity()
	if err != nil {
		t.Fatal(err)
	}
	path, keyFile := lost.archive(nil, key.Recipient().String()), filepath.Join(t.TempDir(), "key.txt")
	fleettest.WantError(t, "save the key", os.WriteFile(keyFile, []byte(key.String()), 0o600), "")

	s := newSite(t, lost.laptop, "m1", "w1")
	s.received = s.image.Size()
	fleettest.WantError(t, "without the key", s.restore(path, "", errors.New, "m1", "w1"), "--identity")
	s.wantChanges()
	fleettest.WantError(t, "with the key", s.restore(path, keyFile, errors.New, "m1", "w1"), "")
	s.wantRestored("m1")
	s.wantSpec(1, "m1 master", "w1 node")
}

func TestRestoreRefusesWhatDoesNotFit(t *testing.T) {
	t.Parallel()
	s := running(t, 2, "m1", "w1")
	refused := func(words, path string, names ...string) {
		t.Helper()
		err := s.restore(path, "", yes, names...)
		fleettest.WantError(t, "restore", err, words)
		if got := s.made("stage-restore", "Apply"); got != nil || !badinput.Is(err) {
			t.Errorf("it made %q, and being a mistake in the input is %t: %v", got, badinput.Is(err), err)
		}
	}
	for words, change := range map[string]func(*backup.Cluster){
		"is of the cluster prod":        func(c *backup.Cluster) { c.State.Spec.Name = "prod" },
		"give the Clusterfile the same": func(c *backup.Cluster) { c.State.Spec.Network.PodCIDR = c.State.Spec.Network.SvcCIDR },
		",fd00:244::/56 and svcCIDR":    func(c *backup.Cluster) { c.State.Spec.Network.PodCIDRv6 = netip.MustParsePrefix("fd00:244::/56") },
		"with other keys":               func(c *backup.Cluster) { c.State.KubernetesCA = "another CA" },
		"cannot take over":              func(c *backup.Cluster) { c.Kubernetes = "v1.99.0" },
	} {
		refused(words, s.archive(change), "m1", "w1")
	}
	path := s.archive(nil)
	refused("a restore removes none", path, "m1")
	fleettest.WantError(t, "cut it short", os.Truncate(path, 300), "")
	refused("cut short or damaged", path, "m1", "w1")
}
