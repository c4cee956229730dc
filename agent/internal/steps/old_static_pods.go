package steps

import (
	"context"
	"slices"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/sealer-seed/sealer/packaging/units"
	"github.com/sealer-seed/sealer/plan"
)

// endOldStaticPods finishes what a running kubelet has begun, before that restarts. The next one would start
// the new pods beside the old, and leave those on their ports until it has reached an API server.
func (j job) endOldStaticPods(ctx context.Context) error {
	input, isMaster := plan.InputOf[plan.ControlPlaneInput](j.plan, plan.WriteControlPlane)
	if !isMaster || !j.changing() {
		return nil
	}
	kubelet, err := j.Host.Systemd.Process(ctx, units.Kubelet.Name)
	if err != nil || !kubelet.Runs {
		return err
	}
	isOld := func(pod *cri.PodSandboxStatus) bool {
		return pod.GetMetadata().GetNamespace() == "kube-system" && slices.ContainsFunc(staticPods, func(name string) bool {
			return pod.GetMetadata().GetName() == name+"-"+j.plan.Host.NodeName && pod.GetAnnotations()[plan.DigestAnnotation] != input.Pods[name]
		})
	}
	found, err := j.Host.Runtime.Runs(ctx, isOld)
	if err != nil || !found {
		return err
	}
	if err := j.Host.Permit("stop the static pods that have old settings"); err != nil {
		return err
	}
	return j.Host.Runtime.StopPods(ctx, isOld)
}
