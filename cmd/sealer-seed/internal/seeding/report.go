package seeding

import (
	"context"
	"errors"
	"io"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/support"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/clusterfile"
)

const reportedLines = 2000

// These scripts read no file that holds a key, and show no process's arguments. A part that fails leaves its complaint in the output.
const (
	systemScript = `show() { echo "== $*"; timeout 10 "$@" 2>&1; echo; }
show uname -a; show cat /etc/os-release /proc/uptime /proc/loadavg /proc/meminfo; show date -u; show df -hl -x overlay -x tmpfs
show ip address; show ip route; show systemctl --no-pager --failed; show "$1" version; show "$1" status; show "$1" certs`
	controlPlaneScript = `tail -v -n 300 /var/log/pods/kube-system_etcd-*/*/*.log /var/log/pods/kube-system_kube-*/*/*.log 2>&1; true`
)

// Report writes a support archive. It takes what it can get from a cluster in any state, and returns what it could not.
func (s *Session) Report(ctx context.Context, w io.Writer) (missing, err error) {
	if err := s.findMembers(ctx); err != nil {
		return nil, err
	}
	v, _, viewErr := first(ctx, where(s.masters(), enrolled), func(ctx context.Context, t *target) (view, error) { return t.view(ctx) })
	if viewErr != nil {
		if v.status, err = s.statusFromHosts(ctx); err != nil {
			return nil, err
		}
	}
	archive := support.NewArchive(w, s.File.Name, time.Now(), s.secrets(v.spec))
	p, pastErr := s.recall(ctx)
	hostsErr := each(where(s.targets, enrolled), func(t *target) error { return t.addLogs(ctx, archive) })
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	missing = errors.Join(viewErr, pastErr, hostsErr)
	return missing, archive.Finish(support.Findings{Spec: v.spec, Status: v.status, Events: p.events, Histories: p.byHost, Missing: missing})
}

func (t *target) addLogs(ctx context.Context, archive *support.Archive) error {
	commands := map[string][]string{"system.txt": {"sh", "-c", systemScript, "sh", plan.AgentBinary}, "system-pods.log": {"sh", "-c", controlPlaneScript}}
	for _, unit := range LoggedUnits {
		commands[unit+".log"] = LogQuery{Unit: unit, Lines: reportedLines}.command()
	}
	ctx, cancel := context.WithTimeout(ctx, 4*callDeadline)
	defer cancel()
	var failures error
	for _, name := range slices.Sorted(maps.Keys(commands)) {
		output, err := t.run(ctx, nil, commands[name]...)
		failures = errors.Join(failures, err)
		archive.AddText(t.Name, name, string(output))
	}
	return failures
}

// secrets lists every value in the Clusterfile and the committed spec that is a secret, or may be one.
func (s *Session) secrets(committed plan.Spec) (values []string) {
	declared := slices.Clone(s.File.RegistryPasswords)
	for _, t := range s.targets {
		declared = append(declared, t.SSH.Passwd, t.SSH.PKPasswd, t.SSH.SudoPasswd)
		if b := t.SSH.Bastion; b != nil {
			declared = append(declared, b.SSH.Passwd, b.SSH.PKPasswd)
		}
		values = slices.AppendSeq(values, maps.Values(t.Env))
	}
	for _, secret := range slices.DeleteFunc(declared, clusterfile.Secret.IsZero) {
		// One that cannot be read here is in the committed spec, if the hosts know it.
		text, _ := s.dialer.Password("", secret)
		values = append(values, text)
	}
	for _, h := range committed.Hosts {
		values = slices.AppendSeq(values, maps.Values(h.Env))
	}
	for _, settings := range []plan.Settings{s.File.Settings, committed.Settings} {
		values = append(values, secretsIn(settings)...)
	}
	return values
}

func secretsIn(s plan.Settings) []string {
	values := slices.Concat(slices.Collect(maps.Values(s.Env)), slices.Collect(maps.Values(s.Launch.Args)))
	for _, registry := range s.Registries {
		values = append(values, registry.Password)
	}
	for _, address := range []string{s.Proxy.HTTP, s.Proxy.HTTPS} {
		if u, err := url.Parse(address); err == nil {
			password, _ := u.User.Password()
			values = append(values, password)
		}
	}
	for _, c := range []plan.Component{s.Kubernetes.APIServer, s.Kubernetes.ControllerManager, s.Kubernetes.Scheduler, s.Kubernetes.Etcd} {
		for _, assignment := range c.Env {
			_, value, _ := strings.Cut(assignment, "=")
			values = append(values, value)
		}
	}
	return values
}
