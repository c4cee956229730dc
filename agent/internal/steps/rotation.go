package steps

import (
	"context"
	"encoding/pem"
	"fmt"
	"os"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

// requestCertificate asks for one from the CA that this host takes for the signer, which may be a stage of a rotation behind the masters'.
func (j job) requestCertificate(ctx context.Context, purpose api.CredentialRequest_Purpose, publicKey string) (string, error) {
	bundle, err := j.Host.ReadFile(caCertPath)
	if err != nil {
		return "", err
	}
	signer, err := pki.OwnCert(string(bundle))
	if err != nil {
		return "", fmt.Errorf("%s: %w", caCertPath, err)
	}
	return j.Masters.Credential(ctx, &api.CredentialRequest{Purpose: purpose, PublicKey: publicKey, Signer: signer})
}

// ensureBridge has the API server send the bridge after its certificate, so clients that know only the old CA accept the new.
func (j job) ensureBridge(bridge string) error {
	const path = plan.PKIDir + "/apiserver.crt"
	text, err := j.Host.ReadFile(path)
	if err != nil {
		return err
	}
	info, err := os.Stat(j.Host.Path(path))
	leaf, chain := pem.Decode(text)
	if err != nil || leaf == nil || j.plan.TrustedCAs() == "" {
		return err
	}
	return j.writeAfterRenewal(len(chain) == 0, host.File{Path: path, Mode: info.Mode().Perm()}, string(pem.EncodeToMemory(leaf))+bridge)
}

// ensureTrustedCAs gives one of kubeadm's kubeconfigs the whole bundle, of which kubeadm takes only the signer.
// Its reader restarts for that anyway, as the bundle counts in the digest of its pod.
func (j job) ensureTrustedCAs(path string) error {
	bundle := j.plan.TrustedCAs()
	if bundle == "" {
		return nil
	}
	config, err := clientcmd.LoadFromFile(j.Host.Path(path))
	if err != nil {
		return err
	}
	signer, _ := pki.OwnCert(bundle) // the masters have parsed it
	differs, renewed := false, false
	for _, cluster := range config.Clusters {
		differs = differs || string(cluster.CertificateAuthorityData) != bundle
		renewed = string(cluster.CertificateAuthorityData) == signer
		cluster.CertificateAuthorityData = []byte(bundle)
	}
	text, err := clientcmd.Write(*config)
	if err != nil || !differs {
		return err
	}
	return j.writeAfterRenewal(renewed, host.File{Path: path, Mode: 0o600}, string(text))
}
