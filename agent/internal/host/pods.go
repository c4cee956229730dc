package host

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
)

// Runtime is containerd, as the kubelet sees it. A pod's name is that of one in kube-system.
type Runtime interface {
	// Images gives the ID of each image, by every name of it. It may lack one for a moment after ctr has added it.
	Images(ctx context.Context) (map[string]string, error)
	PullImage(ctx context.Context, reference string) error
	// StopPods stops the running pods that match, giving their containers time to end
	// by themselves. The kubelet starts them again if it still has them.
	StopPods(ctx context.Context, matches func(*cri.PodSandboxStatus) bool) error
	// Runs reports whether a running pod matches.
	Runs(ctx context.Context, matches func(*cri.PodSandboxStatus) bool) (bool, error)
	// DownSince says when a pod's containers ended. It is zero while one runs or
	// starts, if there never was one, or if containerd does not say.
	DownSince(ctx context.Context, pod string) time.Time
	// RunsWith fails unless a pod runs with the settings that have this digest, and no longer with others.
	RunsWith(ctx context.Context, pod, digest string) error
}

type containerd struct{}

// CRI is a connection to containerd, as the kubelet makes it.
type CRI struct {
	cri.RuntimeServiceClient
	cri.ImageServiceClient
	io.Closer
}

// DialCRI connects only with the first call, which is also the one to fail if containerd is down.
func DialCRI() CRI {
	conn, err := grpc.NewClient("unix://"+plan.CRISocket, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		panic(fmt.Sprintf("a constant address and options are always valid: %v", err))
	}
	return CRI{cri.NewRuntimeServiceClient(conn), cri.NewImageServiceClient(conn), conn}
}

func (containerd) Images(ctx context.Context) (map[string]string, error) {
	runtime := DialCRI()
	defer runtime.Close()
	listed, err := runtime.ListImages(ctx, &cri.ListImagesRequest{})
	ids := map[string]string{}
	for _, i := range listed.GetImages() {
		for _, name := range slices.Concat(i.RepoTags, i.RepoDigests) {
			ids[name] = i.Id
		}
	}
	return ids, err
}

// PullImage has containerd pull as it does for the kubelet. That takes half the CPU of ctr, through which every byte passes.
func (containerd) PullImage(ctx context.Context, reference string) error {
	runtime := DialCRI()
	defer runtime.Close()
	if _, err := runtime.PullImage(ctx, &cri.PullImageRequest{Image: &cri.ImageSpec{Image: reference}}); err != nil {
		return fmt.Errorf("pull %s: %s", reference, status.Convert(err).Message())
	}
	return nil
}

// RunningSandboxes gives their IDs, and the directories in which containerd looks for CNI plugins.
func RunningSandboxes(ctx context.Context) (ids, pluginDirs []string, _ error) {
	runtime := DialCRI()
	defer runtime.Close()
	state, err := runtime.Status(ctx, &cri.StatusRequest{Verbose: true})
	var cni struct{ PluginDirs []string }
	if err == nil {
		err = json.Unmarshal([]byte(state.Info["cniconfig"]), &cni)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("ask containerd for its CNI configuration: %w", err)
	}
	pods, err := runtime.ListPodSandbox(ctx, readySandboxes())
	if err != nil {
		return nil, nil, fmt.Errorf("list the pods: %w", err)
	}
	return lists.Map(pods.Items, (*cri.PodSandbox).GetId), cni.PluginDirs, nil
}

func readySandboxes() *cri.ListPodSandboxRequest {
	return &cri.ListPodSandboxRequest{
		Filter: &cri.PodSandboxFilter{State: &cri.PodSandboxStateValue{State: cri.PodSandboxState_SANDBOX_READY}},
	}
}

func (containerd) StopPods(ctx context.Context, matches func(*cri.PodSandboxStatus) bool) error {
	runtime := DialCRI()
	defer runtime.Close()
	return stopPods(ctx, runtime, matches)
}

func (containerd) Runs(ctx context.Context, matches func(*cri.PodSandboxStatus) bool) (bool, error) {
	runtime := DialCRI()
	defer runtime.Close()
	pods, err := matchingPods(ctx, runtime, matches)
	return len(pods) > 0, err
}

func matchingPods(
	ctx context.Context,
	runtime cri.RuntimeServiceClient,
	matches func(*cri.PodSandboxStatus) bool,
) ([]*cri.PodSandbox, error) {
	pods, err := runtime.ListPodSandbox(ctx, readySandboxes())
	if err != nil {
		return nil, fmt.Errorf("list the pods: %w", err)
	}
	return slices.DeleteFunc(pods.Items, func(pod *cri.PodSandbox) bool {
		// A pod whose status cannot be read has just gone.
		found, err := runtime.PodSandboxStatus(ctx, &cri.PodSandboxStatusRequest{PodSandboxId: pod.Id})
		return err != nil || !matches(found.Status)
	}), nil
}

func stopPods(ctx context.Context, runtime cri.RuntimeServiceClient, matches func(*cri.PodSandboxStatus) bool) error {
	pods, err := matchingPods(ctx, runtime, matches)
	if err != nil {
		return err
	}
	var stops errgroup.Group
	for _, pod := range pods {
		stops.Go(func() error { return stopPod(ctx, runtime, pod) })
	}
	return stops.Wait()
}

// stopPod repeats its request, as the CRI asks of its callers. The kubelet may be stopping or
// removing the same pod, and containerd then fails whichever of the two comes second.
func stopPod(ctx context.Context, runtime cri.RuntimeServiceClient, pod *cri.PodSandbox) error {
	const graceSeconds, tries, rest = 15, 20, 250 * time.Millisecond
	containers, _ := runtime.ListContainers(ctx, &cri.ListContainersRequest{Filter: &cri.ContainerFilter{PodSandboxId: pod.Id}})
	for _, c := range containers.GetContainers() {
		// Stopping the sandbox kills whatever this leaves.
		_, _ = runtime.StopContainer(ctx, &cri.StopContainerRequest{ContainerId: c.Id, Timeout: graceSeconds})
	}
	for try := 1; ; try++ {
		_, err := runtime.StopPodSandbox(ctx, &cri.StopPodSandboxRequest{PodSandboxId: pod.Id})
		if err == nil || status.Code(err) == codes.NotFound {
			return nil
		}
		if try == tries || ctx.Err() != nil {
			return fmt.Errorf("stop the pod %s: %w", pod.GetMetadata().GetName(), err)
		}
		time.Sleep(rest)
	}
}

func (containerd) DownSince(ctx context.Context, pod string) time.Time {
	runtime := DialCRI()
	defer runtime.Close()
	return downSince(ctx, runtime, pod)
}

func downSince(ctx context.Context, runtime cri.RuntimeServiceClient, pod string) time.Time {
	listed, _ := runtime.ListContainers(ctx, &cri.ListContainersRequest{Filter: &cri.ContainerFilter{LabelSelector: podLabels(pod)}})
	if len(listed.GetContainers()) == 0 {
		return time.Time{}
	}
	newest := slices.MaxFunc(listed.Containers, func(a, b *cri.Container) int { return cmp.Compare(a.CreatedAt, b.CreatedAt) })
	found, err := runtime.ContainerStatus(ctx, &cri.ContainerStatusRequest{ContainerId: newest.Id})
	if err != nil || found.GetStatus().GetState() != cri.ContainerState_CONTAINER_EXITED {
		return time.Time{}
	}
	return time.Unix(0, found.Status.FinishedAt)
}

// ErrCrashes marks a unit or a pod that ends soon after each start.
var ErrCrashes = errors.New("keeps crashing")

func (containerd) RunsWith(ctx context.Context, pod, digest string) error {
	runtime := DialCRI()
	defer runtime.Close()
	labels := podLabels(pod)
	sandboxes, sandboxErr := runtime.ListPodSandbox(ctx, &cri.ListPodSandboxRequest{Filter: &cri.PodSandboxFilter{LabelSelector: labels}})
	containers, containerErr := runtime.ListContainers(ctx, &cri.ListContainersRequest{Filter: &cri.ContainerFilter{LabelSelector: labels}})
	if err := cmp.Or(sandboxErr, containerErr); err != nil {
		return fmt.Errorf("list the pods: %w", err)
	}
	runs, crashes := false, false
	for _, c := range containers.Containers {
		current := slices.ContainsFunc(sandboxes.Items, func(s *cri.PodSandbox) bool {
			return s.Id == c.PodSandboxId && s.Annotations[plan.DigestAnnotation] == digest
		})
		running := c.State == cri.ContainerState_CONTAINER_RUNNING
		if running && !current {
			return fmt.Errorf("%s still runs with its old settings", pod)
		}
		runs = runs || running
		exitedAgain := c.State == cri.ContainerState_CONTAINER_EXITED && c.GetMetadata().GetAttempt() > 0
		crashes = crashes || (current && exitedAgain && endedAtOnce(ctx, runtime, c))
	}
	switch {
	case runs:
		return nil
	case crashes:
		return fmt.Errorf("%s %w", pod, ErrCrashes)
	}
	return fmt.Errorf("%s has not started", pod)
}

// endedAtOnce tells a component that refuses its settings from one that gave up on etcd or the API, which takes 10 s or more.
func endedAtOnce(ctx context.Context, runtime cri.RuntimeServiceClient, c *cri.Container) bool {
	found, err := runtime.ContainerStatus(ctx, &cri.ContainerStatusRequest{ContainerId: c.Id})
	ran := time.Duration(found.GetStatus().GetFinishedAt() - found.GetStatus().GetStartedAt())
	return err == nil && (found.GetStatus().GetStartedAt() == 0 || ran < 8*time.Second)
}

func podLabels(pod string) map[string]string {
	return map[string]string{"io.kubernetes.pod.namespace": "kube-system", "io.kubernetes.pod.name": pod}
}
