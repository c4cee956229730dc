package steps

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/agent/internal/runner"
	"github.com/sealer-seed/sealer/plan"
)

func init() {
	defineWith(plan.BootstrapEtcd, job.bootstrapEtcd, long, seeContainerdLog)
}

// A member's first data is always made here, by running etcd once. Its static pod
// names no peer, so whatever the kubelet restarts on an empty disk fails at once.

// bootstrapEtcd writes an initial member's first data, which is only the list of initial members or, in a restore, a snapshot.
func (j job) bootstrapEtcd(ctx context.Context, input plan.EtcdInput) error {
	staging := filepath.Join(j.plan.DataRoot.Etcd(), ".founding")
	if j.Host.Exists(j.etcdMemberDir()) {
		return j.cleanUpBootstrap(staging)
	}
	if j.Host.Journal.Read().EtcdHadData {
		return runner.ErrEtcdLost
	}
	if err := j.Host.Permit("bootstrap etcd"); err != nil {
		return err
	}
	if err := errors.Join(
		j.Host.Claim(j.plan.DataRoot.Etcd()),
		j.Host.Files.RemoveAll(staging),
		j.Host.Files.MkdirAll(staging, 0o700),
	); err != nil {
		return err
	}
	staged := filepath.Join(staging, "member")
	var err error
	if input.Restored.Snapshot != "" {
		staged, err = j.restoreEtcd(ctx, staging, input)
	} else {
		err = j.runEtcdOnce(
			ctx,
			isolatedEtcd(staging, etcdCampaigns, "--initial-cluster="+input.InitialCluster, "--initial-cluster-token="+j.plan.Stamp.ClusterID),
		)
	}
	if err != nil {
		return err
	}
	if err := j.markEtcdData(staged); err != nil {
		return err
	}
	if err := j.Host.Files.Rename(staged, j.etcdMemberDir()); err != nil {
		return err
	}
	return j.cleanUpBootstrap(staging)
}

// cleanUpBootstrap removes the snapshot, which holds every Secret. Without staging, a snapshot is that of a later restore.
func (j job) cleanUpBootstrap(staging string) error {
	if !j.Host.Exists(staging) {
		return nil
	}
	if err := j.Host.Files.RemoveAll(plan.RestoreDir); err != nil {
		return err
	}
	return j.Host.Files.RemoveAll(staging)
}

// restoreEtcd makes a member's data from a snapshot, below staging, and says where.
func (j job) restoreEtcd(ctx context.Context, staging string, input plan.EtcdInput) (memberDir string, _ error) {
	restored := input.Restored
	snapshot := filepath.Join(plan.RestoreDir, strings.TrimPrefix(restored.Snapshot, "sha256:"))
	if digest, _ := j.Host.Digest(snapshot); string(digest) != restored.Snapshot {
		return "", errors.New("the backup's snapshot is not on this host; run `sealer-seed restore` again")
	}
	return j.restoreSnapshot(ctx, oneOffContainer, snapshot, staging, input.InitialCluster, restored.Generation)
}

func (j job) restoreSnapshot(
	ctx context.Context,
	container, snapshot, staging, initialCluster string,
	generation uint64,
) (memberDir string, _ error) {
	runtime, err := j.runtime(ctx)
	if err != nil {
		return "", err
	}
	j.removeContainer(ctx, runtime, container)
	self := j.plan.Host
	_, err = j.Host.Ctr(ctx, runtime, slices.Concat([]string{
		"run",
		"--rm",
		"--snapshotter",
		runtime.Snapshotter,
		"--mount",
		"type=bind,src=" + staging + ",dst=/data,options=rbind:rw",
		"--mount",
		"type=bind,src=" + snapshot + ",dst=/snapshot.db,options=rbind:ro",
		j.etcdImage(),
		container,
	}, restoreCommand(j.plan.EtcdVersion(), generation), []string{
		"/snapshot.db", "--data-dir=/data/restored",
		"--name=" + self.NodeName, "--initial-advertise-peer-urls=" + self.EtcdPeerURL(), "--initial-cluster=" + initialCluster,
		fmt.Sprint("--initial-cluster-token=", j.plan.Stamp.ClusterID, "-", generation),
	})...)
	return filepath.Join(staging, "restored", "member"), err
}

// restoreCommand is what the image of this etcd has for a restore. Those of 3.5 need not hold etcdutl.
func restoreCommand(etcdVersion string, generation uint64) []string {
	// Clients then see revisions go on rising, whatever they had seen, and list everything again.
	const revisionsPerGeneration = 1_000_000_000
	command := []string{"etcdutl", "snapshot", "restore"}
	if plan.Before(etcdVersion, "3.6") {
		command[0] = "etcdctl"
	}
	// Older releases cannot raise the revision, so a client that outlives the restore may keep a stale cache.
	if plan.Before(etcdVersion, "3.5.10") {
		return command
	}
	return append(command, fmt.Sprint("--bump-revision=", generation*revisionsPerGeneration), "--mark-compacted")
}

// joinEtcd gives a member that has never run its first data, from the running
// cluster. What an interrupted attempt has received is kept, since its peers count on it.
func (j job) joinEtcd(ctx context.Context, input plan.EtcdInput) error {
	if j.Host.Journal.Read().EtcdHadData {
		return nil
	}
	if err := j.Host.Permit("join etcd"); err != nil {
		return err
	}
	if err := j.Host.Files.MkdirAll(j.plan.DataRoot.Etcd(), 0o700); err != nil {
		return err
	}
	self := j.plan.Host
	clientURL := "https://" + netip.AddrPortFrom(self.IP, plan.EtcdClientPort).String()
	run := etcdRun{
		dir: j.plan.DataRoot.Etcd(), until: etcdServes,
		ctrFlags: []string{"--net-host", "--mount", "type=bind,src=" + plan.PKIDir + "/etcd,dst=/pki,options=rbind:ro"},
		etcdFlags: []string{
			"--initial-cluster=" + input.InitialCluster, "--initial-cluster-state=existing",
			"--listen-peer-urls=" + self.EtcdPeerURL(), "--listen-client-urls=" + clientURL, "--advertise-client-urls=" + clientURL,
			"--client-cert-auth", "--trusted-ca-file=/pki/ca.crt", "--cert-file=/pki/server.crt", "--key-file=/pki/server.key",
			"--peer-client-cert-auth", "--peer-trusted-ca-file=/pki/ca.crt", "--peer-cert-file=/pki/peer.crt", "--peer-key-file=/pki/peer.key",
		},
	}
	if err := j.whileJoining(func() error { return j.runEtcdOnce(ctx, run) }); err != nil {
		return err
	}
	if err := j.markEtcdData(j.etcdMemberDir()); err != nil {
		return err
	}
	return j.guardEtcdData(ctx, input.Incarnation)
}

// whileJoining notes that the member may have data, so that a loss of it is not taken for a
// fresh start under the same ID. A run that fails before it has any files takes the note back.
func (j job) whileJoining(run func() error) error {
	note := func(joining bool) error {
		return j.Host.Journal.Write(func(e *journal.Entries) { e.EtcdJoining = joining })
	}
	if err := note(true); err != nil {
		return err
	}
	err := run()
	if err != nil && !j.hasEtcdFiles() {
		return errors.Join(err, note(false))
	}
	return err
}
