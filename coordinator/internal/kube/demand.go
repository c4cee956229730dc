package kube

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8slabels "k8s.io/apimachinery/pkg/labels"
	podresources "k8s.io/component-helpers/resource"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
	"github.com/sealer-seed/sealer/plan/planner"
)

// keepAnnotation, as "false", keeps a pod's Node. It is the one that Kubernetes' own autoscaler reads.
const keepAnnotation = "cluster-autoscaler.kubernetes.io/safe-to-evict"

// Demand reads the API server's cache. Without autoscaling it gives only HoldsData.
func (c *Client) Demand(ctx context.Context, spec plan.Spec) (planner.Demand, error) {
	cached, core := metav1.ListOptions{ResourceVersion: "0"}, c.api.CoreV1()
	nodes, nodesErr := core.Nodes().List(ctx, cached)
	volumes, volumesErr := core.PersistentVolumes().List(ctx, cached)
	pods, budgets := &corev1.PodList{}, &policyv1.PodDisruptionBudgetList{}
	var podsErr, budgetsErr error
	if spec.Cloud.Scale.IdleAfter > 0 {
		pods, podsErr = core.Pods("").List(ctx, cached)
		budgets, budgetsErr = c.api.PolicyV1().PodDisruptionBudgets("").List(ctx, cached)
	}
	if err := errors.Join(nodesErr, volumesErr, podsErr, ignoreNotFound(budgetsErr)); err != nil {
		return planner.Demand{}, fmt.Errorf("see what the pods need: %w", err)
	}
	return demandOf(spec, nodes.Items, pods.Items, volumes.Items, budgets.Items), nil
}

// bin is a Node with what is left of it.
type bin struct {
	node *corev1.Node
	free corev1.ResourceList
	// pods are those that a drain would move.
	pods []*corev1.Pod
}

func requestsOf(pod *corev1.Pod) corev1.ResourceList {
	requests := podresources.PodRequests(pod, podresources.PodResourcesOptions{})
	requests[corev1.ResourcePods] = resource.MustParse("1")
	return requests
}

func (b *bin) take(pod *corev1.Pod) {
	b.free = maps.Clone(b.free)
	for name, asked := range requestsOf(pod) {
		left := b.free[name].DeepCopy()
		left.Sub(asked)
		b.free[name] = left
	}
}

func (b *bin) fits(pod *corev1.Pod) bool {
	for name, asked := range requestsOf(pod) {
		if !asked.IsZero() && asked.Cmp(b.free[name]) > 0 {
			return false
		}
	}
	suits, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(b.node)
	_, repelled := scheduling.FindMatchingUntoleratedTaint(
		klog.Background(),
		b.node.Spec.Taints,
		pod.Spec.Tolerations,
		func(t *corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule },
		false,
	)
	return suits && !repelled
}

func place(bins []bin, pod *corev1.Pod) bool {
	i := slices.IndexFunc(bins, func(b bin) bool { return b.fits(pod) })
	if i >= 0 {
		bins[i].take(pod)
	}
	return i >= 0
}

func demandOf(
	spec plan.Spec,
	nodes []corev1.Node,
	pods []corev1.Pod,
	volumes []corev1.PersistentVolume,
	budgets []policyv1.PodDisruptionBudget,
) (d planner.Demand) {
	podsOn := map[string][]*corev1.Pod{}
	for i := range pods {
		if pod := &pods[i]; pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed {
			podsOn[pod.Spec.NodeName] = append(podsOn[pod.Spec.NodeName], pod)
		}
	}
	d.HoldsData = holdersOf(volumes, spec, nodes)
	var bins []bin
	fresh := guessedWorker(spec.Cloud.Workers)
	for _, node := range nodes {
		if !summarize(&node).Ready || node.Spec.Unschedulable {
			continue
		}
		b := bin{node: &node, free: node.Status.Allocatable}
		for _, pod := range podsOn[node.Name] {
			if staysBehind(*pod, plan.Drain{IgnoreDaemonSets: true}) {
				b.take(pod)
			} else {
				b.pods = append(b.pods, pod)
			}
		}
		// What a worker has left beside its DaemonSets is the best guess at the next one.
		if slot, _ := plan.ParseInstanceName(spec.Name, node.Name); slot.Role == plan.Worker && slot.Pool == "" {
			fresh.free = b.free
			fresh.node.Labels[corev1.LabelArchStable] = node.Labels[corev1.LabelArchStable]
		}
		for _, pod := range b.pods {
			b.take(pod)
		}
		bins = append(bins, b)
	}
	var added []bin
	for _, pod := range podsOn[""] {
		if wantsANode(pod) && fresh.fits(pod) && !place(added, pod) {
			added = append(added, fresh)
			place(added, pod)
		}
	}
	d.Missing = len(added)
	for i, b := range bins {
		if !slices.Contains(d.HoldsData, b.node.Name) && b.spare(slices.Delete(slices.Clone(bins), i, i+1), budgets) {
			d.Spare = append(d.Spare, b.node.Name)
		}
	}
	return d
}

// guessedWorker stands for a new worker while there is none. The system keeps about a tenth of the memory.
func guessedWorker(shape plan.Shape) bin {
	return bin{
		node: &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64"}},
		},
		free: corev1.ResourceList{
			corev1.ResourceCPU:              *resource.NewMilliQuantity(int64(max(shape.CPU, 2)*1000), resource.DecimalSI),
			corev1.ResourceMemory:           *resource.NewQuantity(int64(max(shape.MemoryGiB, 4)*0.9*(1<<30)), resource.BinarySI),
			corev1.ResourceEphemeralStorage: *resource.NewQuantity(int64(max(shape.SystemDiskGiB, 40))<<29, resource.BinarySI),
			corev1.ResourcePods:             resource.MustParse("110"),
		},
	}
}

// notAboutNodes matches what the scheduler says of a pod that no new Node would help.
var notAboutNodes = regexp.MustCompile(`(?i)persistentvolume|volume node affinity|resourceclaim`)

func wantsANode(pod *corev1.Pod) bool {
	affinity := pod.Spec.Affinity
	follows := affinity != nil && affinity.PodAffinity != nil && len(affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution) > 0
	return !follows && pod.DeletionTimestamp == nil && pod.Status.NominatedNodeName == "" &&
		slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable && !notAboutNodes.MatchString(c.Message)
		})
}

// holdersOf names the Nodes to which a volume is tied. For a host whose Node was deleted, it goes by the labels that the spec knows.
func holdersOf(volumes []corev1.PersistentVolume, spec plan.Spec, nodes []corev1.Node) (names []string) {
	registered := map[string]bool{}
	check := func(node *corev1.Node) {
		if slices.ContainsFunc(volumes, func(v corev1.PersistentVolume) bool { return tiedTo(v, node) }) {
			names = append(names, node.Name)
		}
	}
	for i := range nodes {
		registered[nodes[i].Name] = true
		check(&nodes[i])
	}
	for _, h := range spec.Hosts {
		if !registered[h.NodeName] {
			check(
				&corev1.Node{
					ObjectMeta: metav1.ObjectMeta{Name: h.NodeName, Labels: k8slabels.Merge(h.Labels, k8slabels.Set{corev1.LabelHostname: h.NodeName})},
				},
			)
		}
	}
	return names
}

// tiedTo is true of a volume on the Node's own disks. A hostPath that names no Node may be on any.
func tiedTo(v corev1.PersistentVolume, node *corev1.Node) bool {
	if v.Spec.NodeAffinity == nil || v.Spec.NodeAffinity.Required == nil {
		return v.Spec.HostPath != nil
	}
	here, _ := scheduling.MatchNodeSelectorTerms(node, v.Spec.NodeAffinity.Required)
	// One that a Node of the same zone could use is not this Node's.
	twin := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: maps.Clone(node.Labels)}}
	maps.DeleteFunc(twin.Labels, func(_, value string) bool { return value == node.Name })
	elsewhere, _ := scheduling.MatchNodeSelectorTerms(twin, v.Spec.NodeAffinity.Required)
	return here && (!elsewhere || v.Spec.Local != nil || v.Spec.HostPath != nil)
}

// spare is true of a Node that is less than half asked for, and whose pods would all leave with no loss, and fit on the others.
func (b *bin) spare(others []bin, budgets []policyv1.PodDisruptionBudget) bool {
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		if free, all := b.free[name], b.node.Status.Allocatable[name]; 2*free.MilliValue() <= all.MilliValue() {
			return false
		}
	}
	return lists.All(b.pods, func(pod *corev1.Pod) bool { return movable(pod, budgets) && place(others, pod) })
}

// movable is false too where only the scheduler could tell whether the pod has another place.
func movable(pod *corev1.Pod, budgets []policyv1.PodDisruptionBudget) bool {
	local := slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.HostPath != nil })
	guarded := slices.ContainsFunc(budgets, func(b policyv1.PodDisruptionBudget) bool {
		selector, err := metav1.LabelSelectorAsSelector(b.Spec.Selector)
		return err == nil && b.Namespace == pod.Namespace && b.Status.DisruptionsAllowed < 1 && selector.Matches(k8slabels.Set(pod.Labels))
	})
	affinity := pod.Spec.Affinity
	choosy := (affinity != nil && affinity.PodAntiAffinity != nil && len(affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution) > 0) ||
		slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool {
			return slices.ContainsFunc(c.Ports, func(p corev1.ContainerPort) bool { return p.HostPort != 0 })
		})
	return whyNotEvict(*pod, plan.Drain{}) == "" && !local && !guarded && !choosy && pod.Annotations[keepAnnotation] != "false"
}
