package kube

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sealer-seed/sealer/plan/lists"
	"github.com/sealer-seed/sealer/plan/manifest"
)

// maxCause keeps a kubelet's message to a few lines of a terminal.
const maxCause = 400

// workload is what the kinds that are waited for have in common. Some have no selector.
type workload struct {
	Spec struct {
		Selector *metav1.LabelSelector `json:"selector"`
	} `json:"spec"`
	Status struct {
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

// livePods leaves out those that are being deleted. The API server's cache will do, as this is asked every second.
func (o *Objects) livePods(ctx context.Context, namespace string, selector *metav1.LabelSelector) ([]corev1.Pod, error) {
	if selector == nil {
		return nil, nil
	}
	list, err := o.api.CoreV1().
		Pods(namespace).
		List(ctx, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(selector), ResourceVersion: "0"})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil }), nil
}

// cause says why an object is not up, as a clause to append. It is empty if nothing is known to be wrong.
func (o *Objects) cause(ctx context.Context, object *manifest.Object) string {
	switch name := manifest.Name(object); {
	case IsCustom(name):
		return "" // kstatus has given its message
	case name.Kind == "Pod":
		return clause(podFault(new(as[corev1.Pod](object))))
	}
	workload := as[workload](object)
	var own string
	for _, c := range workload.Status.Conditions {
		// Such as a quota or Pod Security that refuses the pods, a Job that has given up, or an APIService with no endpoints.
		gaveUp := c.Status == metav1.ConditionTrue && (c.Type == "ReplicaFailure" || c.Type == "Failed")
		if gaveUp || (c.Status == metav1.ConditionFalse && workload.Spec.Selector == nil) {
			own = c.Message
		}
	}
	return clause(own, o.podsCause(ctx, object.GetNamespace(), workload.Spec.Selector))
}

func clause(causes ...string) string {
	causes = lists.Without(causes, "")
	if len(causes) == 0 {
		return ""
	}
	return ": " + printable(strings.Join(causes, "; "))
}

// printable is for messages that workers and controllers write, and that reach the operator's terminal.
func printable(message string) string {
	words := strings.FieldsFunc(message, func(r rune) bool { return !unicode.IsPrint(r) })
	return fmt.Sprintf("%.*s", maxCause, strings.Join(words, " "))
}

// podsCause prefers a pod that fails to one that is only slow, and a new pod to an old one.
func (o *Objects) podsCause(ctx context.Context, namespace string, selector *metav1.LabelSelector) (slow string) {
	pods, err := o.livePods(ctx, namespace, selector)
	if err != nil {
		return "its pods cannot be read: " + err.Error()
	}
	slices.SortFunc(pods, func(a, b corev1.Pod) int {
		return cmp.Or(b.CreationTimestamp.Compare(a.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	for _, pod := range pods {
		if fault := podFault(&pod); fault != "" {
			return "the pod " + pod.Name + " " + fault
		}
		for _, c := range pod.Status.ContainerStatuses {
			if c.State.Running != nil && !c.Ready {
				slow = cmp.Or(slow, "the pod "+pod.Name+" runs, but its container "+c.Name+" does not pass its probes yet")
			}
		}
	}
	return slow
}

func podFault(pod *corev1.Pod) string {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			return "cannot be scheduled: " + c.Message
		}
	}
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		waiting, ended := cmp.Or(c.State.Waiting, &corev1.ContainerStateWaiting{}), cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated)
		if c.Ready {
			continue
		}
		switch {
		case slices.Contains([]string{"ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull"}, waiting.Reason):
			return strings.TrimSuffix("cannot pull the image "+c.Image+", which `sealer-seed build --extra-image` can pack: "+waiting.Message, ": ")
		case ended != nil && (ended.ExitCode != 0 || c.RestartCount > 0):
			return fmt.Sprintf(
				"fails: its container %s last exited with code %d (%s); see `kubectl logs -n %s %s -c %[1]s`",
				c.Name,
				ended.ExitCode,
				ended.Reason,
				pod.Namespace,
				pod.Name,
			)
		case waiting.Message != "":
			return "cannot start its container " + c.Name + ": " + waiting.Reason + ": " + waiting.Message
		}
	}
	if pod.Status.Phase == corev1.PodFailed {
		return "has failed: " + pod.Status.Message
	}
	return ""
}
