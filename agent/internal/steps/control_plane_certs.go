package steps

import (
	"context"
	"errors"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"time"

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

// keepCertificates replaces those that will not do. etcd and the API server load new ones by themselves.
func (j job) keepCertificates(ctx context.Context, sans string, renew bool) error {
	var unusable []string
	worst := current
	for name, authority := range leafCertificates {
		base := filepath.Join(plan.PKIDir, name)
		cert, _ := os.ReadFile(base + ".crt")
		key, _ := os.ReadFile(base + ".key")
		renamed := name == "apiserver" && j.Host.Journal.Read().APINames != sans
		if found := judge(cert, key, filepath.Join(plan.PKIDir, authority+".crt"), masterRenewalMargin(j.plan.Host.ID)); renew || renamed || found != current {
			unusable, worst = append(unusable, base+".crt", base+".key"), max(worst, found)
		}
	}
	if len(unusable) == 0 {
		return nil
	}
	if err := j.permitIssue("the control plane's certificates", worst); err != nil {
		return err
	}
	if err := reissue(unusable, func() error { return initPhase(ctx, "certs", "all") }); err != nil {
		return err
	}
	return j.Host.Journal.Write(func(e *journal.Entries) { e.APINames = sans })
}

// reissue moves files out of the way, as kubeadm makes only what is missing. They may still be valid, so they come back if it fails.
func reissue(paths []string, issue func() error) (err error) {
	const aside = ".sealer-old"
	for _, path := range paths {
		if err := os.Rename(path, path+aside); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	err = issue()
	for _, path := range paths {
		if err != nil {
			_ = os.Rename(path+aside, path) // there may have been none
		}
		_ = os.RemoveAll(path + aside) // the next renewal replaces one that stays
	}
	return err
}

// masterRenewalMargin differs between masters by up to a day. Their certificates end together, and each renewal restarts controllers.
func masterRenewalMargin(agentID string) time.Duration {
	return renewalMargin + time.Duration(crc32.ChecksumIEEE([]byte(agentID))%(24*60))*time.Minute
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
			found = judge(config.CertData, config.KeyData, caCertPath, masterRenewalMargin(j.plan.Host.ID))
		}
		if renew || found != current {
			if err := j.permitIssue(path, found); err != nil {
				return err
			}
			if err := j.Host.NeedsRestart(pod); err != nil {
				return err
			}
			if err := reissue([]string{path}, func() error { return initPhase(ctx, "kubeconfig", name) }); err != nil {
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
