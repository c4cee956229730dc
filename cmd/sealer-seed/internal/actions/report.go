package actions

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/support"
	"github.com/sealer-seed/sealer/internal/userfiles"
	"github.com/sealer-seed/sealer/plan"
)

const reportedLines = 2000

// These scripts read no file that holds a key, and show no process's arguments. A part that fails leaves its complaint in the output.
const (
	systemScript = `show() { echo "== $*"; timeout 10 "$@" 2>&1; echo; }
show uname -a; show cat /etc/os-release /proc/uptime /proc/loadavg /proc/meminfo; show date -u; show df -hl -x overlay -x tmpfs
show ip address; show ip route; show systemctl --no-pager --failed; show "$1" version; show "$1" status; echo {} | show "$1" certs`
	controlPlaneScript = `tail -v -n 300 /var/log/pods/kube-system_etcd-*/*/*.log /var/log/pods/kube-system_kube-*/*/*.log 2>&1; true`
)

// Report writes a support archive. It takes what it can get from a cluster in any state, and returns what it could not.
func Report(ctx context.Context, f *fleet.Fleet, w io.Writer) (missing, err error) {
	variablesErr := readVariables(f.File, userfiles.Dir(f.Dir))
	hosts, memberList, err := findMembers(ctx, f)
	if err != nil {
		return nil, err
	}
	v, viewErr := hosts.Masters().Enrolled().FirstView(ctx)
	if viewErr != nil {
		viewErr = fmt.Errorf(
			"no leader answers, so the spec is left out, and of its secrets only those of this Clusterfile are removed: %w",
			errors.Join(viewErr, variablesErr),
		)
		v.Status = statusFromHosts(ctx, hosts, memberList)
	}
	secrets, secretsErr := possibleSecrets(f, hosts, v.Spec)
	archive := support.NewArchive(w, f.File.Name, time.Now(), secrets)
	events, histories, pastErr := recall(ctx, hosts)
	hostsErr := hosts.Enrolled().Each(func(h *fleet.Host) error { return addLogs(ctx, h, archive) })
	workloadsErr := addWorkloads(ctx, hosts, archive)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	missing = errors.Join(viewErr, secretsErr, pastErr, hostsErr, workloadsErr)
	return missing, archive.Finish(support.Contents{Spec: v.Spec, Status: v.Status, Events: events, Histories: histories, Missing: missing})
}

func addLogs(ctx context.Context, h *fleet.Host, archive *support.Archive) error {
	commands := map[string][]string{
		"system.txt":      {"sh", "-c", systemScript, "sh", plan.AgentBinary},
		"system-pods.log": {"sh", "-c", controlPlaneScript},
	}
	for _, unit := range LoggedUnits {
		commands[unit+".log"] = LogQuery{Unit: unit, Lines: reportedLines}.command()
	}
	ctx, cancel := context.WithTimeout(ctx, 4*fleet.CallTimeout)
	defer cancel()
	var failures error
	for _, name := range slices.Sorted(maps.Keys(commands)) {
		output, err := h.Run(ctx, nil, commands[name]...)
		failures = errors.Join(failures, err)
		archive.AddText(h.Name, name, string(output))
	}
	return failures
}
