package clusterfile

import (
	"reflect"
	"testing"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/plantest"
)

func TestEveryFieldIsSharedOrWithheldForAReason(t *testing.T) {
	exempt := plantest.Exemptions{
		"it is the operator's own text, which may hold a secret": `Image.Product Kubernetes.Kubeadm Manifests Charts.ValuesFiles
			Charts.Values Scripts Configs Launch Rendered Files.Content Files.FromFile Pools.Files.Content Pools.Files.FromFile
			Pools.Kubelet.Config Pools.Containerd.Config Hosts.Kubelet.Config`,
		"variables often hold secrets": `Env EnvFrom Hosts.Env Hosts.EnvFrom Kubernetes.APIServer.Env Kubernetes.ControllerManager.Env
			Kubernetes.Scheduler.Env Kubernetes.Etcd.Env Kubernetes.Kubelet.Env Kubernetes.KubeProxy.Env`,
		"a command may hold secrets":       "Chore.Run",
		"it is part of a login":            "Registries.CAFile Registries.CA Registries.Username Registries.Password",
		"it is part of the bucket's login": "Backup.S3.AccessKey Backup.S3.SecretKey Backup.S3.CAFile Backup.S3.CA",
		"its signer may have annotated it": "Trust.Signature",
		"systemd says to keep it private":  "Hosts.Facts.MachineID",
	}
	plantest.CheckEveryField(t, exempt, func(before, after plan.Spec) bool {
		return !reflect.DeepEqual(Shareable(before), Shareable(after))
	})
}
