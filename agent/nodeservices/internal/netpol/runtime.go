package netpol

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/sealer-seed/sealer/agent/internal/host"
)

// runtimeDeadline bounds how long a containerd that hangs holds up a round.
const runtimeDeadline = 3 * time.Second

// askRuntime identifies sandboxes by containerd's own record. One that does not run is the zero Sandbox.
// With an error it gives those that it has learnt so far.
func askRuntime(socket string, ids []string) (map[string]Sandbox, error) {
	conn, err := grpc.NewClient("unix://"+socket, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(context.Background(), runtimeDeadline)
	defer cancel()
	runtime, sandboxes := cri.NewRuntimeServiceClient(conn), map[string]Sandbox{}
	ready := &cri.PodSandboxFilter{State: &cri.PodSandboxStateValue{State: cri.PodSandboxState_SANDBOX_READY}}
	running, err := runtime.ListPodSandbox(ctx, &cri.ListPodSandboxRequest{Filter: ready})
	if err != nil {
		return nil, err
	}
	for _, id := range ids {
		if !slices.ContainsFunc(running.Items, func(s *cri.PodSandbox) bool { return s.Id == id }) {
			sandboxes[id] = Sandbox{}
			continue
		}
		answer, err := runtime.PodSandboxStatus(ctx, &cri.PodSandboxStatusRequest{PodSandboxId: id, Verbose: true})
		if err != nil {
			return sandboxes, err
		}
		sandboxes[id] = sandboxFrom(answer)
	}
	return sandboxes, nil
}

func sandboxFrom(answer *cri.PodSandboxStatusResponse) Sandbox {
	pod := answer.GetStatus().GetMetadata()
	sandbox := Sandbox{Namespace: pod.GetNamespace(), Name: pod.GetName(), UID: pod.GetUid()}
	var info struct {
		CNIResult struct {
			Interfaces map[string]struct{ Mac, Sandbox string }
		}
	}
	_ = json.Unmarshal([]byte(answer.Info["info"]), &info) // the pod then has its rules, with no tie to its link
	for name, link := range info.CNIResult.Interfaces {
		if link.Sandbox == "" && link.Mac != "" && name != host.PodBridge {
			sandbox.Link = name
		}
	}
	return sandbox
}
