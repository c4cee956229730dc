package balancer

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"

	"github.com/sealer-seed/sealer/agent/nodeservices/internal/apiclient"
	"github.com/sealer-seed/sealer/internal/sleep"
	"github.com/sealer-seed/sealer/plan"
)

const (
	// passGap gathers a burst of changes into one pass.
	passGap = 250 * time.Millisecond
	// passInterval is for what time alone brings: a retry, or the end of a grace.
	passInterval = 5 * time.Second
)

// Allocator runs on every master, and works on the one that holds the Lease. It is safe for concurrent use.
type Allocator struct {
	NodeName, Kubeconfig string
	// Ranges are those of this master's plan. They count only while the ConfigMap is missing.
	Ranges    plan.AddressRanges
	Announcer Announcer

	mu     sync.Mutex
	report AllocatorReport
}

// AllocatorReport has Ranges only while this master allocates.
type AllocatorReport struct {
	Ranges   plan.AddressRanges
	Services []plan.BalancedService
	Err      error
}

// Report says how the last pass went.
func (a *Allocator) Report() AllocatorReport {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.report
}

func (a *Allocator) setReport(report AllocatorReport) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.report = report
}

// Run allocates until ctx ends, or until it must be started again.
func (a *Allocator) Run(ctx context.Context) error {
	err := a.lead(ctx, a.allocate)
	a.setReport(AllocatorReport{Err: err})
	return err
}

func (a *Allocator) lead(ctx context.Context, work func(context.Context, kubernetes.Interface) error) error {
	return connect(ctx, a.Kubeconfig, func(ctx context.Context, client kubernetes.Interface) error {
		a.setReport(AllocatorReport{})
		return apiclient.Lead(ctx, client, plan.LoadBalancerObject, a.NodeName, func(ctx context.Context) error { return work(ctx, client) })
	})
}

func (a *Allocator) allocate(ctx context.Context, client kubernetes.Interface) error {
	w, core := apiclient.NewWatcher(ctx), client.CoreV1().RESTClient()
	services, nodes := watchServicesAndNodes(w, core, "")
	published := apiclient.Objects{Resource: "configmaps", Namespace: metav1.NamespaceSystem, Name: plan.LoadBalancerObject}
	settings := apiclient.Watch(w, core, published, apiclient.WithoutManagedFields[*corev1.ConfigMap])
	if err := awaitSync(ctx, w); err != nil {
		return err
	}
	events := record.NewBroadcaster()
	defer events.Shutdown()
	events.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: client.CoreV1().Events("")})
	e := explainer{
		record:   events.NewRecorder(scheme.Scheme, corev1.EventSource{Component: plan.LoadBalancerObject, Host: a.NodeName}).Event,
		stranger: func(ip netip.Addr) string { return a.Announcer.State(ip).Stranger },
	}
	for sleep.For(ctx, passGap) {
		ranges := a.rangesOf(settings())
		assignments := assign(services(), ranges)
		// The copies may lack what was just written, so they only ever say that there is work.
		if slices.ContainsFunc(assignments, func(a assignment) bool { return !a.isWritten() }) {
			var err error
			if assignments, err = writeAssignments(ctx, client, ranges); err != nil {
				a.setReport(AllocatorReport{Err: err})
				sleep.For(ctx, time.Second)
				continue
			}
		}
		a.setReport(AllocatorReport{Ranges: ranges, Services: e.explain(assignments, nodes(), time.Now())})
		sleep.Until(ctx, w.Changed(), passInterval)
	}
	return ctx.Err()
}

func (a *Allocator) rangesOf(settings []*corev1.ConfigMap) plan.AddressRanges {
	for _, published := range settings {
		var ranges plan.AddressRanges
		if json.Unmarshal([]byte(published.Data[plan.LoadBalancerKey]), &ranges) == nil && len(ranges) > 0 {
			return ranges
		}
	}
	return a.Ranges
}

// writeAssignments decides from the Services as etcd has them now. One that cannot be written gets that as its problem.
func writeAssignments(ctx context.Context, client kubernetes.Interface, ranges plan.AddressRanges) ([]assignment, error) {
	listing, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	list, err := client.CoreV1().Services("").List(listing, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("list the Services: %w", err)
	}
	var services []*corev1.Service
	for i := range list.Items {
		services = append(services, trimService(&list.Items[i]))
	}
	assignments := assign(services, ranges)
	for i, a := range assignments {
		if a.isWritten() {
			continue
		}
		err := a.write(ctx, client)
		if isOutdated(err) {
			return nil, err
		}
		// A webhook that refuses one Service must not keep the others waiting.
		if err != nil {
			assignments[i].addresses, assignments[i].problem = addressesOf(a.service), err.Error()
		}
	}
	return assignments, ctx.Err()
}

// write fails if the Service has changed since it was read.
func (a assignment) write(ctx context.Context, client kubernetes.Interface) error {
	var ingress []corev1.LoadBalancerIngress
	for _, ip := range a.addresses {
		ingress = append(ingress, corev1.LoadBalancerIngress{IP: ip.String()})
	}
	patch, err := json.Marshal(object{
		"metadata": object{"resourceVersion": a.service.ResourceVersion},
		"status":   object{"loadBalancer": object{"ingress": ingress}},
	})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	options := metav1.PatchOptions{FieldManager: fieldManager}
	_, err = client.CoreV1().Services(a.service.Namespace).Patch(ctx, a.service.Name, types.MergePatchType, patch, options, "status")
	if err != nil {
		return fmt.Errorf("write the status of the Service %s: %w", nameOf(a.service), err)
	}
	return nil
}

// Retire takes back every address, after the load balancer was turned off. It waits for the Lease, so no allocator gives them out again.
// stateFile is that of this master's last Speaker.
func Retire(ctx context.Context, kubeconfig, stateFile string) error {
	last := cmp.Or(loadKnowledge(stateFile), &knowledge{})
	a := &Allocator{NodeName: cmp.Or(last.NodeName, "retiring"), Kubeconfig: kubeconfig}
	return a.lead(ctx, func(ctx context.Context, client kubernetes.Interface) error {
		assignments, err := writeAssignments(ctx, client, nil)
		for _, left := range assignments {
			if len(left.addresses) > 0 {
				err = errors.Join(err, errors.New(left.problem))
			}
		}
		if err != nil {
			return err
		}
		nodes, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
		if err != nil {
			return fmt.Errorf("list the Nodes: %w", err)
		}
		for i := range nodes.Items {
			err = errors.Join(err, publishHeld(ctx, client, &nodes.Items[i], nil))
		}
		return err
	})
}

type object = map[string]any

// isOutdated reports whether a write failed because the object has changed or gone since it was read.
func isOutdated(err error) bool { return apierrors.IsConflict(err) || apierrors.IsNotFound(err) }
