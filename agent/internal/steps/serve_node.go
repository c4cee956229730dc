package steps

import (
	"context"
	"net/netip"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/agent/nodeservices"
	"github.com/sealer-seed/sealer/packaging/units"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

func init() {
	define(plan.ServeMirror, job.serveMirror, brief, seeNodeLog)
	defineWith(plan.ServeAPIProxy, job.serveAPIProxy, brief, seeNodeLog)
	defineWith(plan.HoldDNSAddress, job.holdDNSAddress, brief, seeNodeLog)
}

// nodeServicesKubeconfig is how the node services reach the API: as their Node, and in plan.PodNetworkGroup.
const nodeServicesKubeconfig = podNetworkDir + "/kubeconfig"

func (j job) ensureNodeServicesCredential(ctx context.Context) error {
	return j.ensureCredential(ctx, credential{
		purpose: api.CredentialRequest_PURPOSE_POD_NETWORK, path: podNetworkCertificate, kubeconfig: nodeServicesKubeconfig,
		renewAt: renewalMargin,
	})
}

// configureNode changes one service's section of the node services' file.
func (j job) configureNode(change func(*nodeservices.Config)) error {
	config, err := nodeservices.Load(j.Host.Path(plan.NodeServices))
	if err != nil || config == (nodeservices.Config{}) {
		// With only this step's section, the other services would stop until their steps come.
		config = j.nodeServices
	}
	j.nodeServices = config
	j.dropUnplannedVolumes(&config)
	change(&config)
	content, err := config.Encode()
	if err != nil {
		return err
	}
	return j.Host.Write(host.File{Path: plan.NodeServices, Mode: 0o600}, string(content))
}

// awaitNode waits for one of the node services, and on failure adds their log.
func (j job) awaitNode(ctx context.Context, check func(context.Context) error) error {
	return j.withLog(ctx, units.Node.Name, await(ctx, check))
}

func (j job) serveMirror(ctx context.Context) error {
	err := j.configureNode(func(c *nodeservices.Config) {
		c.Mirror = &nodeservices.Mirror{Listen: plan.Mirror(), Store: j.plan.DataRoot.Store(), Image: j.plan.Image.Digest}
	})
	if err != nil {
		return err
	}
	if err := j.liftStartLimit(ctx); err != nil {
		return err
	}
	if err := j.Host.Run(ctx, units.Node); err != nil {
		return err
	}
	return j.awaitNode(ctx, j.Probes.Mirror)
}

func (j job) serveAPIProxy(ctx context.Context, input plan.APIProxyInput) error {
	proxy := nodeservices.APIProxy{Listen: plan.APIProxy(), CACert: input.CACert}
	for _, ip := range input.Masters {
		backend := netip.AddrPortFrom(ip, plan.APIServerPort)
		proxy.Backends = append(proxy.Backends, backend)
		if ip == j.plan.Host.IP {
			proxy.Local = backend
		}
	}
	if err := j.configureNode(func(c *nodeservices.Config) { c.APIProxy, c.Floating = &proxy, j.keptFloating(c) }); err != nil {
		return err
	}
	if err := j.claimKubernetes(); err != nil {
		return err
	}
	if err := j.Host.Write(host.File{Path: caCertPath, Mode: 0o644}, input.CACert); err != nil {
		return err
	}
	return j.awaitNode(ctx, func(ctx context.Context) error { return j.Host.Network.Connect(ctx, plan.APIProxy()) })
}

// holdDNSAddress is never undone but by an uninstall, since pods may use the address after the spec has dropped it.
func (j job) holdDNSAddress(_ context.Context, address netip.Addr) error {
	return j.configureNode(func(c *nodeservices.Config) { c.DNSAddress = address })
}
