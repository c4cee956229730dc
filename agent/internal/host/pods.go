package host

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/sealer-seed/sealer/plan"
)

// DialCRI connects to containerd as the kubelet does.
func DialCRI() (*grpc.ClientConn, error) {
	return grpc.NewClient("unix://"+plan.CRISocket, grpc.WithTransportCredentials(insecure.NewCredentials()))
}

// StopPods stops the running pods that match, giving their containers time to end
// by themselves. The kubelet starts them again if it still has them.
func StopPods(ctx context.Context, matches func(*cri.PodSandboxStatus) bool) error {
	const graceSeconds = 15
	conn, err := DialCRI()
	if err != nil {
		return err
	}
	defer conn.Close()
	runtime := cri.NewRuntimeServiceClient(conn)
	pods, err := runtime.ListPodSandbox(ctx, &cri.ListPodSandboxRequest{Filter: &cri.PodSandboxFilter{State: &cri.PodSandboxStateValue{State: cri.PodSandboxState_SANDBOX_READY}}})
	if err != nil {
		return fmt.Errorf("list the pods: %w", err)
	}
	var stops errgroup.Group
	for _, pod := range pods.Items {
		// A pod whose status cannot be read has just gone.
		if status, err := runtime.PodSandboxStatus(ctx, &cri.PodSandboxStatusRequest{PodSandboxId: pod.Id}); err != nil || !matches(status.Status) {
			continue
		}
		stops.Go(func() error {
			containers, _ := runtime.ListContainers(ctx, &cri.ListContainersRequest{Filter: &cri.ContainerFilter{PodSandboxId: pod.Id}})
			for _, c := range containers.GetContainers() {
				// Stopping the sandbox kills whatever this leaves.
				_, _ = runtime.StopContainer(ctx, &cri.StopContainerRequest{ContainerId: c.Id, Timeout: graceSeconds})
			}
			if _, err := runtime.StopPodSandbox(ctx, &cri.StopPodSandboxRequest{PodSandboxId: pod.Id}); err != nil {
				return fmt.Errorf("stop the pod %s: %w", pod.Metadata.GetName(), err)
			}
			return nil
		})
	}
	return stops.Wait()
}
