package plan

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sealer-seed/sealer/plan/internal/values"
)

// Kubernetes cannot revoke a certificate. So each one that the masters issue is in a group of its own, and the
// API servers' authorization refuses the groups that are revoked.

const (
	// KubeletServingCertificate holds the key too.
	KubeletServingCertificate = "/var/lib/kubelet/pki/kubelet-serving.pem"
	// AuthorizationConfig is in a directory that the API server mounts whole, so that it sees the file replaced.
	AuthorizationConfig = PKIDir + "/sealer-authorization.json"
	// RefusalPath is where the node services, on the mirror's port, refuse whatever the API server asks about.
	RefusalPath = "/refuse"
	// RefusalReason is part of each such answer.
	RefusalReason = "its credential is revoked"
	// OwnGroupPrefix starts the name of every group that the masters make up.
	OwnGroupPrefix = "sealer:"
	// HostGroupPrefix and an agent's ID name the group of that host's client certificates.
	HostGroupPrefix = OwnGroupPrefix + "host:"
	// AdminUser is the User of the admin's kubeconfigs.
	AdminUser = "admin"
	// PrivilegedGroup bypasses all authorization.
	PrivilegedGroup = "system:masters"
)

// Kubeconfig is the record of one that was handed out. It holds no secret.
type Kubeconfig struct {
	// Name is the user, a dash and an ID.
	Name    string    `json:"name"`
	User    string    `json:"user,omitempty"`
	Groups  []string  `json:"groups,omitempty"`
	Issued  time.Time `json:"issued,omitzero"`
	Expires time.Time `json:"expires"`
	// By is who asked for it, as their seed said.
	By      string    `json:"by,omitempty"`
	Revoked time.Time `json:"revoked,omitzero"`
	// Signer is a digest of the public key of its CA.
	Signer string `json:"signer,omitempty"`
}

// KubeconfigIDLength counts hexadecimal digits.
const KubeconfigIDLength = 12

// LongestKubeconfig is the lifetime of the admin's.
const LongestKubeconfig = 365 * 24 * time.Hour

var kubeconfigName = regexp.MustCompile(`(^|-)[0-9a-f]{12}$`)

// ID is empty if the name does not end in one.
func (k Kubeconfig) ID() string { return strings.TrimPrefix(kubeconfigName.FindString(k.Name), "-") }

// Group is the one that only this kubeconfig is in.
func (k Kubeconfig) Group() string { return OwnGroupPrefix + "kubeconfig:" + k.ID() }

// Revocable is false for an admin's kubeconfig from before Kubernetes 1.29.
func (k Kubeconfig) Revocable() bool { return !slices.Contains(k.Groups, PrivilegedGroup) }

// Revocations is the input of WriteRevocations.
type Revocations struct {
	// Groups are those of revoked kubeconfigs, and of hosts that have left.
	Groups []string `json:"groups,omitempty"`
	// NodeNames were those of hosts that have left. A certificate for one counts only if it is in some host's group,
	// which those that a kubelet has renewed by itself are not.
	NodeNames []string `json:"nodeNames,omitempty"`
}

// Digest tells one list from another.
func (r Revocations) Digest() string { return values.DigestOf(r) }

// MayRevoke says why the API servers of this spec cannot refuse a credential.
func (s Spec) MayRevoke() error {
	args := s.Kubernetes.APIServer.Args
	switch {
	case !s.CheckCredentials:
		return errors.New("the cluster still has the first release's settings; run `sealer-seed apply`")
	case s.Image.Before("1.30"):
		return errors.New("the API server of " + s.Image.Kubernetes + " cannot refuse a certificate; upgrade to Kubernetes 1.30 or later")
	case strings.Contains(strings.ReplaceAll(args["feature-gates"], " ", ""), "StructuredAuthorizationConfiguration=false"):
		return errors.New("the API server's feature gate StructuredAuthorizationConfiguration is off; turn it on")
	}
	// The API server does not start with any of these beside an authorization-config.
	var own []string
	for flag, value := range args {
		if strings.HasPrefix(flag, "authorization-") && flag+"="+value != "authorization-mode=Node,RBAC" {
			own = append(own, flag)
		}
	}
	if len(own) > 0 {
		return errors.New("kubernetes.apiServer.extraArgs." + slices.Min(own) + " takes the place of the cluster's own authorization; remove it")
	}
	return nil
}

// HasOwnKubeletCA reports whether the operator has the API server verify kubelets against another CA than the cluster's.
func (s Spec) HasOwnKubeletCA() bool {
	ca, given := s.Kubernetes.APIServer.Args["kubelet-certificate-authority"]
	return given && ca != PKIDir+"/ca.crt"
}

// MayVerifyKubelets reports whether every kubelet is to serve with the cluster's certificate, and is called at an address that is in it.
func (s Spec) MayVerifyKubelets() bool {
	ownCertificate := func(k Kubelet) bool { return k.Args["tls-cert-file"] != "" || k.Config["tlsCertFile"] != nil }
	addressTypes := s.Kubernetes.APIServer.Args["kubelet-preferred-address-types"]
	return s.CheckCredentials && !s.HasOwnKubeletCA() &&
		(addressTypes == "" || strings.HasPrefix(addressTypes, "InternalIP")) &&
		!ownCertificate(Kubelet{Args: s.Kubernetes.Kubelet.Args, Config: s.Kubernetes.Kubeadm.Kubelet}) &&
		!slices.ContainsFunc(s.Pools, func(p Pool) bool { return ownCertificate(p.Kubelet) }) &&
		!slices.ContainsFunc(s.Hosts, func(h Host) bool { return ownCertificate(h.Kubelet) })
}
