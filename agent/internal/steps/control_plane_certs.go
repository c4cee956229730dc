package steps

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/plan"
)

// leafCertificates maps each certificate that kubeadm makes to its authority.
var leafCertificates = map[string]string{
	"apiserver": "ca", "apiserver-kubelet-client": "ca", "front-proxy-client": "front-proxy-ca",
	"apiserver-etcd-client": "etcd/ca", "etcd/server": "etcd/ca", "etcd/peer": "etcd/ca", "etcd/healthcheck-client": "etcd/ca",
}

// kubeconfigs are named as kubeadm's phases name them. The kubelet's is ours.
var kubeconfigs = []string{"admin", "super-admin", "controller-manager", "scheduler"}

// keepCertificates removes those that will not do, as kubeadm makes only what is missing.
// etcd and the API server load new ones by themselves.
func (j job) keepCertificates(ctx context.Context, sans string, renew bool) error {
	var unusable []string
	worst := current
	for name, authority := range leafCertificates {
		base := filepath.Join(plan.PKIDir, name)
		cert, _ := os.ReadFile(base + ".crt")
		key, _ := os.ReadFile(base + ".key")
		renamed := name == "apiserver" && j.Host.Journal.Read().APINames != sans
		if found := judge(cert, key, filepath.Join(plan.PKIDir, authority+".crt"), renewalMargin); renew || renamed || found != current {
			unusable, worst = append(unusable, base+".crt", base+".key"), max(worst, found)
		}
	}
	if len(unusable) == 0 {
		return nil
	}
	if err := j.permitIssue("the control plane's certificates", worst); err != nil {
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
		found := broken
		if config, err := clientcmd.BuildConfigFromFlags("", path); err == nil {
			found = judge(config.CertData, config.KeyData, caCertPath, renewalMargin)
		}
		if renew || found != current {
			if err := j.permitIssue(path, found); err != nil {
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
