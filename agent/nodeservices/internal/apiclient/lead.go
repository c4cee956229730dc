package apiclient

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// Lead waits until this host holds the Lease of that name in kube-system, and runs work while it does. It returns once work has.
// The times are those of Kubernetes' own controllers.
func Lead(ctx context.Context, client kubernetes.Interface, lease, nodeName string, work func(context.Context) error) error {
	elected := make(chan context.Context, 1)
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: &resourcelock.LeaseLock{
			LeaseMeta:  metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: lease},
			Client:     client.CoordinationV1(),
			LockConfig: resourcelock.ResourceLockConfig{Identity: nodeName},
		},
		LeaseDuration: 15 * time.Second, RenewDeadline: 10 * time.Second, RetryPeriod: 2 * time.Second,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(leading context.Context) { elected <- leading },
			OnStoppedLeading: func() {},
		},
	})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go elector.Run(ctx)
	select {
	case <-ctx.Done():
		return ctx.Err()
	case leading := <-elected:
		err := work(leading)
		if leading.Err() != nil && ctx.Err() == nil {
			return fmt.Errorf("the Lease %s was lost", lease)
		}
		return err
	}
}
