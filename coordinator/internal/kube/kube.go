// Package kube is the agents' client of the Kubernetes API.
package kube

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	rbacapply "k8s.io/client-go/applyconfigurations/rbac/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/sealer-seed/sealer/plan"
)

const fieldManager = "sealer"

// ErrNotYet means that the API has been asked, and that what follows from it takes time.
var ErrNotYet = errors.New("not done yet")

// Client reaches the API through this host's API proxy.
type Client struct {
	api    kubernetes.Interface
	config *rest.Config
}

// Connect uses the admin kubeconfig that kubeadm made on this master.
func Connect() (*Client, error) {
	config, err := clientcmd.BuildConfigFromFlags("", plan.AdminConfig)
	if err != nil {
		return nil, fmt.Errorf("load %s: %w", plan.AdminConfig, err)
	}
	config.QPS, config.Burst = 50, 100
	config.ContentType = "application/vnd.kubernetes.protobuf"
	return New(config)
}

// New reaches the API that config names.
func New(config *rest.Config) (*Client, error) {
	api, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return &Client{api, config}, nil
}

// GrantAccess applies the pod network's ClusterRole, and plan.RoleBindings.
func (c *Client) GrantAccess(ctx context.Context) error {
	options := metav1.ApplyOptions{FieldManager: fieldManager, Force: true}
	role := rbacapply.ClusterRole(plan.PodNetworkGroup).WithRules(
		rbacapply.PolicyRule().WithAPIGroups("").WithResources("nodes").WithVerbs("get", "list", "watch"))
	if _, err := c.api.RbacV1().ClusterRoles().Apply(ctx, role, options); err != nil {
		return fmt.Errorf("create the role %s: %w", plan.PodNetworkGroup, err)
	}
	for _, b := range plan.RoleBindings {
		binding := rbacapply.ClusterRoleBinding(b.Name).
			WithRoleRef(rbacapply.RoleRef().WithAPIGroup("rbac.authorization.k8s.io").WithKind("ClusterRole").WithName(b.Role)).
			WithSubjects(rbacapply.Subject().WithAPIGroup("rbac.authorization.k8s.io").WithKind(b.SubjectKind).WithName(b.Subject))
		if _, err := c.api.RbacV1().ClusterRoleBindings().Apply(ctx, binding, options); err != nil {
			return fmt.Errorf("create the binding %s: %w", b.Name, err)
		}
	}
	return nil
}
