package steps

import (
	"context"
	"errors"
	"hash/crc32"
	"io/fs"
	"path/filepath"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/plan"
)

// leafCertificates maps each certificate that kubeadm makes to its CA.
var leafCertificates = map[string]string{
	"apiserver": "ca", "apiserver-kubelet-client": "ca", "front-proxy-client": "front-proxy-ca",
	"apiserver-etcd-client": "etcd/ca", "etcd/server": "etcd/ca", "etcd/peer": "etcd/ca", "etcd/healthcheck-client": "etcd/ca",
}

// kubeconfigs are named as kubeadm's phases name them. The kubelet's is ours.
var kubeconfigs = []string{"admin", "super-admin", "controller-manager", "scheduler"}

func kubeconfigPath(name string) string { return filepath.Join(plan.KubernetesDir, name+".conf") }

// ensureCertificates replaces those that will not do. etcd and the API server load new ones by themselves.
func (j job) ensureCertificates(ctx context.Context, sans string, renew bool) error {
	var unusable []string
	worst := current
	for name, ca := range leafCertificates {
		base := filepath.Join(plan.PKIDir, name)
		cert, _ := j.Host.ReadFile(base + ".crt")
		key, _ := j.Host.ReadFile(base + ".key")
		renamed := name == "apiserver" && j.Host.Journal.Read().APINames != sans
		found := judge(cert, key, j.Host.Path(filepath.Join(plan.PKIDir, ca+".crt")), masterRenewalMargin(j.plan.Host.ID))
		if renew || renamed || found != current {
			unusable, worst = append(unusable, base+".crt", base+".key"), max(worst, j.resumed(found, base+".crt"))
		}
	}
	if len(unusable) == 0 {
		return nil
	}
	if err := j.permitIssue("the control plane's certificates", worst); err != nil {
		return err
	}
	if err := j.reissue(unusable, func() error { return j.initPhase(ctx, "certs", "all") }); err != nil {
		return err
	}
	return j.Host.Journal.Write(func(e *journal.Entries) { e.APINames = sans })
}

// replacedSuffix marks the files of a certificate while it is being reissued.
const replacedSuffix = ".sealer-old"

// reissue moves files out of the way, as kubeadm makes only what is missing. They may still be valid, so they come back if it fails.
func (j job) reissue(paths []string, issue func() error) (err error) {
	for _, path := range paths {
		// A run that was killed has moved the old file already, and what is here now may be half of a new pair.
		if j.Host.Exists(path + replacedSuffix) {
			err = j.Host.Files.RemoveAll(path)
		} else {
			err = j.Host.Files.Rename(path, path+replacedSuffix)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	err = issue()
	for _, path := range paths {
		if err != nil {
			_ = j.Host.Files.Rename(path+replacedSuffix, path) // there may have been none
		}
		_ = j.Host.Files.RemoveAll(path + replacedSuffix) // removeReplaced tries again
	}
	return err
}

// resumed takes a certificate that a killed renewal has left broken for one that is still to be renewed, which needs no autoRepair.
func (j job) resumed(found validity, path string) validity {
	if found == broken && j.Host.Exists(path+replacedSuffix) {
		return outOfDate
	}
	return found
}

// writeAfterRenewal needs no autoRepair for a file that is as a renewal leaves it. Any other difference takes a repair.
func (j job) writeAfterRenewal(renewed bool, file host.File, content string) error {
	if renewed {
		j.Host.Permit = j.permits.Renewal
		defer func() { j.Host.Permit = j.permits.Change }()
	}
	return j.Host.Write(file, content)
}

// removeReplaced removes the old keys that a killed renewal has left.
func (j job) removeReplaced() error {
	for _, dir := range []string{plan.KubernetesDir, plan.PKIDir, plan.PKIDir + "/etcd"} {
		for _, path := range j.Host.Glob(dir + "/*" + replacedSuffix) {
			if err := j.permits.Renewal("remove " + path); err != nil {
				return err
			}
			if err := j.Host.Files.RemoveAll(path); err != nil {
				return err
			}
		}
	}
	return nil
}

// masterRenewalMargin differs between masters by up to a day. Their certificates end together, and each renewal restarts controllers.
func masterRenewalMargin(agentID string) time.Duration {
	return renewalMargin + time.Duration(crc32.ChecksumIEEE([]byte(agentID))%(24*60))*time.Minute
}

// ensureKubeconfigs restarts the scheduler and the controller manager, which read theirs
// only once. Both have stand-bys on the other masters, and serve no request.
func (j job) ensureKubeconfigs(ctx context.Context, renew bool) error {
	for _, name := range kubeconfigs {
		if name == "super-admin" && j.strongestAdmin() != name {
			continue
		}
		path, pod := kubeconfigPath(name), "kube-"+name
		found := broken
		if config, err := clientcmd.BuildConfigFromFlags("", j.Host.Path(path)); err == nil {
			found = judge(config.CertData, config.KeyData, j.Host.Path(caCertPath), masterRenewalMargin(j.plan.Host.ID))
		}
		if renew || found != current {
			if err := j.permitIssue(path, j.resumed(found, path)); err != nil {
				return err
			}
			if err := j.Host.NeedsRestart(pod); err != nil {
				return err
			}
			if err := j.reissue([]string{path}, func() error { return j.initPhase(ctx, "kubeconfig", name) }); err != nil {
				return err
			}
		}
		if err := j.ensureTrustedCAs(path); err != nil {
			return err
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
