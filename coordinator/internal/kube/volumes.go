package kube

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	pvhelpers "k8s.io/component-helpers/storage/volume"
)

// CheckHoldsNoVolume fails if a volume is tied to a Node, or a claim is about to get one there. Unlike Demand, it reads no cache.
func (c *Client) CheckHoldsNoVolume(ctx context.Context, name string) error {
	core := c.api.CoreV1()
	node, nodeErr := core.Nodes().Get(ctx, name, metav1.GetOptions{})
	// Claims come first, so one that is bound meanwhile shows among the volumes.
	claims, claimsErr := core.PersistentVolumeClaims("").List(ctx, metav1.ListOptions{})
	volumes, volumesErr := core.PersistentVolumes().List(ctx, metav1.ListOptions{})
	if err := errors.Join(nodeErr, claimsErr, volumesErr); err != nil {
		return fmt.Errorf("look for volumes on %s: %w", name, err)
	}
	// A dead host makes no volume, and such a claim waits until its Node is gone.
	alive := summarize(node).Ready
	for _, claim := range claims.Items {
		if alive && claim.Spec.VolumeName == "" && claim.Annotations[pvhelpers.AnnSelectedNode] == name {
			return fmt.Errorf("the claim %s/%s is about to get a volume on %s", claim.Namespace, claim.Name, name)
		}
	}
	for _, volume := range volumes.Items {
		if tiedTo(volume, node) {
			return fmt.Errorf("the PersistentVolume %s is on %s", volume.Name, name)
		}
	}
	return nil
}
