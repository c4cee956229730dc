package volumes

import (
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/agent/nodeservices/internal/apiclient"
	"github.com/sealer-seed/sealer/internal/record"
	"github.com/sealer-seed/sealer/plan"
)

// OnHost lists the volumes that this install has made on a host, whether or not the API knows them, or their disk is mounted.
func OnHost(m host.Machine) (found []plan.LocalVolume, _ error) {
	for _, path := range entryPaths(m) {
		e, recorded, err := record.Load[entry](m.Path(path))
		if err != nil {
			return nil, err
		}
		removedByHand := !m.Exists(string(e.Dir)) && m.MountPointOf(e.Dir.parent()) == e.MountPoint
		if recorded && !removedByHand {
			found = append(found, plan.LocalVolume{Claim: e.Claim, Path: e.Dir.data()})
		}
	}
	return found, nil
}

// InCluster lists the volumes that the API knows, on any host. A master that has never served any does not ask, as the API may hang.
func InCluster(ctx context.Context, root host.Root, kubeconfig string) (found []plan.LocalVolume, _ error) {
	if !root.Exists(plan.VolumesDir) {
		return nil, errors.New("this master has never served local volumes")
	}
	err := apiclient.Run(ctx, kubeconfig, func(ctx context.Context, client kubernetes.Interface) error {
		list, err := client.CoreV1().PersistentVolumes().List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		for _, volume := range list.Items {
			node, dir, ours := locate(&volume)
			if !ours {
				continue
			}
			claim := "no claim"
			if ref := volume.Spec.ClaimRef; ref != nil {
				claim = ref.Namespace + "/" + ref.Name
			}
			found = append(found, plan.LocalVolume{Claim: claim, NodeName: node, Path: dir.data()})
		}
		return nil
	})
	return found, err
}
