package flannel

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/sealer-seed/sealer/agent/nodeservices/internal/podnet"
	"github.com/sealer-seed/sealer/internal/sleep"
)

const (
	awaitInterval   = 300 * time.Millisecond
	recheckInterval = 10 * time.Second
	requestTimeout  = 5 * time.Second
	complainEvery   = 30 * time.Second
)

// ownNode is this host's Node, and the credential that it was read with.
type ownNode struct {
	config     podnet.Config
	kubeconfig []byte
	nodes      corev1.NodeInterface
	uid        types.UID
	// subnetV6 is valid with dual stack.
	subnetV6 netip.Prefix
}

// awaitNode waits until the Node exists and has a pod subnet. Flannel's own
// waits back off for up to a minute, or give up.
func awaitNode(ctx context.Context, c podnet.Config, log *slog.Logger) (*ownNode, error) {
	n := &ownNode{config: c}
	var complained time.Time
	for {
		err := n.find(ctx)
		if err == nil {
			return n, nil
		}
		if time.Since(complained) > complainEvery {
			log.Info("pod network waits for its Node", "node", c.NodeName, "reason", err)
			complained = time.Now()
		}
		if !sleep.For(ctx, awaitInterval) {
			return nil, ctx.Err()
		}
	}
}

func (n *ownNode) find(ctx context.Context) error {
	if err := n.connect(); err != nil {
		return fmt.Errorf("load %s: %w", n.config.Kubeconfig, err)
	}
	node, err := n.nodes.Get(ctx, n.config.NodeName, metav1.GetOptions{})
	if err != nil {
		return err
	}
	n.subnetV6 = subnetV6(node, n.config.PodCIDRv6)
	if node.Spec.PodCIDR == "" || n.subnetV6.IsValid() != n.config.DualStack() {
		return fmt.Errorf("the controller manager has not given Node %s a pod subnet", node.Name)
	}
	n.uid = node.UID
	return nil
}

// connect makes a client, unless there is one for the kubeconfig as it is now.
func (n *ownNode) connect() error {
	kubeconfig, err := os.ReadFile(n.config.Kubeconfig)
	if err != nil {
		return err
	}
	if n.nodes != nil && bytes.Equal(kubeconfig, n.kubeconfig) {
		return nil
	}
	rest, err := clientcmd.BuildConfigFromFlags("", n.config.Kubeconfig)
	if err != nil {
		return err
	}
	rest.Timeout = requestTimeout
	client, err := corev1.NewForConfig(rest)
	if err != nil {
		return err
	}
	n.kubeconfig, n.nodes = kubeconfig, client.Nodes()
	return nil
}

// awaitChange returns when flannel, which reads its credential and annotates its
// Node only once, has to start again. An API that is down is no such reason.
func (n *ownNode) awaitChange(ctx context.Context) error {
	for sleep.For(ctx, recheckInterval) {
		if err := n.changed(ctx); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (n *ownNode) changed(ctx context.Context) error {
	if now, err := os.ReadFile(n.config.Kubeconfig); err == nil && !bytes.Equal(now, n.kubeconfig) {
		return fmt.Errorf("%s changed", n.config.Kubeconfig)
	}
	// Version 0 is answered from the API server's cache.
	node, err := n.nodes.Get(ctx, n.config.NodeName, metav1.GetOptions{ResourceVersion: "0"})
	if apierrors.IsNotFound(err) || (err == nil && node.UID != n.uid) {
		return fmt.Errorf("the Node %s was deleted", n.config.NodeName)
	}
	return nil
}
