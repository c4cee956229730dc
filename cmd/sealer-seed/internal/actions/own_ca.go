package actions

import (
	"slices"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/internal/userfiles"
	"github.com/sealer-seed/sealer/plan"
)

// ownCert gives the certificate of the Clusterfile's CA, or nothing if it names none.
func ownCert(f *fleet.Fleet) (cert string, _ error) {
	path := f.File.OwnCA.CertFile
	if path == "" {
		return "", nil
	}
	text, err := userfiles.Dir(f.Dir).Read(path)
	if err == nil {
		cert, err = pki.OwnCert(string(text))
	}
	if err != nil {
		return "", badinput.Errorf("spec.certificateAuthority.certFile: %w", err)
	}
	return cert, nil
}

// ownCA reads the key too, which only an install and a rotation need.
func ownCA(f *fleet.Fleet, cert string) (*pki.CA, error) {
	key, err := userfiles.Dir(f.Dir).Reveal(userfiles.Secret(f.File.OwnCA.Key))
	if err != nil {
		return nil, badinput.Errorf("spec.certificateAuthority.key: %w", err)
	}
	ca, err := pki.OwnCA(cert, key)
	if err != nil {
		return nil, badinput.Errorf("spec.certificateAuthority: %w", err)
	}
	return &ca, nil
}

// trusts reports whether a CA is one of the cluster's now.
func trusts(status plan.Status, cert string) bool {
	if status.Keys.CAs == nil {
		return status.CAFingerprint == plan.Fingerprint(cert)
	}
	return slices.Contains(status.Keys.CAs, plan.Fingerprint(cert))
}

// caToInstall gives the Clusterfile's CA for a cluster that has none yet, and refuses one that an installed cluster does not have.
// A restore brings the backup's.
func (p proposal) caToInstall(f *fleet.Fleet, restore *restoration) (*pki.CA, error) {
	cert, err := ownCert(f)
	switch {
	case cert == "" || restore != nil:
		return nil, err
	case !p.committed.Installed():
		return ownCA(f, cert)
	case p.committed.Status.CAFingerprint != "" && !trusts(p.committed.Status, cert):
		return nil, badinput.Errorf("spec.certificateAuthority is not the cluster's CA, and nothing was changed; "+
			"run `sealer-seed rotate %s` to change to it, or leave the field out", plan.KubernetesCA)
	}
	return nil, nil
}
