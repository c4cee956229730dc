package kube

import (
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/manifest"
)

const (
	// mustStayUp is how long a container with no readiness probe must have run.
	// Kubernetes calls it ready as it starts, even if it exits at once.
	mustStayUp = 5 * time.Second
	// mayStart is how long a new pod is waited for, though its workload could do without it.
	mayStart = 30 * time.Second
	// mayReport is how long a controller has to give a new custom resource its first status.
	mayReport = 5 * time.Second
)

// rule says what an object still lacks, given kstatus's verdict on it.
type rule func(object *manifest.Object, verdict *status.Result, nodesDown int32) string

// rules has, by group and kind, the objects that later addons wait for.
var rules = map[string]rule{
	"apps/Deployment":                   deploymentLacks,
	"apps/DaemonSet":                    daemonSetLacks,
	"apps/StatefulSet":                  statefulSetLacks,
	"batch/Job":                         needsCondition("Complete"), // kstatus is content with one that runs
	"apiregistration.k8s.io/APIService": needsCondition("Available"),
	"apiextensions.k8s.io/CustomResourceDefinition": kstatusLacks,
}

// HoldsUpOthers reports whether later addons wait for this object. They do not for one that may need them, as a custom resource may.
func HoldsUpOthers(name plan.Object) bool { return rules[name.Group+"/"+name.Kind] != nil }

// IsAwaited reports whether Await looks at this object at all.
func IsAwaited(name plan.Object) bool { return ruleFor(name) != nil }

// ruleFor gives nil for what is not waited for. That includes a claim, which may stay unbound until a pod uses it.
func ruleFor(name plan.Object) rule {
	switch kind := name.Group + "/" + name.Kind; {
	case IsCustom(name):
		return customLacks
	case kind == "/Pod":
		return podLacks
	case kind == "apps/ReplicaSet":
		return kstatusLacks
	default:
		return rules[kind]
	}
}

// Await gives ErrNotYet while an object has not come up. A DaemonSet may lack a pod for each Node that is down.
func (o *Objects) Await(ctx context.Context, names []plan.Object, nodesDown int) error {
	for _, name := range names {
		lacks := ruleFor(name)
		if lacks == nil {
			continue
		}
		object, err := o.Get(ctx, name)
		if err != nil {
			return err
		}
		// One that is gone, as a Job may be, is not waited for.
		if object == nil {
			continue
		}
		verdict, err := status.Compute(object)
		// A custom resource is free to have a status of another shape, which then tells nothing.
		if err != nil {
			verdict = &status.Result{Status: status.CurrentStatus}
		}
		reason := lacks(object, verdict, int32(nodesDown))
		if reason == "" && name.Group == "apps" {
			reason, err = o.justStarted(ctx, object, verdict)
			if err != nil {
				return err
			}
		}
		if reason != "" {
			return fmt.Errorf("%w: the %s %s%s", ErrNotYet, o.Resolve(name), reason, o.cause(ctx, object))
		}
	}
	return nil
}

// justStarted says so if it is too early to judge a workload's pods.
func (o *Objects) justStarted(ctx context.Context, object *manifest.Object, verdict *status.Result) (reason string, err error) {
	pods, err := o.livePods(ctx, object.GetNamespace(), as[workload](object).Spec.Selector)
	for _, pod := range pods {
		starting := verdict.Status != status.CurrentStatus && within(mayStart, pod.CreationTimestamp) && podFault(&pod) == ""
		if (starting && !podIsReady(&pod)) || hasNewUnprobedContainer(&pod) {
			return "has only just started its pods", nil
		}
	}
	return "", err
}

func podIsReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

func hasNewUnprobedContainer(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
		hasProbe := func(spec corev1.Container) bool { return spec.Name == c.Name && spec.ReadinessProbe != nil }
		return c.State.Running != nil && !slices.ContainsFunc(pod.Spec.Containers, hasProbe) && within(mustStayUp, c.State.Running.StartedAt)
	})
}

// within takes a time by another host's clock. One that is far ahead must not prolong a wait.
func within(limit time.Duration, then metav1.Time) bool { return time.Since(then.Time).Abs() < limit }

// as converts an object. What does not fit stays empty.
func as[T any](object *manifest.Object) (typed T) {
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &typed)
	return typed
}

func kstatusLacks(_ *manifest.Object, verdict *status.Result, _ int32) string {
	if verdict.Status == status.CurrentStatus {
		return ""
	}
	return "is not ready (" + printable(verdict.Message) + ")"
}

func needsCondition(name string) rule {
	return func(object *manifest.Object, _ *status.Result, _ int32) string {
		if meta.IsStatusConditionTrue(as[workload](object).Status.Conditions, name) {
			return ""
		}
		return "is not " + name
	}
}

func customLacks(object *manifest.Object, verdict *status.Result, _ int32) string {
	if object.Object["status"] == nil && within(mayReport, object.GetCreationTimestamp()) {
		return "has only just been made"
	}
	return kstatusLacks(object, verdict, 0)
}

// podLacks does not take a pod that has failed for finished, as kstatus does.
func podLacks(object *manifest.Object, verdict *status.Result, _ int32) string {
	switch pod := as[corev1.Pod](object); {
	case pod.Status.Phase == corev1.PodFailed:
		return "is not ready"
	case hasNewUnprobedContainer(&pod):
		return "has only just started"
	}
	return kstatusLacks(object, verdict, 0)
}

// statefulSetLacks wants pods of one that is updated by hand, which kstatus always calls current.
func statefulSetLacks(object *manifest.Object, verdict *status.Result, _ int32) string {
	s := as[appsv1.StatefulSet](object)
	if s.Spec.Replicas != nil && s.Status.ReadyReplicas < *s.Spec.Replicas {
		return fmt.Sprintf("has %d of %d pods ready", s.Status.ReadyReplicas, *s.Spec.Replicas)
	}
	return kstatusLacks(object, verdict, 0)
}

// deploymentLacks allows what `helm --wait` does: a pause, and maxUnavailable pods too few.
func deploymentLacks(object *manifest.Object, verdict *status.Result, _ int32) string {
	d := as[appsv1.Deployment](object)
	if verdict.Status == status.CurrentStatus || d.Spec.Paused {
		return ""
	}
	if d.Spec.Replicas == nil || d.Status.ObservedGeneration < d.Generation {
		return kstatusLacks(object, verdict, 0)
	}
	var spare int32
	if update := d.Spec.Strategy.RollingUpdate; update != nil {
		spare = scaled(update.MaxUnavailable, *d.Spec.Replicas, false)
		// The controller does the same, or it could replace no pod.
		if spare == 0 && update.MaxSurge != nil && scaled(update.MaxSurge, *d.Spec.Replicas, true) == 0 {
			spare = 1
		}
	}
	old := d.Status.Replicas - d.Status.UpdatedReplicas
	// With every pod available, nothing keeps the controller from going on.
	if old > 0 && d.Status.AvailableReplicas == d.Status.Replicas && d.Status.UpdatedReplicas > 0 {
		return "still has old pods"
	}
	return podsLack(d.Status.AvailableReplicas-old, *d.Spec.Replicas, spare)
}

// daemonSetLacks allows maxUnavailable pods too few, as `helm --wait` does, or one for each Node that is down.
func daemonSetLacks(object *manifest.Object, verdict *status.Result, nodesDown int32) string {
	d := as[appsv1.DaemonSet](object)
	if verdict.Status == status.CurrentStatus || d.Status.ObservedGeneration < d.Generation {
		return kstatusLacks(object, verdict, 0)
	}
	desired, updated := d.Status.DesiredNumberScheduled, d.Status.UpdatedNumberScheduled
	wanted, spare := desired-nodesDown, int32(0)
	if d.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType {
		updated = desired
	}
	if update := d.Spec.UpdateStrategy.RollingUpdate; update != nil && updated >= wanted {
		spare = max(scaled(update.MaxUnavailable, desired, true)-nodesDown, 0)
	}
	return podsLack(min(d.Status.NumberAvailable, updated), wanted, spare)
}

// podsLack never spares the last pod, as Helm would: a workload with none is not serving.
func podsLack(ready, wanted, spare int32) string {
	if wanted <= 0 || ready >= max(wanted-spare, 1) {
		return ""
	}
	return fmt.Sprintf("has %d of %d new pods ready", max(ready, 0), wanted)
}

// scaled gives zero for a value that is not set. The API refuses one that is malformed.
func scaled(value *intstr.IntOrString, total int32, roundUp bool) int32 {
	n, _ := intstr.GetScaledValueFromIntOrPercent(value, int(total), roundUp)
	return int32(n)
}
