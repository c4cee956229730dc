package steps

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/client-go/tools/clientcmd"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
	"github.com/sealer-seed/sealer/transport/command"
	"github.com/sealer-seed/sealer/transport/etcd"
)

const (
	controlPlaneConfig = plan.KubeadmDir + "/control-plane.yaml"
	controlPlaneOutput = "control plane"
	manifestsDir       = plan.KubernetesDir + "/manifests"
	etcdManifest       = manifestsDir + "/etcd.yaml"
	// auditPolicy records who did what, and no object's content.
	auditPolicy = "apiVersion: audit.k8s.io/v1\nkind: Policy\nomitStages: [RequestReceived]\nrules: [{level: Metadata}]\n"
)

var staticPods = []string{plan.EtcdPod, plan.APIServerPod, plan.ControllerManagerPod, plan.SchedulerPod}

// leafCertificates maps each certificate that kubeadm makes to its authority.
var leafCertificates = map[string]string{
	"apiserver": "ca", "apiserver-kubelet-client": "ca", "front-proxy-client": "front-proxy-ca",
	"apiserver-etcd-client": "etcd/ca", "etcd/server": "etcd/ca", "etcd/peer": "etcd/ca", "etcd/healthcheck-client": "etcd/ca",
}

// kubeconfigs are named as kubeadm's phases name them. The kubelet's is ours.
var kubeconfigs = []string{"admin", "super-admin", "controller-manager", "scheduler"}

// strongestAdmin names the kubeconfig that needs no RBAC binding.
func (j job) strongestAdmin() string {
	if j.plan.Image.Before("1.29") {
		return "admin"
	}
	return "super-admin"
}

func (j job) writeControlPlane(ctx context.Context) error {
	input := j.step.Kubeadm
	if err := j.guardEtcdData(ctx); err != nil {
		return err
	}
	if err := j.writeKubeadmInput(controlPlaneConfig, input.Config); err != nil {
		return err
	}
	renew := j.Host.Journal.Read().Renewal != input.Renewal
	if err := j.keepCertificates(ctx, strings.Join(input.SANs, " "), renew); err != nil {
		return err
	}
	if err := j.keepKubeconfigs(ctx, renew); err != nil {
		return err
	}
	if err := j.Host.Journal.Write(func(e *journal.Entries) { e.Renewal = input.Renewal }); err != nil {
		return err
	}
	if input.AuditLog {
		if err := errors.Join(j.Host.ClaimIfVacant(plan.AuditLogDir), j.Host.Write(host.File{Path: plan.AuditPolicy, Mode: 0o600}, auditPolicy)); err != nil {
			return err
		}
	}
	if err := j.joinEtcd(ctx); err != nil {
		return err
	}
	var manifests []host.File
	for _, pod := range staticPods {
		manifests = append(manifests, host.File{Path: manifestOf(pod), Mode: 0o600})
	}
	return j.Host.Generated(controlPlaneOutput, fmt.Sprint(input.Config, input.Pods), manifests, func() error {
		if j.changing() && host.RunsWith(ctx, plan.EtcdPod+"-"+j.plan.Host.NodeName, input.Pods[plan.EtcdPod]) != nil {
			// The kubelet may kill etcd outright. One that does not answer must still get this change, which may be its fix.
			_ = etcd.HandOver(ctx, j.plan.Host)
		}
		if err := j.writePodPatches(); err != nil {
			return err
		}
		var patches []string
		if j.plan.Image.Before("1.22") {
			patches = []string{"--experimental-patches", plan.PatchesDir}
		}
		if err := initPhase(ctx, "etcd", "local", patches...); err != nil {
			return err
		}
		return initPhase(ctx, "control-plane", "all", patches...)
	})
}

func manifestOf(pod string) string { return filepath.Join(manifestsDir, pod+".yaml") }

func (j job) writePodPatches() error {
	input := j.step.Kubeadm
	for _, pod := range staticPods {
		container, env := table{"name": pod}, []table{}
		if pod == plan.EtcdPod {
			container["image"] = input.EtcdImage
		}
		for _, entry := range input.Env[pod] {
			name, value, _ := strings.Cut(entry, "=")
			env = append(env, table{"name": name, "value": value})
			container["env"] = env
		}
		patch := table{"metadata": table{"annotations": table{plan.DigestAnnotation: input.Pods[pod]}}, "spec": table{"containers": []table{container}}}
		if err := j.Host.Write(host.File{Path: filepath.Join(plan.PatchesDir, pod+"+strategic.json"), Mode: 0o600}, string(api.Encode(patch))); err != nil {
			return err
		}
	}
	return nil
}

func initPhase(ctx context.Context, phase, part string, flags ...string) error {
	return command.Kubeadm(ctx, append([]string{"init", "phase", phase, part, "--config", controlPlaneConfig}, flags...)...)
}

func (j job) writeKubeadmInput(path, config string) error {
	if err := os.MkdirAll(plan.PatchesDir, 0o700); err != nil {
		return err
	}
	return j.Host.Write(host.File{Path: path, Mode: 0o600}, config)
}

// keepCertificates removes those that will not do, as kubeadm makes only what is missing.
// etcd and the API server load new ones by themselves.
func (j job) keepCertificates(ctx context.Context, sans string, renew bool) error {
	var unusable []string
	for name, authority := range leafCertificates {
		base := filepath.Join(plan.PKIDir, name)
		cert, _ := os.ReadFile(base + ".crt")
		key, _ := os.ReadFile(base + ".key")
		renamed := name == "apiserver" && j.Host.Journal.Read().APINames != sans
		if renew || renamed || !usable(cert, key, filepath.Join(plan.PKIDir, authority+".crt"), renewalMargin) {
			unusable = append(unusable, base+".crt", base+".key")
		}
	}
	if len(unusable) == 0 {
		return nil
	}
	if err := j.Host.Permit("issue the control plane's certificates, as some are missing, wrong or near their end"); err != nil {
		return err
	}
	for _, path := range unusable {
		if err := os.RemoveAll(path); err != nil {
			return err
		}
	}
	if err := initPhase(ctx, "certs", "all"); err != nil {
		return err
	}
	return j.Host.Journal.Write(func(e *journal.Entries) { e.APINames = sans })
}

// keepKubeconfigs restarts the scheduler and the controller manager, which read theirs
// only once. Both have stand-bys on the other masters, and serve no request.
func (j job) keepKubeconfigs(ctx context.Context, renew bool) error {
	for _, name := range kubeconfigs {
		if name == "super-admin" && j.strongestAdmin() != name {
			continue
		}
		path, pod := filepath.Join(plan.KubernetesDir, name+".conf"), "kube-"+name
		if config, err := clientcmd.BuildConfigFromFlags("", path); renew || err != nil || !usable(config.CertData, config.KeyData, caCertPath, renewalMargin) {
			if err := j.Host.Permit("issue " + path + ", as it is missing, wrong or near its end"); err != nil {
				return err
			}
			if err := errors.Join(j.Host.NeedsRestart(pod), os.RemoveAll(path)); err != nil {
				return err
			}
			if err := initPhase(ctx, "kubeconfig", name); err != nil {
				return err
			}
		}
		if j.Host.Journal.Read().Restarts[pod] {
			if err := j.stopStaticPod(ctx, pod); err != nil {
				return err
			}
			if err := j.Host.Restarted(pod); err != nil {
				return err
			}
		}
	}
	return nil
}

func (j job) stopStaticPod(ctx context.Context, name string) error {
	return host.StopPods(ctx, func(pod *cri.PodSandboxStatus) bool {
		return pod.GetMetadata().GetNamespace() == "kube-system" && pod.GetMetadata().GetName() == name+"-"+j.plan.Host.NodeName
	})
}
