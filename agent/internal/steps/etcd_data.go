package steps

import (
	"context"
	"fmt"
	"net/netip"
	"path/filepath"
	"time"

	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/agent/internal/runner"
	"github.com/sealer-seed/sealer/internal/record"
	"github.com/sealer-seed/sealer/internal/sleep"
	"github.com/sealer-seed/sealer/plan"
)

func init() {
	defineWith(plan.RetireEtcd, job.retireEtcd, brief, "stop whatever listens on TCP port 2380")
}

func (j job) etcdMemberDir() string { return filepath.Join(j.plan.DataRoot.Etcd(), "member") }

// etcdMarkName is a file that lives and dies with the member's data. A directory
// without it is unfinished, or was made by an etcd that failed on an emptied disk.
const etcdMarkName = "sealer-mark"

func (j job) etcdMark() string { return filepath.Join(j.etcdMemberDir(), etcdMarkName) }

// hasEtcdFiles reports whether both etcd's log and its database are there.
func (j job) hasEtcdFiles() bool {
	log := j.Host.Glob(filepath.Join(j.etcdMemberDir(), "wal", "*.wal"))
	return len(log) > 0 && j.Host.Exists(filepath.Join(j.etcdMemberDir(), "snap", "db"))
}

// etcdMarkText tells the data of this member from that of an earlier one, which a disk may bring back.
func (j job) etcdMarkText() string {
	return fmt.Sprint(j.plan.Stamp.ClusterID, "/", j.Host.Journal.Read().EtcdIncarnation)
}

func (j job) markEtcdData(memberDir string) error {
	return record.Save(j.Host.Path(filepath.Join(memberDir, etcdMarkName)), j.etcdMarkText())
}

// readEtcdMark gives nothing for a mark that is missing or damaged.
func (j job) readEtcdMark() string {
	mark, _, _ := record.Load[string](j.Host.Path(j.etcdMark()))
	return mark
}

// hasOwnEtcdData takes a mark with no number for this member's, since format 1 wrote none.
func (j job) hasOwnEtcdData() bool {
	mark := j.readEtcdMark()
	return (mark == j.etcdMarkText() || mark == j.plan.Stamp.ClusterID) && j.hasEtcdFiles()
}

func (j job) etcdAside() string {
	return filepath.Join(j.plan.DataRoot.Etcd(), "aside-"+time.Now().UTC().Format("20060102T150405.000Z"))
}

func (j job) etcdRuns(ctx context.Context) bool {
	return j.Host.Network.Connect(ctx, netip.AddrPortFrom(j.plan.Host.IP, plan.EtcdPeerPort)) == nil
}

// etcdHealthy reports whether this host's member can read through a quorum.
func (j job) etcdHealthy(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, waitPerRun)
	defer cancel()
	_, err := j.Host.Network.Get(ctx, nil, "http://127.0.0.1:2381/health?exclude=NOSPACE")
	return err == nil
}

// guardEtcdData fails while the member is without the data that it had. It never
// stops the member: an etcd that still runs may hold the last copy.
func (j job) guardEtcdData(ctx context.Context, incarnation uint64) error {
	if err := j.Host.Claim(j.plan.DataRoot.Etcd()); err != nil {
		return err
	}
	entries := j.Host.Journal.Read()
	switch {
	case entries.EtcdIncarnation < incarnation:
		return fmt.Errorf("%w: the disk is from before member number %d of this host joined", runner.ErrEtcdLost, incarnation)
	case entries.EtcdIncarnation > incarnation:
		return fmt.Errorf(
			"the plan is for etcd member number %d of this host, and the disk for number %d",
			incarnation,
			entries.EtcdIncarnation,
		)
	case j.hasOwnEtcdData():
		if damage := j.etcdDamage(ctx); damage != "" {
			return fmt.Errorf("%w: %s", runner.ErrEtcdLost, damage)
		}
		if j.readEtcdMark() != j.etcdMarkText() {
			if err := j.markEtcdData(j.etcdMemberDir()); err != nil {
				return err
			}
		}
	case entries.EtcdJoining && !j.hasEtcdFiles():
		return runner.ErrEtcdLost
	case !entries.EtcdHadData:
		return nil
	// Data that the operator restored by hand has no mark of this member either, and proves itself by working.
	case !j.hasEtcdFiles() || !j.etcdHealthy(ctx):
		return runner.ErrEtcdLost
	default:
		if err := j.markEtcdData(j.etcdMemberDir()); err != nil {
			return err
		}
	}
	return j.Host.Journal.Write(func(e *journal.Entries) { e.EtcdHadData, e.EtcdJoining = true, false })
}

// retireEtcd makes room for the next member, once the leader has seen the last one leave etcd.
func (j job) retireEtcd(ctx context.Context, input plan.EtcdInput) error {
	next := input.Incarnation
	if j.Host.Journal.Read().EtcdIncarnation >= next {
		return nil
	}
	if err := j.Host.Permit("retire the old etcd member"); err != nil {
		return err
	}
	if err := j.setEtcdAside(ctx); err != nil {
		return err
	}
	return j.Host.Journal.Write(func(e *journal.Entries) { e.EtcdIncarnation, e.EtcdHadData, e.EtcdJoining = next, false, false })
}

// setEtcdAside stops the member, and then moves its data, which is never deleted.
func (j job) setEtcdAside(ctx context.Context) error {
	if err := j.stopEtcd(ctx); err != nil || !j.Host.Exists(j.etcdMemberDir()) {
		return err
	}
	return j.Host.Files.Rename(j.etcdMemberDir(), j.etcdAside())
}

// stopEtcd returns once the member has stayed down for long enough that the kubelet has seen its manifest go.
func (j job) stopEtcd(ctx context.Context) error {
	const quiet = 1500 * time.Millisecond
	if err := j.Host.Files.RemoveAll(etcdManifest); err != nil {
		return err
	}
	runtime, err := j.runtime(ctx)
	if err != nil {
		return err
	}
	j.removeContainer(ctx, runtime, oneOffContainer)
	for {
		if err := j.stopStaticPod(ctx, "etcd"); err != nil {
			return err
		}
		if !sleep.For(ctx, quiet) {
			return fmt.Errorf("etcd does not stop: %w", context.Cause(ctx))
		}
		if !j.etcdRuns(ctx) {
			return j.stopStaticPod(ctx, "etcd")
		}
	}
}
