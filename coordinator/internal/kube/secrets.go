package kube

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// RewriteSecrets has the API store every Secret again, in the form in which it now writes them.
func (c *Client) RewriteSecrets(ctx context.Context) error {
	for page := (metav1.ListOptions{Limit: 200}); ; {
		list, err := c.api.CoreV1().Secrets("").List(ctx, page)
		if err != nil {
			return fmt.Errorf("list the Secrets: %w", err)
		}
		for _, secret := range list.Items {
			_, err := c.api.CoreV1().Secrets(secret.Namespace).Update(ctx, &secret, metav1.UpdateOptions{})
			// One that has changed meanwhile was rewritten by that.
			if ignoreNotFound(err) != nil && !apierrors.IsConflict(err) {
				return fmt.Errorf("rewrite the Secret %s/%s: %w", secret.Namespace, secret.Name, err)
			}
		}
		page.Continue = list.Continue
		if page.Continue == "" {
			return nil
		}
	}
}
