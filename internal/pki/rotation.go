package pki

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"slices"
	"time"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
)

// firstSecretsKey names the key of every cluster that was created with a CA of its own making.
const firstSecretsKey = "sealer-1"

// Version is one version of a key. Public is as in plan.Trusted. Private is PEM or, of a symmetric key, base64.
type Version struct {
	Public  string `json:"public"`
	Private string `json:"private"`
}

// NewSymmetricKey makes a key for Secrets or gossip.
func NewSymmetricKey() []byte {
	key := make([]byte, 32)
	_, _ = rand.Read(key) // documented never to fail
	return key
}

// KeyName names a symmetric key by its digest, so clusters that were restored from one backup never give two keys one name.
func KeyName(key []byte) string {
	digest := sha256.Sum256(key)
	return fmt.Sprintf("sealer-%x", digest[:8])
}

// SignerID names the key of the first CA in a bundle. A CA that is certified anew keeps it, and so vouches for all that it has signed.
func SignerID(bundle string) string {
	cert, err := ParseCertificate(bundle)
	if err != nil {
		return ""
	}
	digest := sha256.Sum256(cert.RawSubjectPublicKeyInfo)
	return fmt.Sprintf("%x", digest[:8])
}

func (k Kubernetes) signer(key plan.Key) Version {
	switch key {
	case plan.KubernetesCA:
		return Version{k.CA.Cert, k.CA.Key}
	case plan.EtcdCA:
		return Version{k.Etcd.Cert, k.Etcd.Key}
	case plan.FrontProxyCA:
		return Version{k.FrontProxy.Cert, k.FrontProxy.Key}
	case plan.ServiceAccountKey:
		return Version{k.ServiceAccount.Public, k.ServiceAccount.Private}
	}
	return Version{cmp.Or(k.SecretsKeyName, firstSecretsKey), base64.StdEncoding.EncodeToString(k.SecretsKey)}
}

func (k *Kubernetes) setSigner(key plan.Key, v Version) (err error) {
	switch key {
	case plan.KubernetesCA:
		k.CA = CA{v.Public, v.Private}
	case plan.EtcdCA:
		k.Etcd = CA{v.Public, v.Private}
	case plan.FrontProxyCA:
		k.FrontProxy = CA{v.Public, v.Private}
	case plan.ServiceAccountKey:
		k.ServiceAccount = KeyPair{Public: v.Public, Private: v.Private}
	default:
		k.SecretsKeyName = v.Public
		k.SecretsKey, err = base64.StdEncoding.DecodeString(v.Private)
	}
	return err
}

// Signers gives what is public of those of these keys that sign now.
func (k Kubernetes) Signers(keys []plan.Key) plan.Trusted {
	trust := plan.Trusted{}
	for _, key := range keys {
		if slices.Contains(plan.ControlPlaneKeys, key) {
			trust[key] = []string{k.signer(key).Public}
		}
	}
	return trust
}

// find fails on a master whose copy of the log has not come so far.
func (k Kubernetes) find(key plan.Key, public string) (Version, error) {
	v, found := lists.Find(append([]Version{k.signer(key)}, k.Spare[key]...), func(v Version) bool { return v.Public == public })
	if !found {
		return v, fmt.Errorf("this master's log does not hold that version of the key %s", key)
	}
	return v, nil
}

// withSpare leaves the receiver's map as it is.
func (k Kubernetes) withSpare(key plan.Key, versions []Version) Kubernetes {
	spare := map[plan.Key][]Version{}
	for _, other := range plan.ControlPlaneKeys {
		if other != key && len(k.Spare[other]) > 0 {
			spare[other] = k.Spare[other]
		}
	}
	if len(versions) > 0 {
		spare[key] = versions
	}
	k.Spare = spare
	return k
}

// Under makes the signers those that trust names, and keeps all other versions as spares.
func (k Kubernetes) Under(trust plan.Trusted) (Kubernetes, error) {
	for key := range trust.Of(plan.ControlPlaneKeys...) {
		before := k.signer(key)
		wanted, err := k.find(key, trust.Signer(key))
		if err == nil && wanted != before {
			k = k.withSpare(key, append(lists.Without(k.Spare[key], wanted), before))
			err = k.setSigner(key, wanted)
		}
		if err != nil {
			return k, err
		}
	}
	return k, nil
}

// Only drops the spares that are not trusted.
func (k Kubernetes) Only(trust plan.Trusted) Kubernetes {
	for _, key := range plan.ControlPlaneKeys {
		k = k.withSpare(key, lists.Filter(k.Spare[key], func(v Version) bool { return slices.Contains(trust[key], v.Public) }))
	}
	return k
}

// caNames are kubeadm's.
var caNames = map[plan.Key]string{plan.KubernetesCA: "kubernetes", plan.EtcdCA: "etcd-ca", plan.FrontProxyCA: "front-proxy-ca"}

// WithNew adds a spare version of one of plan.ControlPlaneKeys, and gives what is public of it. Kubernetes' CA is own, if that is given.
func (k Kubernetes) WithNew(key plan.Key, own *CA) (_ Kubernetes, public string, _ error) {
	var v Version
	switch {
	case key == plan.KubernetesCA && own != nil:
		v = Version{own.Cert, own.Key}
	case key == plan.ServiceAccountKey:
		pair := NewKeyPair()
		v = Version{pair.Public, pair.Private}
	case key == plan.SecretsKey:
		secret := NewSymmetricKey()
		v = Version{KeyName(secret), base64.StdEncoding.EncodeToString(secret)}
	default:
		ca, err := newCA(successorName(caNames[key]), 10*year)
		if err != nil {
			return k, "", err
		}
		v = Version{ca.Cert, ca.Key}
	}
	return k.withSpare(key, append(slices.Clone(k.Spare[key]), v)), v.Public, nil
}

// successorName differs from that of every earlier CA, since OpenSSL would take a bridge between namesakes for a root.
func successorName(name string) string { return name + "-" + NewID()[:8] }

// Restoring keeps a running cluster's keys through a restore, so that no retired key is trusted again. It adds only the keys
// under which the backup's Secrets are, and those only for reading.
func (k Kubernetes) Restoring(trust plan.Trusted, backup Kubernetes) (Kubernetes, plan.Trusted, error) {
	const key = plan.SecretsKey
	names := trust[key]
	if names == nil {
		names = []string{k.signer(key).Public}
	}
	known := len(names)
	for _, v := range append([]Version{backup.signer(key)}, backup.Spare[key]...) {
		held, err := k.find(key, v.Public)
		if err != nil {
			k = k.withSpare(key, append(slices.Clone(k.Spare[key]), v))
		} else if held != v {
			return k, trust, fmt.Errorf("the backup is of another cluster, with another key named %s", v.Public)
		}
		if !slices.Contains(names, v.Public) {
			names = append(slices.Clone(names), v.Public)
		}
	}
	if len(names) == known {
		return k, trust, nil
	}
	extended := plan.Trusted{key: names}
	for other, versions := range trust {
		if other != key {
			extended[other] = versions
		}
	}
	return k, extended, nil
}

// Bridge signs the key of the CA that is to follow this one. It is empty if no client would accept that, as when this CA may sign no CA.
func (a CA) Bridge(nextCert string) (string, error) {
	old, signer, err := a.load()
	if err != nil {
		return "", err
	}
	next, err := ParseCertificate(nextCert)
	if err != nil || old.MaxPathLenZero || time.Now().After(old.NotAfter) {
		return "", err
	}
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		RawSubject: next.RawSubject, SubjectKeyId: next.SubjectKeyId, AuthorityKeyId: old.SubjectKeyId,
		NotBefore: time.Now().Add(-backdate), NotAfter: old.NotAfter,
		KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature, BasicConstraintsValid: true, IsCA: true,
	}, old, next.PublicKey, signer)
	if err != nil {
		return "", fmt.Errorf("sign the new CA with the old: %w", err)
	}
	return encode("CERTIFICATE", der), nil
}

// NextAgentCA makes the CA that is to follow a cluster's present one.
func NextAgentCA(clusterID string) (CA, error) { return NewAgentCA(successorName(clusterID)) }
