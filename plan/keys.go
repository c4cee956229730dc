package plan

import (
	"maps"
	"slices"
	"strings"

	"github.com/sealer-seed/sealer/plan/internal/values"
	"github.com/sealer-seed/sealer/plan/lists"
)

// Key names one of the cluster's keys, as `rotate` takes it. The names are stored.
type Key string

// The keys that can be rotated.
const (
	KubernetesCA      Key = "kubernetes-ca"
	EtcdCA            Key = "etcd-ca"
	FrontProxyCA      Key = "front-proxy-ca"
	ServiceAccountKey Key = "service-account"
	SecretsKey        Key = "secrets"
	AgentCA           Key = "agent-ca"
	GossipKey         Key = "gossip"
)

var (
	// ControlPlaneKeys are those that Kubernetes reads, and that a backup holds.
	ControlPlaneKeys = []Key{KubernetesCA, EtcdCA, FrontProxyCA, ServiceAccountKey, SecretsKey}
	// AllKeys adds the agents' own.
	AllKeys = append(slices.Clone(ControlPlaneKeys), AgentCA, GossipKey)
)

// SignerFile holds the first certificate of ca.crt, since the controller manager refuses to sign with a bundle.
const SignerFile = "ca-signer.pem"

// Trusted lists the versions of each key that are accepted. The first signs, or encrypts. A version is given by what is
// public of it: a certificate or a public key in PEM, or the name of a symmetric key. A key that was never rotated is absent.
type Trusted map[Key][]string

// Bundle joins the versions of a key, as a file of certificates holds them.
func (t Trusted) Bundle(key Key) string { return strings.Join(t[key], "") }

// Signer is the first version of a key, or nothing.
func (t Trusted) Signer(key Key) string {
	if len(t[key]) == 0 {
		return ""
	}
	return t[key][0]
}

// Of leaves out all other keys. It is nil if that leaves none.
func (t Trusted) Of(keys ...Key) Trusted {
	some := maps.Clone(t)
	maps.DeleteFunc(some, func(key Key, _ []string) bool { return !slices.Contains(keys, key) })
	if len(some) == 0 {
		return nil
	}
	return some
}

// AgentDigest is what an agent reports of the keys that it holds.
func AgentDigest(caBundle string, gossipKeyNames []string) string {
	return values.DigestOf(caBundle, gossipKeyNames)
}

// TrustedCAs is the bundle of Kubernetes' CAs that a host's components are to run with. It is empty until they get a rotated one.
func (p Plan) TrustedCAs() string {
	if controlPlane, runs := InputOf[ControlPlaneInput](p, WriteControlPlane); runs {
		return controlPlane.Trust.Bundle(KubernetesCA)
	}
	kubelet, _ := InputOf[KubeletInput](p, StartKubelet)
	return kubelet.CAs
}

// RotationStage is how far a rotation has come. The hosts may be in two stages that follow each other, and never further apart.
type RotationStage string

// The stages, in order. A rotation that is cancelled goes from the first to Checking.
const (
	// Trusting has every host accept the new keys beside the old, which still sign.
	Trusting RotationStage = "trusting"
	// Issuing has the new keys sign, and replaces what the old ones have signed.
	Issuing RotationStage = "issuing"
	// Refreshing renews the pods' tokens, now that every API server signs with the new key, and rewrites the Secrets.
	Refreshing RotationStage = "refreshing"
	// Issued lasts until the operator retires the old keys.
	Issued RotationStage = "issued"
	// Checking asks etcd whether it holds anything under a key that is to go.
	Checking RotationStage = "checking"
	// Retiring has every host drop the keys that do not sign.
	Retiring RotationStage = "retiring"
)

// Rests reports whether nothing happens in this stage without the operator.
func (s RotationStage) Rests() bool { return s == "" || s == Issued }

// RotateOperation is the Name of a rotation in Status.Operations.
const RotateOperation = "rotate"

// KeyStatus is what a Status tells of a cluster whose keys were rotated, or are.
type KeyStatus struct {
	// Stage and Rotating are empty unless a rotation is under way.
	Stage    RotationStage `json:"stage,omitempty"`
	Rotating []Key         `json:"rotating,omitempty"`
	// Cancelled means that it is the new keys that go.
	Cancelled bool `json:"cancelled,omitempty"`
	// CAs has the Fingerprint of each CA of Kubernetes that is trusted, the signer's first.
	CAs []string `json:"cas,omitempty"`
}

// Dependents are what would stop working without the old keys.
type Dependents struct {
	// Hosts are those that have not taken the new keys.
	Hosts []string `json:"hosts,omitempty"`
	// Pods have a token, and have run since before they could read the new keys.
	Pods []string `json:"pods,omitempty"`
	// Tokens are the Secrets that hold a service account's token which the old key has signed.
	Tokens []string `json:"tokens,omitempty"`
	// Kubeconfigs are those on record that an old CA has signed. To end them is what a retirement is for.
	Kubeconfigs []string `json:"kubeconfigs,omitempty"`
	// Secrets are those that etcd holds under an old key. A retirement rewrites them first.
	Secrets []string `json:"secrets,omitempty"`
}

// NameKeys lists keys for a message.
func NameKeys(keys []Key) string {
	return strings.Join(lists.Map(keys, func(k Key) string { return string(k) }), ", ")
}
