package actions

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/clusterfile"
	"github.com/sealer-seed/sealer/transport/api"
)

func TestTheOperatorsCAGoesBesideTheSpecAndOnlyAtTheInstall(t *testing.T) {
	s := newSite(t, newLaptop(t), "m1")
	s.received = s.image.Size()
	ca, err := pki.NewAgentCA("the operator's")
	certFile := filepath.Join(t.TempDir(), "ca.pem")
	if err == nil {
		err = os.WriteFile(certFile, []byte(ca.Cert), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	applyWith := func(key clusterfile.Secret) error {
		f := s.open("m1")
		defer f.Close()
		f.File.OwnCA = clusterfile.OwnCA{CertFile: certFile, Key: key}
		_, err := Apply(t.Context(), f, ApplyOptions{Confirm: yes})
		return err
	}
	if err := applyWith(clusterfile.Secret{Text: pki.NewKeyPair().Private}); !badinput.Is(err) || len(s.made("install")) > 0 {
		t.Errorf("another key gave %v, after %v", err, s.made("install"))
	}
	if err := applyWith(clusterfile.Secret{Text: ca.Key}); err != nil {
		t.Fatal(err)
	}
	s.with(func() {
		sent, _ := api.Decode[pki.CA](s.lastApply.GetOwnCaJson())
		if sent != ca || bytes.Contains(s.lastApply.GetSpecJson(), []byte(strings.Split(ca.Key, "\n")[1])) {
			t.Error("the CA was not sent, or its key is in the spec")
		}
		s.caFingerprint = plan.Fingerprint(ca.Cert)
	})
	lockedAway := clusterfile.Secret{FromFile: "missing.key"}
	if err := applyWith(lockedAway); err != nil {
		t.Errorf("a later apply needs the key: %v", err)
	}
	s.with(func() { s.caFingerprint = "another" })
	if err := applyWith(lockedAway); !badinput.Is(err) || !strings.Contains(err.Error(), "rotate kubernetes-ca") {
		t.Errorf("a cluster with another CA gave %v", err)
	}
}
