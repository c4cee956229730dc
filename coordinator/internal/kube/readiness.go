package kube

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/manifest"
)

// Await gives ErrNotYet while an object has not come up. A DaemonSet may lack a pod for each Node that is down.
func (o *Objects) Await(ctx context.Context, names []plan.Object, nodesDown int) error {
	for _, name := range names {
		lacks := readiness[name.Group+"/"+name.Kind]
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
		reason := lacks(view{object, int64(nodesDown)})
		if reason == "" && name.Group == "apps" {
			if reason, err = o.justStarted(ctx, object); err != nil {
				return err
			}
		}
		if reason != "" {
			return fmt.Errorf("%w: the %s %s%s", ErrNotYet, o.Resolve(name), reason, o.cause(ctx, object))
		}
	}
	return nil
}

// mustStayUp is how long a container with no readiness probe must have run.
// Kubernetes calls it ready as it starts, even if it exits at once.
const mustStayUp = 5 * time.Second

// justStarted says so if a workload has such a container that has not run for that long.
func (o *Objects) justStarted(ctx context.Context, object *manifest.Object) (reason string, err error) {
	pods, err := o.livePods(ctx, object.GetNamespace(), asWorkload(object).Spec.Selector)
	for _, pod := range pods {
		for _, c := range pod.Status.ContainerStatuses {
			probed := slices.ContainsFunc(
				pod.Spec.Containers,
				func(spec corev1.Container) bool { return spec.Name == c.Name && spec.ReadinessProbe != nil },
			)
			// The time is by the clock of the pod's host. One that is far ahead must not prolong the wait.
			if running := c.State.Running; running != nil && !probed && time.Since(running.StartedAt.Time).Abs() < mustStayUp {
				return "has only just started its pods", nil
			}
		}
	}
	return "", err
}

type view struct {
	*manifest.Object
	nodesDown int64
}

func (v view) number(path ...string) int64 {
	n, _, _ := unstructured.NestedInt64(v.Object.Object, path...)
	return n
}

func (v view) pods(wanted int64, updated, available string, surplus bool) string {
	onDelete, _, _ := unstructured.NestedString(v.Object.Object, "spec", "updateStrategy", "type")
	ready := v.number("status", available)
	if onDelete != "OnDelete" {
		ready = min(ready, v.number("status", updated))
	}
	if v.number("status", "observedGeneration") < v.GetGeneration() || ready < wanted {
		return fmt.Sprintf("has %d of %d new pods ready", min(ready, wanted), wanted)
	}
	if surplus {
		return "still has old pods"
	}
	return ""
}

func condition(name string) func(view) string {
	return func(v view) string {
		conditions, _, _ := unstructured.NestedSlice(v.Object.Object, "status", "conditions")
		for _, c := range conditions {
			if c, _ := c.(map[string]any); c["type"] == name && c["status"] == "True" {
				return ""
			}
		}
		return "is not " + name
	}
}

// readiness says, by group and kind, what an object still lacks.
var readiness = map[string]func(view) string{
	"apps/Deployment": func(v view) string {
		return v.pods(
			v.number("spec", "replicas"),
			"updatedReplicas",
			"availableReplicas",
			v.number("status", "replicas") > v.number("status", "updatedReplicas"),
		)
	},
	"apps/StatefulSet": func(v view) string {
		return v.pods(
			v.number("spec", "replicas")-v.number("spec", "updateStrategy", "rollingUpdate", "partition"),
			"updatedReplicas",
			"readyReplicas",
			false,
		)
	},
	"apps/DaemonSet": func(v view) string {
		return v.pods(v.number("status", "desiredNumberScheduled")-v.nodesDown, "updatedNumberScheduled", "numberAvailable", false)
	},
	"batch/Job": condition("Complete"),
	"apiextensions.k8s.io/CustomResourceDefinition": condition("Established"),
	"apiregistration.k8s.io/APIService":             condition("Available"),
}
