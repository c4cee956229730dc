package steps

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"time"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/packaging/units"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
	"github.com/sealer-seed/sealer/transport/command"
	"github.com/sealer-seed/sealer/transport/kube"
)

const (
	// kubeletHome is where kubeadm writes, wherever the kubelet's root is.
	kubeletHome   = "/var/lib/kubelet"
	kubeletConfig = plan.KubeadmDir + "/kubelet.yaml"
	// The kubelet renews its own certificate with five weeks or more left; ours is the fallback.
	kubeletRenewalMargin = 14 * 24 * time.Hour
)

// claimKubernetes records the places that kubeadm, the kubelet and pods will fill.
func (j job) claimKubernetes() error {
	for _, dir := range []string{plan.KubernetesDir, kubeletHome, j.plan.DataRoot.Kubelet()} {
		if err := j.Host.Claim(dir); err != nil {
			return err
		}
	}
	for _, dir := range []string{"/var/log/pods", "/var/log/containers", "/var/lib/cni", "/usr/libexec/kubernetes"} {
		if err := j.Host.ClaimIfVacant(dir); err != nil {
			return err
		}
	}
	// The control plane's pods mount this, and create it where it is missing.
	return j.Host.Share("/etc/ssl/certs")
}

func (j job) startKubelet(ctx context.Context) error {
	input, unit := j.step.Kubelet, units.Kubelet
	err := j.keepCredential(ctx, credential{
		purpose:    api.CredentialRequest_PURPOSE_KUBELET,
		path:       kubeletHome + "/pki/kubelet-client-current.pem",
		kubeconfig: plan.KubeletConfig,
		readBy:     unit.Name,
		renewAt:    kubeletRenewalMargin,
	})
	if err != nil {
		return err
	}
	if err := os.MkdirAll(manifestsDir, 0o700); err != nil {
		return err
	}
	var files []host.File
	for _, name := range []string{"config.yaml", "instance-config.yaml", "kubeadm-flags.env"} {
		files = append(files, host.File{Path: kubeletHome + "/" + name, Mode: 0o644, ReadBy: unit.Name})
	}
	if err := j.Host.Generated("kubelet", input.Config+input.Patch, files, func() error { return j.configureKubelet(ctx) }); err != nil {
		return err
	}
	return j.Host.Run(ctx, unit)
}

// configureKubelet has kubeadm write the kubelet's settings and start it. Our own
// preflight has run, and kubeadm's would refuse a second attempt.
func (j job) configureKubelet(ctx context.Context) error {
	input, unit := j.step.Kubelet, units.Kubelet
	if err := j.writeKubeadmInput(kubeletConfig, input.Config); err != nil {
		return err
	}
	taints, err := json.Marshal(map[string][]plan.Taint{"registerWithTaints": input.Taints})
	if err != nil {
		return err
	}
	for name, patch := range map[string]string{"0+merge.yaml": input.Patch, "1+merge.json": string(taints)} {
		if err := j.Host.Write(host.File{Path: plan.PatchesDir + "/kubeletconfiguration" + name, Mode: 0o600}, patch); err != nil {
			return err
		}
	}
	if err := j.Host.Journal.Write(func(e *journal.Entries) { e.KubeletStarted = true }); err != nil {
		return err
	}
	if err := j.Host.Enable(ctx, unit); err != nil {
		return err
	}
	// An interrupted join may have left a kubelet that keeps the Node Ready.
	if err := host.WithSystemd(ctx, func(s host.Systemd) error { return s.Stop(ctx, unit.Name) }); err != nil {
		return err
	}
	args := []string{"join", "--skip-phases=preflight"}
	if j.plan.Host.Role == plan.Master {
		args = []string{"init", "phase", "kubelet-start"}
	} else if err := await(ctx, j.nodeNotReady); err != nil {
		return err
	}
	if err := command.Kubeadm(ctx, append(args, "--config", kubeletConfig)...); err != nil {
		return err
	}
	return j.Host.Restarted(unit.Name)
}

// nodeNotReady fails while kubeadm would refuse the join. A re-imaged host's Node
// stays Ready for most of a minute after its old kubelet has gone.
func (j job) nodeNotReady(ctx context.Context) error {
	client, err := kube.ConnectAs(plan.KubeletConfig)
	if err != nil {
		return err
	}
	if name := j.plan.Host.NodeName; client.NodeReady(ctx, name) {
		return fmt.Errorf("the Node %s is still Ready, so another kubelet may run under that name", name)
	}
	return nil
}
