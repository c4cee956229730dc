package workloads

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sealer-seed/sealer/plan/lists"
)

const (
	// MostPods is how many of the failing pods are described.
	MostPods = 20
	// maxLogBytes bounds one container's log.
	maxLogBytes = 1 << 20
)

// Pod is one that is neither Ready nor finished with success.
type Pod struct{ pod corev1.Pod }

// FailingPods gives MostPods of them, kube-system's first and then one of each owner, and counts all. node may be empty.
func FailingPods(ctx context.Context, get API, node string) (pods []Pod, count int, _ error) {
	selector := "status.phase!=Succeeded"
	if node != "" {
		selector += ",spec.nodeName=" + node
	}
	var system, others, replicas []Pod
	owners := map[string]bool{}
	err := each(ctx, get, "pods", url.Values{"fieldSelector": {selector}}, func(pod corev1.Pod) {
		if slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
		}) {
			return
		}
		count++
		group, owner := &others, pod.Namespace+"/"+pod.Name
		if controller := metav1.GetControllerOf(&pod); controller != nil {
			owner = string(controller.UID)
		}
		if pod.Namespace == metav1.NamespaceSystem && (!owners[owner] || len(system) < MostPods/2) {
			group = &system
		} else if owners[owner] {
			group = &replicas
		}
		owners[owner] = true
		if len(*group) < MostPods {
			*group = append(*group, Pod{pod})
		}
	})
	pods = slices.Concat(system, others, replicas)
	return pods[:min(len(pods), MostPods)], count, err
}

// Name is namespace/name.
func (p Pod) Name() string { return p.pod.Namespace + "/" + p.pod.Name }

// Describe says why the pod fails, and adds the last lines of each of its containers that does. It shows nothing of the pod's spec.
func (p Pod) Describe(ctx context.Context, get API, lines int) string {
	var text strings.Builder
	status := p.pod.Status
	fmt.Fprintf(&text, "== pod %s on %s: %s\n", p.Name(), cmp.Or(p.pod.Spec.NodeName, "no Node"),
		because(string(status.Phase), status.Reason, status.Message))
	for _, c := range status.Conditions {
		if c.Status != corev1.ConditionTrue {
			fmt.Fprintln(&text, because("not "+string(c.Type), c.Reason, c.Message))
		}
	}
	for _, c := range slices.Concat(status.InitContainerStatuses, status.ContainerStatuses) {
		if c.Ready {
			continue
		}
		fmt.Fprintf(&text, "-- container %s, restarted %d time(s): %s\n", c.Name, c.RestartCount, stateOf(c.State))
		ranBefore := c.LastTerminationState.Terminated != nil
		if ranBefore {
			fmt.Fprintf(&text, "its last run %s\n", stateOf(c.LastTerminationState))
		}
		// For a container that is not running, the plain log is that of its last run.
		if ranBefore && c.State.Running != nil {
			text.WriteString(p.log(ctx, get, c.Name, lines, true) + "-- its present run\n")
		}
		if ranBefore || c.State.Waiting == nil {
			text.WriteString(p.log(ctx, get, c.Name, lines, false))
		}
	}
	return text.String()
}

func (p Pod) log(ctx context.Context, get API, container string, lines int, previous bool) string {
	query := url.Values{"container": {container}, "tailLines": {fmt.Sprint(lines)}, "previous": {fmt.Sprint(previous)}}
	query.Set("limitBytes", fmt.Sprint(maxLogBytes))
	log, err := get(ctx, "/api/v1/namespaces/"+p.pod.Namespace+"/pods/"+p.pod.Name+"/log?"+query.Encode())
	if err != nil {
		return "its log cannot be read: " + indented(err.Error()) + "\n"
	}
	return strings.TrimSuffix(string(log), "\n") + "\n"
}

func stateOf(s corev1.ContainerState) string {
	switch {
	case s.Waiting != nil:
		return because("waiting", s.Waiting.Reason, s.Waiting.Message)
	case s.Terminated != nil:
		return because(fmt.Sprint("exited with ", s.Terminated.ExitCode), s.Terminated.Reason, s.Terminated.Message)
	}
	return "running, and not ready"
}

func because(state, reason, message string) string {
	return strings.Join(lists.Without([]string{state, reason, indented(message)}, ""), ": ")
}
