package steps

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/agent/internal/runner"
	"github.com/sealer-seed/sealer/transport/command"
)

const foundingContainer = "sealer-found-etcd"

// foundEtcd writes a founder's first data directory, by running etcd once with no
// network. The static pod can then say "existing" from the start: it needs no
// restart after the founding, and can never found a second cluster on an empty disk.
func (j job) foundEtcd(ctx context.Context) error {
	if host.Exists(j.etcdMemberDir()) {
		return nil
	}
	if j.Host.Journal.Read().EtcdHadData {
		return runner.ErrEtcdLost
	}
	runtime, err := j.runtime(ctx)
	if err != nil {
		return err
	}
	if err := j.Host.Permit("found etcd"); err != nil {
		return err
	}
	staging := filepath.Join(j.plan.DataRoot.Etcd(), ".founding")
	if err := errors.Join(j.Host.Claim(j.plan.DataRoot.Etcd()), os.RemoveAll(staging), os.MkdirAll(staging, 0o700)); err != nil {
		return err
	}
	// By the time etcd first campaigns, its member list is in its log.
	if err := j.runEtcdOnce(ctx, runtime, staging, "is starting a new election", "--initial-cluster="+j.step.Etcd.InitialCluster); err != nil {
		return err
	}
	if err := os.Rename(filepath.Join(staging, "member"), j.etcdMemberDir()); err != nil {
		return err
	}
	return os.RemoveAll(staging)
}

// runEtcdOnce runs etcd on dir, cut off from every peer and client, until it logs the words.
func (j job) runEtcdOnce(ctx context.Context, runtime journal.Runtime, dir, words, flag string) error {
	removeFoundingContainer(ctx, runtime)
	self := j.plan.Host
	cmd := exec.CommandContext(ctx, runtime.Ctr, host.CtrArgs(
		"run", "--rm", "--snapshotter", runtime.Snapshotter,
		"--mount", "type=bind,src="+dir+",dst=/data,options=rbind:rw",
		"registry.k8s.io/etcd:"+j.plan.Image.EtcdTag, foundingContainer,
		"etcd", "--data-dir=/data", "--name="+self.NodeName,
		flag,
		"--initial-cluster-token="+j.plan.Stamp.ClusterID,
		"--initial-advertise-peer-urls="+self.EtcdPeerURL(),
		"--listen-peer-urls=http://127.0.0.1:2380",
		"--listen-client-urls=http://127.0.0.1:2379", "--advertise-client-urls=http://127.0.0.1:2379",
		"--heartbeat-interval=20", "--election-timeout=200",
	)...)
	output, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		return err
	}
	var log strings.Builder
	seen := false
	for lines := bufio.NewScanner(output); !seen && lines.Scan(); {
		fmt.Fprintln(&log, lines.Text())
		seen = strings.Contains(lines.Text(), words)
	}
	removeFoundingContainer(context.WithoutCancel(ctx), runtime)
	// ctr fails either way, since its container is killed.
	ended := cmd.Wait()
	if seen {
		return nil
	}
	return &command.Error{Command: strings.Join(cmd.Args, " "), Output: command.Tail(log.String()), Err: cmp.Or(ended, errors.New("etcd ended early"))}
}

// removeFoundingContainer ignores errors: most often there is no such container, and one that stays fails the next run.
func removeFoundingContainer(ctx context.Context, runtime journal.Runtime) {
	ctx, cancel := context.WithTimeout(ctx, brief)
	defer cancel()
	_, _ = host.Ctr(ctx, runtime, "tasks", "delete", "--force", foundingContainer)
	_, _ = host.Ctr(ctx, runtime, "containers", "delete", foundingContainer)
}
