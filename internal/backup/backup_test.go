package backup

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"filippo.io/age"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newSnapshot() []byte {
	data := make([]byte, 70_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	digest := sha256.Sum256(data)
	return append(data, digest[:]...)
}

func TestOnlyAWholeArchiveIsRead(t *testing.T) {
	key, err := age.GenerateX25519Identity()
	check(t, err)
	snapshot, identities := newSnapshot(), []age.Identity{key}
	for _, recipients := range [][]string{nil, {key.Recipient().String()}} {
		var archive, restored bytes.Buffer
		check(
			t,
			Write(&archive, recipients, Cluster{State: fsm.State{Spec: plan.Spec{Name: "prod"}}}, bytes.NewReader(snapshot), int64(len(snapshot))),
		)
		whole := archive.Bytes()
		cluster, err := Read(bytes.NewReader(whole), identities, &restored)
		check(t, err)
		if cluster.State.Spec.Name != "prod" || !bytes.Equal(restored.Bytes(), snapshot) {
			t.Fatalf("read %+v and %d bytes", cluster, restored.Len())
		}
		for at := len(whole) - 1; at > 10; at -= 1 + (len(whole)-at)/8 {
			flipped := bytes.Clone(whole)
			flipped[at] ^= 0xff
			for what, damaged := range map[string][]byte{"cut": whole[:at], "flipped": flipped} {
				var got bytes.Buffer
				if _, err := Read(bytes.NewReader(damaged), identities, &got); err == nil && (what == "cut" || !bytes.Equal(got.Bytes(), snapshot)) {
					t.Errorf("an archive %s at %d of %d bytes was read", what, at, len(whole))
				}
			}
		}
		if _, err := Read(bytes.NewReader(whole), nil, io.Discard); errors.Is(err, ErrEncrypted) != (recipients != nil) {
			t.Errorf("with no identity: %v", err)
		}
	}
}

func TestADamagedSnapshotIsNotArchived(t *testing.T) {
	snapshot := newSnapshot()
	snapshot[5]++
	err := Write(io.Discard, nil, Cluster{}, bytes.NewReader(snapshot), int64(len(snapshot)))
	if err == nil || !strings.Contains(err.Error(), "does not match its digest") {
		t.Errorf("got %v, want the digest refused", err)
	}
}

// The file is a real cluster's. Never regenerate it: a new format gets a new file.
func TestAStoredBackupOpens(t *testing.T) {
	file, err := os.Open("testdata/format1.backup")
	check(t, err)
	defer file.Close()
	var snapshot bytes.Buffer
	c, err := Read(file, nil, &snapshot)
	check(t, err)
	if c.Kubernetes != "v1.34.3" || len(c.MemberList.Members) != len(c.State.Spec.Hosts) || c.Keys.CA.Cert != c.State.KubernetesCA ||
		c.Agents.Key == "" ||
		len(c.Keys.SecretsKey) != 32 {
		t.Errorf("it reads as %+v", c)
	}
	if !bytes.Contains(snapshot.Bytes(), []byte("/registry/secrets/default/kept")) {
		t.Errorf("the snapshot's %d bytes lack the Secret", snapshot.Len())
	}
}
