package plan

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/version"
)

// Before reports whether a version, as a tag writes it, is older than another. One that cannot be read counts as new.
func Before(tag, other string) bool {
	v, err := version.ParseGeneric(tag)
	return err == nil && v.LessThan(version.MustParseGeneric(other))
}

// Before reports whether the image's Kubernetes is older than a version such as 1.25.
func (i Image) Before(kubernetes string) bool { return Before(i.Kubernetes, kubernetes) }

// tooOld finds the settings that the spec's Kubernetes does not have.
func tooOld(s Spec) (found []error) {
	for _, need := range []struct {
		asked      bool
		what, from string
	}{
		{s.Network.ProxyMode == "nftables", "network.proxyMode nftables", "1.31"},
		{s.Kubernetes.Kubeadm.Cluster["encryptionAlgorithm"] != nil, "encryptionAlgorithm", "1.31"},
		{s.Kubernetes.Kubeadm.Cluster["certificateValidityPeriod"] != nil, "certificateValidityPeriod", "1.31"},
		{s.DNS.NodeLocal.IsValid(), "dns.nodeLocal", "1.22"},
	} {
		if need.asked && s.Image.Before(need.from) {
			found = append(found, fmt.Errorf("%s needs Kubernetes %s, and the image has %s; leave it out", need.what, need.from, s.Image.Kubernetes))
		}
	}
	return found
}
