// Package balancer serves the Services of the type LoadBalancer. One master's Allocator gives them addresses,
// and every host's Speaker offers to announce those. kube-proxy carries the traffic.
package balancer

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/sealer-seed/sealer/agent/nodeservices/internal/apiclient"
	"github.com/sealer-seed/sealer/internal/sleep"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
)

const (
	// requestAnnotation, on a Service, asks for an address of each family. spec.loadBalancerIP holds only one.
	requestAnnotation = "sealer.aliyun.com/load-balancer-ips"
	// heldAnnotation, on a Node, lists what it announces. It is only ever used to explain.
	heldAnnotation = "sealer.aliyun.com/announces"
	// fieldManager marks the addresses that were given here, so that another implementation's are never taken away.
	fieldManager = plan.LoadBalancerObject

	requestTimeout = 10 * time.Second
)

// wantsAddress is false for a Service that names another implementation.
func wantsAddress(s *corev1.Service) bool {
	return s.Spec.Type == corev1.ServiceTypeLoadBalancer && s.Spec.LoadBalancerClass == nil
}

func wasGivenAddress(s *corev1.Service) bool {
	return slices.ContainsFunc(s.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == fieldManager && entry.FieldsV1 != nil && strings.Contains(entry.FieldsV1.GetRawString(), `"f:ingress"`)
	})
}

func addressesOf(s *corev1.Service) (addresses []netip.Addr) {
	for _, ingress := range s.Status.LoadBalancer.Ingress {
		if ip, err := netip.ParseAddr(ingress.IP); err == nil {
			addresses = append(addresses, ip)
		}
	}
	return addresses
}

func nameOf(s *corev1.Service) string { return s.Namespace + "/" + s.Name }

func isLocal(s *corev1.Service) bool {
	return s.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal
}

func isReady(n *corev1.Node) bool {
	return slices.ContainsFunc(n.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

func trimService(s *corev1.Service) *corev1.Service {
	kept := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: s.Name}}
	kept.Spec.ExternalIPs = s.Spec.ExternalIPs
	if s.Spec.Type != corev1.ServiceTypeLoadBalancer && len(s.Status.LoadBalancer.Ingress) == 0 {
		return kept
	}
	kept.UID, kept.ResourceVersion, kept.CreationTimestamp = s.UID, s.ResourceVersion, s.CreationTimestamp
	kept.Annotations, kept.Spec, kept.Status = only(s.Annotations, requestAnnotation), s.Spec, s.Status
	kept.ManagedFields = lists.Filter(s.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == fieldManager })
	return kept
}

func trimNode(n *corev1.Node) *corev1.Node {
	kept := &corev1.Node{ObjectMeta: metav1.ObjectMeta{
		Name: n.Name, Labels: only(n.Labels, corev1.LabelNodeExcludeBalancers), Annotations: only(n.Annotations, heldAnnotation),
	}}
	kept.Status.Addresses = n.Status.Addresses
	if isReady(n) {
		kept.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	}
	return kept
}

func only(all map[string]string, key string) map[string]string {
	value, found := all[key]
	if !found {
		return nil
	}
	return map[string]string{key: value}
}

// connect is apiclient.Run, and takes it for no failure that an install has yet to write the kubeconfig.
func connect(ctx context.Context, kubeconfig string, work func(context.Context, kubernetes.Interface) error) error {
	sleep.While(ctx, func() bool {
		_, err := os.Stat(kubeconfig)
		return errors.Is(err, fs.ErrNotExist)
	})
	return apiclient.Run(ctx, kubeconfig, work)
}

// watchServicesAndNodes follows every Node, or the one that is named.
func watchServicesAndNodes(w *apiclient.Watcher, core cache.Getter, nodeName string) (func() []*corev1.Service, func() []*corev1.Node) {
	return apiclient.Watch(w, core, apiclient.Objects{Resource: "services"}, trimService),
		apiclient.Watch(w, core, apiclient.Objects{Resource: "nodes", Name: nodeName}, trimNode)
}

func awaitSync(ctx context.Context, w *apiclient.Watcher) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if err := w.AwaitSync(ctx); err != nil {
		return fmt.Errorf("watch the Services and Nodes: %w", err)
	}
	return nil
}

func joinAddresses(addresses []netip.Addr) string {
	return strings.Join(lists.Map(addresses, netip.Addr.String), ",")
}

func splitAddresses(text string) (addresses []netip.Addr, _ error) {
	for item := range strings.FieldsSeq(strings.ReplaceAll(text, ",", " ")) {
		ip, err := netip.ParseAddr(item)
		if err != nil {
			return nil, err
		}
		addresses = append(addresses, ip)
	}
	return addresses, nil
}
