package pki

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
)

// keyFiles names the public and the private file of each key, below kubeadm's certificates directory.
var keyFiles = map[plan.Key][2]string{
	plan.KubernetesCA:      {"ca.crt", "ca.key"},
	plan.FrontProxyCA:      {"front-proxy-ca.crt", "front-proxy-ca.key"},
	plan.EtcdCA:            {"etcd/ca.crt", "etcd/ca.key"},
	plan.ServiceAccountKey: {"sa.pub", "sa.key"},
}

// Files gives the material by its path below kubeadm's certificates directory. kubeadm signs with the first certificate of a file.
func (k Kubernetes) Files(trust plan.Trusted) (map[string]string, error) {
	k, err := k.Under(trust)
	if err != nil {
		return nil, err
	}
	files := map[string]string{}
	for key, names := range keyFiles {
		files[names[0]], files[names[1]] = cmp.Or(trust.Bundle(key), k.signer(key).Public), k.signer(key).Private
	}
	if trust[plan.KubernetesCA] != nil {
		files[plan.SignerFile] = k.CA.Cert
	}
	names := trust[plan.SecretsKey]
	if names == nil {
		names = []string{k.signer(plan.SecretsKey).Public}
	}
	var keys []string
	for _, name := range names {
		v, err := k.find(plan.SecretsKey, name)
		if err != nil {
			return nil, err
		}
		keys = append(keys, fmt.Sprintf("{name: %s, secret: %q}", v.Public, v.Private))
	}
	const encryption = "apiVersion: apiserver.config.k8s.io/v1\nkind: EncryptionConfiguration\nresources: [{resources: [secrets], providers: [%s, %s]}]\n"
	plain, sealed := "{identity: {}}", "{secretbox: {keys: ["+strings.Join(keys, ", ")+"]}}"
	files[plan.DecryptSecrets], files[plan.EncryptSecrets] = fmt.Sprintf(encryption, plain, sealed), fmt.Sprintf(encryption, sealed, plain)
	return files, nil
}

var secretsKeyName = regexp.MustCompile(`\{name: ([^,]+), secret: `)

// SecretsKeysIn names the keys in one of the two files that Files gives for Secrets, in order.
func SecretsKeysIn(file string) []string {
	return lists.Map(secretsKeyName.FindAllStringSubmatch(file, -1), func(match []string) string { return match[1] })
}

// FilesHold reports whether the files that read gives are whole, and are those of Files. It needs no private key but theirs.
func FilesHold(trust plan.Trusted, read func(name string) string) bool {
	// A power cut may leave a file empty, or full of zeros.
	lost := func(content string) bool { return strings.Trim(content, "\x00") == "" }
	for key, names := range keyFiles {
		public, private := read(names[0]), read(names[1])
		if lost(public) || lost(private) || (trust[key] != nil && public != trust.Bundle(key)) {
			return false
		}
		if key == plan.ServiceAccountKey {
			if trust[key] != nil && publicKeyOf(private) != trust.Signer(key) {
				return false
			}
		} else if _, err := tls.X509KeyPair([]byte(public), []byte(private)); err != nil {
			return false
		}
	}
	for _, name := range []string{plan.DecryptSecrets, plan.EncryptSecrets} {
		file, names := read(name), trust[plan.SecretsKey]
		if lost(file) || (names != nil && !slices.Equal(SecretsKeysIn(file), names)) {
			return false
		}
	}
	return trust[plan.KubernetesCA] == nil || read(plan.SignerFile) == trust.Signer(plan.KubernetesCA)
}

// publicKeyOf is empty for what NewKeyPair has not made.
func publicKeyOf(private string) string {
	key, err := x509.ParseECPrivateKey(decode(private))
	if err != nil {
		return ""
	}
	public, _ := x509.MarshalPKIXPublicKey(key.Public()) // every curve that can be parsed can be written
	return encode("PUBLIC KEY", public)
}
