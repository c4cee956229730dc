package steps

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/internal/command"
	"github.com/sealer-seed/sealer/internal/sleep"
)

const (
	oneOffContainer = "sealer-etcd"
	// What etcd logs once its member list is in its log, and once it has caught up with a quorum.
	etcdCampaigns = "is starting a new election"
	etcdServes    = "ready to serve client requests"
)

// etcdRun is one run of etcd outside its pod, to prepare its data.
type etcdRun struct {
	dir string
	// until are the logged words at which etcd is killed, which it survives like any crash.
	until string
	// linger is how long it runs on after them.
	linger              time.Duration
	ctrFlags, etcdFlags []string
}

// isolatedEtcd runs in a network of its own, which no peer or client can reach.
func isolatedEtcd(dir, until string, flags ...string) etcdRun {
	return etcdRun{dir: dir, until: until, etcdFlags: append(flags,
		"--listen-peer-urls=http://127.0.0.1:2380",
		"--listen-client-urls=http://127.0.0.1:2379", "--advertise-client-urls=http://127.0.0.1:2379",
		"--heartbeat-interval=20", "--election-timeout=200",
	)}
}

func (j job) runEtcdOnce(ctx context.Context, run etcdRun) error {
	runtime, err := j.runtime(ctx)
	if err != nil {
		return err
	}
	j.removeContainer(ctx, runtime, oneOffContainer)
	self := j.plan.Host
	args := slices.Concat(
		host.CtrArgs("run", "--rm", "--snapshotter", runtime.Snapshotter, "--mount", "type=bind,src="+run.dir+",dst=/data,options=rbind:rw"),
		run.ctrFlags,
		[]string{j.etcdImage(), oneOffContainer},
		[]string{"etcd", "--data-dir=/data", "--name=" + self.NodeName, "--initial-advertise-peer-urls=" + self.EtcdPeerURL()},
		run.etcdFlags,
	)
	output, wait, err := j.Host.Programs.Start(ctx, runtime.Ctr, args...)
	if err != nil {
		return err
	}
	var log strings.Builder
	seen := false
	for lines := bufio.NewScanner(output); !seen && lines.Scan(); {
		fmt.Fprintln(&log, lines.Text())
		seen = strings.Contains(lines.Text(), run.until)
	}
	sleep.For(ctx, run.linger)
	j.removeContainer(context.WithoutCancel(ctx), runtime, oneOffContainer)
	// ctr fails either way, since its container is killed.
	ended := wait()
	if seen {
		return nil
	}
	return &command.Error{
		Command: runtime.Ctr + " " + strings.Join(args, " "),
		Output:  command.Tail(log.String()),
		Err:     cmp.Or(context.Cause(ctx), ended, errors.New("etcd ended early")),
	}
}

// removeContainer ignores errors: most often there is no such container, and one that stays fails the next run.
func (j job) removeContainer(ctx context.Context, runtime journal.Runtime, name string) {
	ctx, cancel := context.WithTimeout(ctx, brief)
	defer cancel()
	_, _ = j.Host.Ctr(ctx, runtime, "tasks", "delete", "--force", name)
	_, _ = j.Host.Ctr(ctx, runtime, "containers", "delete", name)
}
