package steps

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
	"github.com/sealer-seed/sealer/transport/api"
)

func init() {
	defineWith(plan.WriteControlPlane, job.writeControlPlane, long,
		"check that masters reach each other on TCP port 2380; see `journalctl -u sealer-agent` on the host")
}

const (
	controlPlaneConfig = plan.KubeadmDir + "/control-plane.yaml"
	controlPlaneOutput = "control plane"
	manifestsDir       = plan.KubernetesDir + "/manifests"
	etcdManifest       = manifestsDir + "/etcd.yaml"
	// auditPolicy records who did what, and no object's content.
	auditPolicy = "apiVersion: audit.k8s.io/v1\nkind: Policy\nomitStages: [RequestReceived]\nrules: [{level: Metadata}]\n"
)

var staticPods = []string{plan.EtcdPod, plan.APIServerPod, plan.ControllerManagerPod, plan.SchedulerPod}

// strongestAdmin names the kubeconfig that needs no RBAC binding.
func (j job) strongestAdmin() string {
	if j.plan.Image.Before("1.29") {
		return "admin"
	}
	return "super-admin"
}

func (j job) writeControlPlane(ctx context.Context, input plan.ControlPlaneInput) error {
	// Data that was restored by hand is root's, and has to work to be taken. ensureEtcdUser reports what fails here.
	_ = j.ownEtcdData()
	if err := j.guardEtcdData(ctx, input.Etcd.Incarnation); err != nil {
		return err
	}
	if err := j.writeKubeadmInput(controlPlaneConfig, input.Config); err != nil {
		return err
	}
	renew := j.Host.Journal.Read().Renewal != input.Renewal
	if err := j.ensureCertificates(ctx, strings.Join(input.SANs, " "), renew); err != nil {
		return err
	}
	if err := j.ensureBridge(input.Bridge); err != nil {
		return err
	}
	if err := j.ensureKubeconfigs(ctx, renew); err != nil {
		return err
	}
	if err := j.removeReplaced(); err != nil {
		return err
	}
	if err := j.Host.Journal.Write(func(e *journal.Entries) { e.Renewal = input.Renewal }); err != nil {
		return err
	}
	if admission := (plan.Admission{PodSecurity: input.PodSecurity, LimitsEvents: input.LimitsEvents}); admission != (plan.Admission{}) {
		if err := j.Host.Write(host.File{Path: admission.File(), Mode: 0o600}, admission.Config(j.plan.Image)); err != nil {
			return err
		}
	}
	if input.AuditLog {
		if err := errors.Join(
			j.Host.ClaimIfVacant(plan.AuditLogDir),
			j.Host.Write(host.File{Path: plan.AuditPolicy, Mode: 0o600}, auditPolicy),
		); err != nil {
			return err
		}
	}
	if err := j.joinEtcd(ctx, input.Etcd); err != nil {
		return err
	}
	if err := j.closeEtcdDirectory(); err != nil {
		return err
	}
	if err := j.ensureEtcdUser(ctx, input); err != nil {
		return err
	}
	if err := j.restartRepairedPods(ctx, input); err != nil {
		return err
	}
	manifests := lists.Map(staticPods, func(pod string) host.File { return host.File{Path: manifestOf(pod), Mode: 0o600} })
	return j.Host.Generated(controlPlaneOutput, fmt.Sprint(input.Config, input.Pods)+j.etcdUserKey(), manifests, func() error {
		if j.changing() && j.Host.Exists(etcdManifest) &&
			j.Host.Runtime.RunsWith(ctx, plan.EtcdPod+"-"+j.plan.Host.NodeName, input.Pods[plan.EtcdPod]) != nil {
			// The kubelet may kill etcd outright. One that does not answer must still get this change, which may be its fix.
			_ = j.Etcd.HandOver(ctx, j.plan.Host)
		}
		if err := j.writePodPatches(input); err != nil {
			return err
		}
		var patches []string
		if j.plan.Image.Before("1.22") {
			patches = []string{"--experimental-patches", plan.PatchesDir}
		}
		if err := j.initPhase(ctx, "etcd", "local", patches...); err != nil {
			return err
		}
		return j.initPhase(ctx, "control-plane", "all", patches...)
	})
}

func manifestOf(pod string) string { return filepath.Join(manifestsDir, pod+".yaml") }

func (j job) writePodPatches(input plan.ControlPlaneInput) error {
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
		patch := table{
			"metadata": table{"annotations": table{plan.DigestAnnotation: input.Pods[pod]}},
			"spec":     j.asEtcdUser(pod, podSpecPatch(pod, container, input.Files)),
		}
		if err := j.Host.Write(
			host.File{Path: filepath.Join(plan.PatchesDir, pod+"+strategic.json"), Mode: 0o600},
			string(api.Encode(patch)),
		); err != nil {
			return err
		}
	}
	return nil
}

func (j job) initPhase(ctx context.Context, phase, part string, flags ...string) error {
	return j.Host.Programs.Kubeadm(ctx, append([]string{"init", "phase", phase, part, "--config", controlPlaneConfig}, flags...)...)
}

func (j job) writeKubeadmInput(path, config string) error {
	if err := j.Host.Write(host.File{Path: path, Mode: 0o600}, config); err != nil {
		return err
	}
	return j.Host.Files.MkdirAll(plan.PatchesDir, 0o700)
}

func (j job) stopStaticPod(ctx context.Context, name string) error {
	// Before the kubelet's first start there is no pod, and there may be no containerd to ask.
	if !j.Host.Journal.Read().KubeletStarted {
		return nil
	}
	return j.Host.Runtime.StopPods(ctx, func(pod *cri.PodSandboxStatus) bool {
		return pod.GetMetadata().GetNamespace() == "kube-system" && pod.GetMetadata().GetName() == name+"-"+j.plan.Host.NodeName
	})
}
