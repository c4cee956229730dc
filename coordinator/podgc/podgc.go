// Package podgc has the leader delete the pods that a host's shutdown has ended. Kubernetes keeps them until it has 12,500.
package podgc

import (
	"context"
	"time"

	"github.com/sealer-seed/sealer/coordinator"
	"github.com/sealer-seed/sealer/coordinator/internal/kube"
)

const interval = time.Minute

// Controller does nothing in a cluster that is paused, or whose kubelets have not been told to stop pods at a shutdown.
func Controller() coordinator.Controller {
	return coordinator.Controller{Name: "pod-gc", Interval: interval, Begin: func(leader coordinator.Leader) coordinator.Reconcile {
		return func(ctx context.Context) error {
			if state := leader.State(); state.Paused || !state.StopsPodsAtShutdown() || leader.Observed().Nodes == nil {
				return nil
			}
			client, err := kube.Connect()
			if err != nil {
				return err
			}
			ctx, cancel := context.WithTimeout(ctx, interval)
			defer cancel()
			return client.DeleteShutDownPods(ctx)
		}
	}}
}
