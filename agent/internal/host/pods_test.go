package host

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// scriptedRuntime has one pod. It stands in for containerd, whose races cannot be had on demand.
type scriptedRuntime struct {
	cri.RuntimeServiceClient
	containers []*cri.ContainerStatus
	// stopAnswers are given in turn, and the last one from then on.
	stopAnswers []error
}

func (*scriptedRuntime) ListPodSandbox(
	context.Context,
	*cri.ListPodSandboxRequest,
	...grpc.CallOption,
) (*cri.ListPodSandboxResponse, error) {
	return &cri.ListPodSandboxResponse{Items: []*cri.PodSandbox{{Id: "1", Metadata: &cri.PodSandboxMetadata{Name: "etcd"}}}}, nil
}

func (*scriptedRuntime) PodSandboxStatus(
	context.Context,
	*cri.PodSandboxStatusRequest,
	...grpc.CallOption,
) (*cri.PodSandboxStatusResponse, error) {
	return &cri.PodSandboxStatusResponse{}, nil
}

func (r *scriptedRuntime) ListContainers(
	context.Context,
	*cri.ListContainersRequest,
	...grpc.CallOption,
) (*cri.ListContainersResponse, error) {
	listed := &cri.ListContainersResponse{}
	for _, c := range r.containers {
		listed.Containers = append(listed.Containers, &cri.Container{Id: c.Id, CreatedAt: c.CreatedAt})
	}
	return listed, nil
}

func (r *scriptedRuntime) ContainerStatus(
	_ context.Context,
	request *cri.ContainerStatusRequest,
	_ ...grpc.CallOption,
) (*cri.ContainerStatusResponse, error) {
	for _, c := range r.containers {
		if c.Id == request.ContainerId {
			return &cri.ContainerStatusResponse{Status: c}, nil
		}
	}
	return nil, status.Error(codes.NotFound, "not found")
}

func (r *scriptedRuntime) StopPodSandbox(
	context.Context,
	*cri.StopPodSandboxRequest,
	...grpc.CallOption,
) (*cri.StopPodSandboxResponse, error) {
	answer := r.stopAnswers[0]
	if len(r.stopAnswers) > 1 {
		r.stopAnswers = r.stopAnswers[1:]
	}
	return nil, answer
}

func TestAPodThatTheKubeletStopsAtTheSameTimeCountsAsStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stop := func(answers ...error) error {
			return stopPods(t.Context(), &scriptedRuntime{stopAnswers: answers}, func(*cri.PodSandboxStatus) bool { return true })
		}
		closed, gone := status.Error(codes.Unknown, "ttrpc: closed"), status.Error(codes.NotFound, "not found")
		for _, answers := range [][]error{{gone}, {closed, nil}, {closed, gone}} {
			if err := stop(answers...); err != nil {
				t.Errorf("after %v: %v", answers, err)
			}
		}
		if err := stop(closed); err == nil || !strings.Contains(err.Error(), "stop the pod etcd") {
			t.Errorf("a pod that never stops gave %v", err)
		}
	})
}

func TestAPodIsDownSinceItsNewestContainerEnded(t *testing.T) {
	ended := &cri.ContainerStatus{Id: "ended", CreatedAt: 10, FinishedAt: 15, State: cri.ContainerState_CONTAINER_EXITED}
	older := &cri.ContainerStatus{Id: "older", CreatedAt: 1, FinishedAt: 5, State: cri.ContainerState_CONTAINER_EXITED}
	running := &cri.ContainerStatus{Id: "running", CreatedAt: 20, State: cri.ContainerState_CONTAINER_RUNNING}
	for _, c := range []struct {
		containers []*cri.ContainerStatus
		want       time.Time
	}{
		{nil, time.Time{}},
		{[]*cri.ContainerStatus{ended, older}, time.Unix(0, 15)},
		{[]*cri.ContainerStatus{ended, running}, time.Time{}},
	} {
		if got := downSince(t.Context(), &scriptedRuntime{containers: c.containers}, "etcd"); !got.Equal(c.want) {
			t.Errorf("%v: got %s, want %s", c.containers, got, c.want)
		}
	}
}
