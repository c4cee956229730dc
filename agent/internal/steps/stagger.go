package steps

import (
	"context"
	"strings"

	"go.etcd.io/etcd/client/pkg/v3/transport"

	"github.com/sealer-seed/sealer/plan"
)

// awaitEarlierInitialMembers staggers the initial members' first start. An etcd member opens its peer port, checks its data
// against its peers', and only then answers there, so two that start at one moment wait seven seconds for each other.
// Going ahead is safe, so an initial member that does not come is waited for only briefly.
func (j job) awaitEarlierInitialMembers(ctx context.Context) error {
	input, bootstrap := plan.InputOf[plan.EtcdInput](j.plan, plan.BootstrapEtcd)
	if !bootstrap || j.Host.Journal.Read().KubeletStarted {
		return nil
	}
	dir := j.Host.Path(plan.PKIDir + "/etcd/")
	tlsConfig, err := transport.TLSInfo{CertFile: dir + "peer.crt", KeyFile: dir + "peer.key", TrustedCAFile: dir + "ca.crt"}.ClientConfig()
	if err != nil {
		return err
	}
	for _, url := range peersBefore(input.InitialCluster, j.plan.Host.EtcdPeerURL()) {
		_ = await(ctx, func(ctx context.Context) error {
			_, err := j.Host.Network.Get(ctx, tlsConfig, url+"/version")
			return err
		})
	}
	return ctx.Err()
}

// peersBefore lists the URLs that come before one's own in etcd's list of NAME=URL.
func peersBefore(initialCluster, own string) (urls []string) {
	for member := range strings.SplitSeq(initialCluster, ",") {
		_, url, _ := strings.Cut(member, "=")
		if url == own {
			break
		}
		urls = append(urls, url)
	}
	return urls
}
