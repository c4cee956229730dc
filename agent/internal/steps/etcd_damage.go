package steps

import (
	"context"
	"regexp"
)

// startUpLog is more than etcd logs in a start that fails, with its stack traces.
const startUpLog = 256 << 10

var (
	// etcd names some damage, and on the rest it panics in the code that opens its database and its log.
	namedDamage = regexp.MustCompile(
		`walpb: crc mismatch|failed to recover v3 backend from snapshot|found data inconsistency with peers|Was the raft log corrupted, truncated, or lost\?`,
	)
	crash        = regexp.MustCompile(`(?m)(?:^|stderr [FP] )((?:panic|fatal error): .*)`)
	storageFrame = regexp.MustCompile(`go\.etcd\.io/bbolt\.|/backend\.|/wal\.|/etcdserver\.bootstrap`)
	// A new member would fare no better with these.
	hostFault = regexp.MustCompile(
		`no space left|permission denied|read-only file system|input/output error|cannot allocate memory|out of memory|invalid argument|too many open files`,
	)
)

// etcdDamage quotes how etcd has exited, if it is down because it cannot read its data.
func (j job) etcdDamage(ctx context.Context) string {
	if j.etcdRuns(ctx) {
		return ""
	}
	path := j.newestPodLog("etcd")
	// An older log is of the member that was here before.
	if info, err := j.Host.Stat(path); err != nil || info.Size() > startUpLog || info.ModTime().Before(j.modified(j.etcdMark())) {
		return ""
	}
	log, _ := j.Host.ReadFile(path)
	return damageIn(string(log))
}

func damageIn(log string) string {
	if hostFault.MatchString(log) {
		return ""
	}
	if found := crash.FindStringSubmatch(log); found != nil && storageFrame.MatchString(log) {
		return found[1]
	}
	return namedDamage.FindString(log)
}
