package hosttest

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"syscall"

	"github.com/sealer-seed/sealer/agent/internal/firewall"
	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/agent/internal/podprobe"
	"github.com/sealer-seed/sealer/agent/nodeservices"
	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/packaging/units"
	"github.com/sealer-seed/sealer/plan"
)

// The ranges that the pod network gives this host; the second only with dual stack.
const (
	PodSubnet   = "100.64.1.0/24"
	PodSubnetV6 = "fd00:10:244:1::/64"
)

// nodeServices is what they serve.
func (m *Machine) nodeServices() nodeservices.Config {
	if !m.runs(units.Node) {
		return nodeservices.Config{}
	}
	config, _ := nodeservices.Load(m.Path(plan.NodeServices))
	return config
}

// runNodeServices has the pod network write its CNI configuration, of which steps read only the subnet.
func (m *Machine) runNodeServices() {
	network := m.nodeServices().PodNetwork
	if network != nil && m.Exists(network.Kubeconfig) && !m.Exists(network.CNIConfig) {
		ranges := `[{"subnet": "` + PodSubnet + `"}]`
		if network.DualStack() {
			ranges += `, [{"subnet": "` + PodSubnetV6 + `"}]`
		}
		m.Put(network.CNIConfig, `{"plugins": [{"ipam": {"ranges": [`+ranges+`]}}]}`)
	}
}

// listens reports whether the server of a port is up.
func (m *Machine) listens(port string) bool {
	switch port {
	case "2380":
		return m.serves(plan.EtcdPod)
	case "2381":
		return m.serves(plan.EtcdPod) && m.Cluster.Up(EtcdQuorum)
	case "6443":
		return m.serves(plan.APIServerPod)
	case "6444":
		return m.nodeServices().APIProxy != nil
	case "10248":
		return m.runs(units.Kubelet)
	case "10249":
		return m.runs(units.Kubelet) && m.Cluster.Up(KubeProxy)
	case "10257":
		return m.serves(plan.ControllerManagerPod)
	case "10259":
		return m.serves(plan.SchedulerPod)
	}
	return false
}

type network struct{ m *Machine }

func (n network) connect(port string) error {
	defer n.m.observe()()
	if !n.m.listens(port) {
		return fmt.Errorf("port %s: %w", port, syscall.ECONNREFUSED)
	}
	return nil
}

func (n network) Connect(_ context.Context, address netip.AddrPort) error {
	return n.connect(fmt.Sprint(address.Port()))
}

func (n network) Get(_ context.Context, tlsConfig *tls.Config, address string) (string, error) {
	target, err := url.Parse(address)
	if err != nil {
		return "", err
	}
	if err := n.connect(target.Port()); err != nil {
		return "", fmt.Errorf("GET %s: %w", address, err)
	}
	if tlsConfig != nil && tlsConfig.VerifyConnection != nil {
		// The API server loads a new certificate by itself.
		cert, err := pki.ParseCertificate(n.m.Text(plan.PKIDir + "/apiserver.crt"))
		if err == nil {
			err = tlsConfig.VerifyConnection(tls.ConnectionState{PeerCertificates: []*x509.Certificate{cert}})
		}
		if err != nil {
			return "", err
		}
	}
	switch {
	case address == n.m.Refusing:
		return "", host.StatusError{Code: http.StatusUnauthorized, Text: "GET " + address + ": 401 Unauthorized"}
	case target.Port() == "6443" && strings.Contains(n.m.Text(plan.AuthorizationConfig), `\"`+target.Path+`\"`):
		return plan.RefusalReason, host.StatusError{Code: http.StatusForbidden, Text: "GET " + address + ": 403 Forbidden"}
	case strings.HasSuffix(address, ":10249/metrics"):
		const metric = "kubeproxy_sync_proxy_rules_last_timestamp_seconds{ip_family=%q} 1.7e+09\n"
		return fmt.Sprintf(metric+metric, "IPv4", "IPv6"), nil
	case strings.HasSuffix(address, ":10249/proxyMode"):
		return "iptables", nil
	}
	return "ok", nil
}

func (n network) Tables() ([]string, error) { return n.m.Tables, nil }

// Mirror is that of steps.Probes.
func (m *Machine) Mirror(context.Context) error {
	m.Cluster.Look()
	if m.nodeServices().Mirror == nil {
		return syscall.ECONNREFUSED
	}
	return nil
}

// MetadataGuard is that of steps.Probes.
func (m *Machine) MetadataGuard(context.Context) error {
	if !m.nodeServices().MetadataGuard.Service.IsValid() {
		return errors.New("the rule is missing")
	}
	return nil
}

// Service is that of steps.Probes.
func (m *Machine) Service(_ context.Context, name nodeservices.Service) error {
	c := m.nodeServices()
	works := map[nodeservices.Service]bool{
		nodeservices.NetworkPolicyService: c.NetworkPolicy,
		nodeservices.VolumesService:       c.Volumes != nil && m.Exists(c.Volumes.Kubeconfig),
		nodeservices.ProvisionerService:   c.Volumes != nil && c.Volumes.ProvisionerKubeconfig != "",
	}
	if !works[name] {
		return fmt.Errorf("the service %s has not started", name)
	}
	return nil
}

// PodTraffic is that of steps.Probes. No failure counts as lasting.
func (m *Machine) PodTraffic(context.Context, podprobe.Network) (bool, error) {
	return false, m.PodTrafficError
}

// ForwardBlock is that of steps.Probes.
func (m *Machine) ForwardBlock(context.Context, netip.Prefix) (firewall.Block, bool) {
	if m.Block == nil {
		return firewall.Block{}, false
	}
	return *m.Block, true
}

// RemoveProxyRules is that of steps.Executor.
func (m *Machine) RemoveProxyRules(context.Context) error {
	return m.change("remove kube-proxy's rules", func() error { return nil })
}
