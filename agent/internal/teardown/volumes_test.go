package teardown

import (
	"context"
	"maps"
	"sync"
	"testing"

	"google.golang.org/grpc"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// fakeRuntime runs containers, and notes the grace with which each is stopped.
type fakeRuntime struct {
	cri.RuntimeServiceClient
	containers []*cri.Container
	mounts     map[string][]*cri.Mount

	mu      sync.Mutex
	stopped map[string]int64
}

func (r *fakeRuntime) ListContainers(context.Context, *cri.ListContainersRequest, ...grpc.CallOption) (*cri.ListContainersResponse, error) {
	return &cri.ListContainersResponse{Containers: r.containers}, nil
}

func (r *fakeRuntime) ContainerStatus(
	_ context.Context,
	request *cri.ContainerStatusRequest,
	_ ...grpc.CallOption,
) (*cri.ContainerStatusResponse, error) {
	return &cri.ContainerStatusResponse{Status: &cri.ContainerStatus{Mounts: r.mounts[request.ContainerId]}}, nil
}

func (r *fakeRuntime) StopContainer(
	_ context.Context,
	request *cri.StopContainerRequest,
	_ ...grpc.CallOption,
) (*cri.StopContainerResponse, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stopped[request.ContainerId] = request.Timeout
	return &cri.StopContainerResponse{}, nil
}

func TestPodsWithLastingVolumesGetTheirGrace(t *testing.T) {
	const pod = "/var/lib/kubelet/pods/1234/"
	runtime := &fakeRuntime{mounts: map[string][]*cri.Mount{}, stopped: map[string]int64{}}
	run := func(id, namespace, grace string, mounts ...*cri.Mount) {
		runtime.containers = append(runtime.containers, &cri.Container{
			Id: id, Labels: map[string]string{"io.kubernetes.pod.namespace": namespace}, Annotations: map[string]string{graceAnnotation: grace},
		})
		runtime.mounts[id] = append(mounts, &cri.Mount{HostPath: pod + "etc-hosts"}, &cri.Mount{HostPath: pod + "containers/a/1"},
			&cri.Mount{HostPath: pod + "volumes/kubernetes.io~projected/token", Readonly: true})
	}
	run("database", "default", "60", &cri.Mount{HostPath: pod + "volumes/kubernetes.io~csi/pv/mount"})
	run("slow", "default", "3600", &cri.Mount{HostPath: "/data"})
	run("web", "default", "30", &cri.Mount{HostPath: pod + "volumes/kubernetes.io~empty-dir/cache"})
	run("driver", "storage", "30", &cri.Mount{HostPath: "/var/lib/kubelet", Propagation: cri.MountPropagation_PROPAGATION_BIDIRECTIONAL})
	run("kube-proxy", "kube-system", "30", &cri.Mount{HostPath: "/run/xtables.lock"})
	stopWriters(t.Context(), runtime)
	if want := map[string]int64{"database": 60, "slow": longestGrace}; !maps.Equal(runtime.stopped, want) {
		t.Errorf("stopped %v, want %v", runtime.stopped, want)
	}
}
