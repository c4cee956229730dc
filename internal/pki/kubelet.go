package pki

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"net"
	"time"
)

// IssueKubeletServer signs a one-year serving certificate, with the subject that Kubernetes gives a kubelet's.
// Each name is an address or a DNS name. It is of no use as a client's.
func (k Kubernetes) IssueKubeletServer(nodeName string, names []string, publicKey string) (string, error) {
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "system:node:" + nodeName, Organization: []string{"system:nodes"}},
		NotAfter:    time.Now().Add(year),
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	for _, name := range names {
		if ip := net.ParseIP(name); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	return k.CA.issue(template, publicKey)
}
