package netpol

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"

	"github.com/sealer-seed/sealer/agent/nodeservices/internal/apiclient"
	"github.com/sealer-seed/sealer/internal/sleep"
	"github.com/sealer-seed/sealer/plan"
)

// follow keeps e.cluster as the API has it, until ctx ends.
func (e *enforcer) follow(ctx context.Context) {
	for first := true; first || sleep.For(ctx, retryInterval); first = false {
		err := apiclient.Run(ctx, e.Kubeconfig, func(ctx context.Context, client kubernetes.Interface) error {
			go e.announce(ctx, client)
			e.followWith(ctx, client)
			return nil
		})
		if ctx.Err() == nil {
			e.noteAPI(err)
		}
	}
}

type watches struct {
	node     *watched[*node]
	policies *watched[*networkingv1.NetworkPolicy]
	// These run only while there is a policy.
	pods       *watched[*Pod]
	namespaces *watched[*metav1.ObjectMeta]
	stopPods   func()
}

func (e *enforcer) followWith(ctx context.Context, client kubernetes.Interface) {
	changed := make(chan struct{}, 1)
	ownNode := fields.OneTermEqualSelector(metav1.ObjectNameField, e.NodeName).String()
	w := watches{
		node:     startWatch(ctx, client.CoreV1().Nodes(), ownNode, trimNode, changed),
		policies: startWatch(ctx, client.NetworkingV1().NetworkPolicies(metav1.NamespaceAll), "", trimPolicy, changed),
	}
	for sleep.UntilWoken(ctx, changed) {
		needed := len(w.policies.ListKeys()) > 0
		if needed && w.pods == nil {
			podsCtx, stop := context.WithCancel(ctx)
			w.pods = startWatch(podsCtx, client.CoreV1().Pods(metav1.NamespaceAll), "", trimPod, changed)
			w.namespaces, w.stopPods = startWatch(podsCtx, client.CoreV1().Namespaces(), "", trimNamespace, changed), stop
		} else if !needed && w.pods != nil {
			w.stopPods()
			w.pods, w.namespaces = nil, nil
		}
		before := e.cluster.Load()
		next, err := w.after(before)
		if !reflect.DeepEqual(before, next) {
			e.cluster.Store(next)
			sleep.Wake(e.wake)
			sleep.Wake(e.unsaved)
		}
		e.noteAPI(err)
	}
}

// after keeps from the last cluster what has yet to be listed. With no last one it waits for all, so that
// turning enforcement on shuts nothing that no policy shuts.
func (w watches) after(before *Cluster) (_ *Cluster, failure error) {
	complete := true
	listed := func(listed bool, err error) bool {
		complete = complete && listed
		if failure == nil || refused(err) {
			failure = err
		}
		return listed
	}
	next := *cmp.Or(before, &Cluster{})
	// The pods keep their addresses while the Node is made anew.
	if listed(w.node.state()) {
		if nodes := w.node.objects(); len(nodes) > 0 && len(nodes[0].subnets) > 0 {
			next.Subnets = nodes[0].subnets
		}
	}
	if listed(w.policies.state()) {
		next.Policies = w.policies.objects()
	}
	switch {
	case len(next.Policies) == 0:
		next.Pods, next.Namespaces = nil, nil
	case w.pods == nil:
		complete = false
	default:
		if listed(w.pods.state()) {
			next.Pods = slices.DeleteFunc(w.pods.objects(), func(p *Pod) bool { return p.Node == "" })
		}
		if listed(w.namespaces.state()) {
			next.Namespaces = map[string]labels.Set{}
			for _, namespace := range w.namespaces.objects() {
				next.Namespaces[namespace.Name] = namespace.Labels
			}
		}
	}
	if before == nil && !complete {
		return nil, failure
	}
	if len(next.Subnets) == 0 {
		return nil, errors.New("this host's Node has no pod subnet")
	}
	return &next, failure
}

func refused(err error) bool { return apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) }

// noteAPI takes an API that is away as no fault of this host, once the rules can do without it.
func (e *enforcer) noteAPI(err error) {
	if apierrors.IsForbidden(err) {
		err = fmt.Errorf("%w; it needs the ClusterRole and the ClusterRoleBinding %s", err, plan.NetworkPolicyRole)
	}
	if err != nil && !refused(err) && e.cluster.Load() != nil {
		e.health.note(apiAway, err)
		err = nil
	} else {
		e.health.note(apiAway, nil)
	}
	e.health.note(reachingAPI, err)
}
