package kube

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	admission "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apply "k8s.io/client-go/applyconfigurations/admissionregistration/v1"

	"github.com/sealer-seed/sealer/plan/lists"
)

const removedNodesPolicy = "sealer-removed-nodes"

// RefuseNodes has the API refuse all that the kubelets of these Nodes write, in place of any earlier list.
// With no Node they are given no pod, and so may read no Secret. Nor can they renew their certificates.
func (c *Client) RefuseNodes(ctx context.Context, names []string) error {
	users := lists.Map(names, func(name string) string { return strconv.Quote("system:node:" + name) })
	// These are all that a kubelet may create without a Node, but for events and reviews.
	resources := apply.NamedRuleWithOperations().WithOperations(admission.Create, admission.Update).WithAPIGroups("*").WithAPIVersions("*").
		WithResources("nodes", "nodes/status", "certificatesigningrequests", "pods", "csinodes")
	policy := apply.ValidatingAdmissionPolicy(removedNodesPolicy).WithSpec(apply.ValidatingAdmissionPolicySpec().
		WithMatchConstraints(apply.MatchResources().WithResourceRules(resources)).
		WithValidations(apply.Validation().
			WithExpression("!(request.userInfo.username in [" + strings.Join(users, ", ") + "])").
			WithReason(metav1.StatusReasonForbidden).
			WithMessage("this host was removed from the cluster; run `sealer-agent uninstall` on it")))
	binding := apply.ValidatingAdmissionPolicyBinding(removedNodesPolicy).WithSpec(apply.ValidatingAdmissionPolicyBindingSpec().
		WithPolicyName(removedNodesPolicy).WithValidationActions(admission.Deny))

	api, options := c.api.AdmissionregistrationV1(), metav1.ApplyOptions{FieldManager: fieldManager, Force: true}
	_, err := api.ValidatingAdmissionPolicies().Apply(ctx, policy, options)
	if err == nil {
		_, err = api.ValidatingAdmissionPolicyBindings().Apply(ctx, binding, options)
	}
	if err != nil {
		return fmt.Errorf("apply the admission policy %s: %w", removedNodesPolicy, err)
	}
	return nil
}
