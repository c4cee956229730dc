package netpol

import (
	"context"
	"encoding/json"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/sealer-seed/sealer/internal/sleep"
	"github.com/sealer-seed/sealer/plan/lists"
)

// addressCondition carries a new pod's addresses to the other hosts. The kubelet reports them only after the containers have
// started, too late for the pod's first connection. It is no annotation, as whoever makes a pod could write that.
const addressCondition corev1.PodConditionType = "sealer.aliyun.com/PodIPs"

// announcement is a pod with the addresses that it has now.
type announcement struct {
	pod *Pod
	ips []netip.Addr
}

// announcements lists this host's pods of which other hosts need a newer word.
func announcements(cluster *Cluster, h Host) (due []announcement) {
	for _, pod := range cluster.Pods {
		if pod.Node != h.NodeName || pod.Reported {
			continue
		}
		var ips []netip.Addr
		for _, sandbox := range h.Sandboxes {
			if sandbox.runs(pod) {
				ips = append(ips, sandbox.IPs...)
			}
		}
		if !slices.Equal(ips, pod.IPs) && (len(pod.IPs) > 0 || cluster.isPeer(pod)) {
			due = append(due, announcement{pod, ips})
		}
	}
	return due
}

func (c *Cluster) isPeer(pod *Pod) bool {
	return slices.ContainsFunc(c.Policies, func(policy *networkingv1.NetworkPolicy) bool {
		var peers []networkingv1.NetworkPolicyPeer
		for _, in := range policy.Spec.Ingress {
			peers = append(peers, in.From...)
		}
		for _, out := range policy.Spec.Egress {
			peers = append(peers, out.To...)
		}
		return c.selects(policy.Namespace, peers, pod)
	})
}

// announce writes what the enforcer finds due, until ctx ends. A failure only delays, since the kubelet's word follows.
func (e *enforcer) announce(ctx context.Context, client kubernetes.Interface) {
	var sent []announcement
	for sleep.UntilWoken(ctx, e.unannounced) {
		due := *e.due.Load()
		for _, a := range due {
			// The watch has yet to show what was sent a moment ago.
			if slices.ContainsFunc(sent, func(s announcement) bool { return s.pod == a.pod && slices.Equal(s.ips, a.ips) }) {
				continue
			}
			_, err := client.CoreV1().
				Pods(a.pod.Namespace).
				Patch(ctx, a.pod.Name, types.StrategicMergePatchType, a.patch(), metav1.PatchOptions{}, "status")
			if err != nil && !apierrors.IsNotFound(err) && ctx.Err() == nil {
				e.Log.Warn("other hosts learn a pod's address only from the kubelet", "pod", a.pod.Namespace+"/"+a.pod.Name, "error", err)
			}
		}
		sent = due
	}
}

func (a announcement) patch() []byte {
	type object = map[string]any
	addresses := lists.Map(a.ips, netip.Addr.String)
	condition := object{"type": addressCondition, "status": corev1.ConditionTrue, "message": strings.Join(addresses, " ")}
	// The UID keeps it from a later pod of that name. Strings always encode.
	patch, _ := json.Marshal(object{"metadata": object{"uid": a.pod.UID}, "status": object{"conditions": []object{condition}}})
	return patch
}
