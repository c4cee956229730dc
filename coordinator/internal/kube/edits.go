package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
	"github.com/sealer-seed/sealer/plan/manifest"
)

const (
	replicasField = ".spec.replicas"
	// dryRunTimeout keeps a webhook that hangs from holding up the other objects.
	dryRunTimeout = 5 * time.Second
)

// handTool matches the managers that are a person's tools. Any other may be a controller, since those have no names in common.
// Mozilla is a browser, node-fetch is Lens, and before-first-apply is the API's word for one that it does not know.
var handTool = regexp.MustCompile(`^(kubectl.*|oc|k9s|dashboard.*|headlamp.*|Mozilla|node-fetch|curl|before-first-apply)$`)

// Edits are the declared fields of an object that others have changed or removed.
type Edits struct {
	// Fields are ours to put back, and Mended is the declaration that does so: it lacks those of the Controllers.
	Fields []string
	Mended *manifest.Object
	// Controllers has the fields that each has taken.
	Controllers map[string][]string
	// Refusal is why the API would not take Mended.
	Refusal string
	// Stopped means that one of Fields is the replicas, and that there are none.
	Stopped bool
}

// Edits has the API try the declaration, so that its defaults, its forms of values and its webhooks count as no edit.
func (i *Inspector) Edits(ctx context.Context, declared, live *manifest.Object) (Edits, error) {
	edits, fields := Edits{Mended: manifest.AsStored(declared), Controllers: map[string][]string{}}, manifest.Fields(live)
	// Before Kubernetes 1.22, whoever scales a workload does not become the manager of its replicas.
	replicas, _, _ := unstructured.NestedFieldNoCopy(live.Object, "spec", "replicas")
	if slices.Contains(fields[replicasField].Managers, fieldManager) && replicas != nil {
		_ = unstructured.SetNestedField(edits.Mended.Object, replicas, "spec", "replicas") // it has declared them
	}
	stopped := replicas == int64(0)
	// A Scale leaves out a zero, so an autoscaler that scales to none causes no conflict.
	if stopped && len(fields[replicasField].Managers) == 0 {
		if err := i.leaveReplicasToAutoscaler(ctx, manifest.Name(live), edits); err != nil {
			return edits, err
		}
	}
	next, err := i.dryRun(ctx, edits.Mended, false)
	if conflicts := conflictsIn(err); len(conflicts) > 0 {
		for _, name := range conflicts {
			controller, err := i.controllerOf(ctx, manifest.Name(live), name, fields[name].Managers)
			if err != nil {
				return edits, err
			}
			if controller == "" || fields[name].Path == nil {
				edits.Fields = append(edits.Fields, name)
				continue
			}
			edits.Controllers[controller] = append(edits.Controllers[controller], name)
			manifest.Omit(edits.Mended, fields[name].Path)
		}
		next, err = i.dryRun(ctx, edits.Mended, true)
	}
	switch {
	case isRefusal(err):
		edits.Refusal = Reason(manifest.Name(live), err)
	case err != nil:
		return edits, errors.New(Reason(manifest.Name(live), err))
	default:
		edits.Fields = manifest.Regained(live, next, fieldManager)
	}
	edits.Stopped = stopped && slices.Contains(edits.Fields, replicasField)
	edits.Fields = lists.Map(edits.Fields, printable)
	return edits, nil
}

// leaveReplicasToAutoscaler does nothing unless they are declared, and the workload has one.
func (i *Inspector) leaveReplicasToAutoscaler(ctx context.Context, workload plan.Object, edits Edits) error {
	_, declared, _ := unstructured.NestedFieldNoCopy(edits.Mended.Object, "spec", "replicas")
	if !declared {
		return nil
	}
	autoscaler, err := i.controllerOf(ctx, workload, replicasField, nil)
	if autoscaler != "" {
		edits.Controllers[autoscaler] = []string{replicasField}
		unstructured.RemoveNestedField(edits.Mended.Object, "spec", "replicas")
	}
	return err
}

func (i *Inspector) dryRun(ctx context.Context, object *manifest.Object, force bool) (*manifest.Object, error) {
	ctx, cancel := context.WithTimeout(ctx, dryRunTimeout)
	defer cancel()
	resource, name, err := i.locate(manifest.Name(object), object.GroupVersionKind().Version)
	if err != nil {
		return nil, err
	}
	object.SetNamespace(name.Namespace)
	body, err := manifest.Encode(object)
	if err != nil {
		return nil, err
	}
	return resource.Patch(ctx, name.Name, types.ApplyPatchType, body,
		metav1.PatchOptions{FieldManager: fieldManager, Force: &force, DryRun: []string{metav1.DryRunAll}})
}

// controllerOf names the controller that a field is left to, or none.
func (i *Inspector) controllerOf(ctx context.Context, object plan.Object, field string, managers []string) (string, error) {
	for _, manager := range managers {
		// A Job may inject a caBundle with kubectl.
		if manager != fieldManager && (!handTool.MatchString(manager) || strings.HasSuffix(field, ".caBundle")) {
			return manager, nil
		}
	}
	if field != replicasField || object.Namespace == "" {
		return "", nil
	}
	// The replicas are an autoscaler's, even if someone else has set them last.
	list, err := i.api.AutoscalingV1().HorizontalPodAutoscalers(object.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return "", fmt.Errorf("list the autoscalers: %w", err)
	}
	autoscaler, found := lists.Find(list.Items, func(a autoscalingv1.HorizontalPodAutoscaler) bool {
		return a.Spec.ScaleTargetRef.Kind == object.Kind && a.Spec.ScaleTargetRef.Name == object.Name
	})
	if !found {
		return "", nil
	}
	return "HorizontalPodAutoscaler " + autoscaler.Name, nil
}

// statusOf is empty for an error that is not the API's.
func statusOf(err error) metav1.Status {
	if refusal, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return refusal.Status()
	}
	return metav1.Status{}
}

// causesOf names, in order, the fields that an error of the API's is about.
func causesOf(err error) (fields []string) {
	if details := statusOf(err).Details; details != nil {
		fields = lists.Map(details.Causes, func(c metav1.StatusCause) string { return c.Field })
	}
	slices.Sort(fields)
	return lists.Without(slices.Compact(fields), "")
}

func conflictsIn(err error) []string {
	if !apierrors.HasStatusCause(err, metav1.CauseTypeFieldManagerConflict) {
		return nil
	}
	return causesOf(err)
}

// isRefusal reports whether the API has judged an object, so that it would say the same again.
func isRefusal(err error) bool {
	return slices.Contains([]int32{http.StatusBadRequest, http.StatusForbidden, http.StatusUnprocessableEntity}, statusOf(err).Code)
}

// Reason words an error about an object. The API quotes invalid values, and a webhook may quote a Secret's.
func Reason(object plan.Object, err error) string {
	switch status := statusOf(err); {
	case apierrors.IsInvalid(err) && len(causesOf(err)) > 0:
		return "it finds " + printable(plan.NameSome(causesOf(err))) + " invalid or immutable"
	case object.Kind == "Secret" && status.Code != 0:
		return "it answers " + http.StatusText(int(status.Code))
	}
	return printable(err.Error())
}
