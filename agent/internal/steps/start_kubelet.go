package steps

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

func init() {
	defineWith(plan.StartKubelet, job.startKubelet, long,
		"see `journalctl -u kubelet` on the host; check that it reaches the masters on TCP port 6443")
}

const (
	// kubeletHome is where kubeadm writes, wherever the kubelet's root is.
	kubeletHome        = "/var/lib/kubelet"
	kubeletCertificate = kubeletHome + "/pki/kubelet-client-current.pem"
	kubeletConfig      = plan.KubeadmDir + "/kubelet.yaml"
	// kubeletTaints is named in the unit.
	kubeletTaints = plan.KubeadmDir + "/taints.env"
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

func (j job) startKubelet(ctx context.Context, input plan.KubeletInput) error {
	unit := j.kubeletUnit()
	renew := j.Host.Journal.Read().KubeletRenewal != input.Renewal
	err := j.ensureCredential(ctx, credential{
		purpose:    api.CredentialRequest_PURPOSE_KUBELET,
		path:       kubeletCertificate,
		kubeconfig: plan.KubeletConfig,
		readBy:     unit.Name,
		renewAt:    kubeletRenewalMargin,
		renewNow:   renew,
	})
	if err == nil && input.Serving {
		err = j.ensureServingCertificate(ctx, renew)
	}
	if err == nil && renew {
		// Its own step issues it again.
		err = j.Host.Remove(podNetworkCertificate)
	}
	if err == nil {
		err = j.Host.Journal.Write(func(e *journal.Entries) { e.KubeletRenewal = input.Renewal })
	}
	if err != nil {
		return err
	}
	if err := j.Host.Files.MkdirAll(manifestsDir, 0o700); err != nil {
		return err
	}
	var files []host.File
	for _, name := range []string{"config.yaml", "instance-config.yaml", "kubeadm-flags.env"} {
		files = append(files, host.File{Path: kubeletHome + "/" + name, Mode: j.settingsMode(), ReadBy: unit.Name})
	}
	if err := j.Host.Generated(
		"kubelet",
		fmt.Sprint(input.Config, max(input.Restored, input.Tokens)),
		files,
		func() error { return j.configureKubelet(ctx, input) },
	); err != nil {
		return err
	}
	// After a recovery the kubelet may know pods that etcd no longer has.
	err = j.Host.Journal.Write(func(e *journal.Entries) {
		if e.KubeletEpoch != 0 && e.KubeletEpoch != j.plan.EtcdEpoch() {
			e.Restarts[unit.Name] = true
		}
		e.KubeletEpoch = j.plan.EtcdEpoch()
	})
	if err != nil {
		return err
	}
	if j.Host.Journal.Read().Restarts[unit.Name] {
		if err := j.endOldStaticPods(ctx); err != nil {
			return err
		}
		j.kubelet.forgetExits()
	}
	if err := j.Host.Run(ctx, unit); err != nil {
		return err
	}
	return j.awaitKubelet(ctx)
}

// configureKubelet has kubeadm write the kubelet's settings and start it. A kubelet that has its
// certificate needs nothing else of a join, and this way also serves for changing a running one.
func (j job) configureKubelet(ctx context.Context, input plan.KubeletInput) error {
	unit := j.kubeletUnit()
	if err := j.writeKubeadmInput(kubeletConfig, input.Config); err != nil {
		return err
	}
	if err := j.writeTaints(input.Taints); err != nil {
		return err
	}
	if err := j.awaitEarlierInitialMembers(ctx); err != nil {
		return err
	}
	if err := j.Host.Journal.Write(func(e *journal.Entries) { e.KubeletStarted = true }); err != nil {
		return err
	}
	if err := j.Host.Enable(ctx, unit); err != nil {
		return err
	}
	if err := j.endOldStaticPods(ctx); err != nil {
		return err
	}
	j.kubelet.forgetExits()
	if err := j.Host.Programs.Kubeadm(ctx, "init", "phase", "kubelet-start", "--config", kubeletConfig); err != nil {
		return err
	}
	return j.Host.Restarted(unit.Name)
}

// writeTaints uses a flag where kubeadm cannot patch the kubelet's configuration.
func (j job) writeTaints(taints []plan.Taint) error {
	flag := host.File{Path: kubeletTaints, Mode: 0o600}
	if !j.plan.Image.Before("1.25") {
		patch := host.File{Path: plan.PatchesDir + "/kubeletconfiguration1+merge.json", Mode: 0o600}
		return errors.Join(j.Host.Remove(flag.Path), j.Host.Write(patch, string(api.Encode(table{"registerWithTaints": taints}))))
	}
	var flags []string
	for _, t := range taints {
		flags = append(flags, fmt.Sprintf("--register-with-taints=%s=%s:%s", t.Key, t.Value, t.Effect))
	}
	return j.Host.Write(flag, fmt.Sprintf("KUBELET_TAINT_ARGS=%q\n", strings.Join(flags, " ")))
}
