package planner

import (
	"fmt"
	"maps"
	"slices"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
)

// This file finds what a stale Clusterfile would take away, apart from hosts. Manifests are compared in the package manifest.

// Weakenings says how the next settings protect the cluster less.
func Weakenings(before, next plan.Settings) (acts []string) {
	acts = append(lostAddresses(before, next), widenedTrust(before.Trust, next.Trust)...)
	was, is := before.Backup, next.Backup
	dropped := lists.Without(was.Recipients, is.Recipients...)
	_, hadKeys := before.Kubernetes.APIServer.Args["encryption-provider-config"]
	_, hasKeys := next.Kubernetes.APIServer.Args["encryption-provider-config"]
	for _, act := range []struct {
		due  bool
		text string
	}{
		{before.Kubernetes.EncryptSecrets && !next.Kubernetes.EncryptSecrets, "turn encryptSecrets off, and store every Secret in the clear"},
		{hadKeys && !hasKeys, "drop the flag encryption-provider-config, and leave unreadable whatever its keys have encrypted"},
		{before.Kubernetes.CIS() && !next.Kubernetes.CIS(), "turn the profile cis off"},
		{before.Kubernetes.AuditLog && !next.Kubernetes.AuditLog, "turn auditLog off"},
		{lowersPodSecurity(before.Kubernetes.PodSecurity, next.Kubernetes.PodSecurity), "lower podSecurity from " + before.Kubernetes.PodSecurity},
		{len(dropped) > 0 && len(is.Recipients) == 0, "drop backup.recipients, and write backups with every key and Secret in the clear"},
		{len(dropped) > 0 && len(is.Recipients) > 0, "drop " + plan.NameSome(dropped) + " from backup.recipients"},
		{was.Interval > 0 && is.Interval == 0, "turn scheduled backups off"},
		{was.S3.On() && !is.S3.On(), "drop backup.s3, and keep no more backups off-site"},
		{is.Retention < was.Retention, fmt.Sprintf("lower backup.retention from %d to %d, and delete the older backups", was.Retention, is.Retention)},
	} {
		if act.due {
			acts = append(acts, act.text)
		}
	}
	return acts
}

// Uninstalled names the charts and built-in addons that the next settings lack. A chart in another namespace is another release.
func Uninstalled(before, next plan.Settings) (names []string) {
	for _, c := range before.Charts {
		if !slices.ContainsFunc(next.Charts, func(n plan.Chart) bool { return n.Release() == c.Release() }) {
			names = append(names, "chart "+c.Namespace+"/"+c.Name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(before.BuiltIns)) {
		if _, stays := next.BuiltIns[name]; !stays {
			names = append(names, name)
		}
	}
	if before.DNS.NodeLocal.IsValid() && !next.DNS.NodeLocal.IsValid() {
		names = append(names, "dns.nodeLocal")
	}
	return slices.Concat(names, droppedRuntimeClasses(before, next), uninstalledStorage(before, next))
}

// SameAddons reports whether the other spec applies no addon and runs no command anew.
func SameAddons(s plan.Spec, o plan.Spec) bool {
	return slices.Equal(chosenAddons(s), chosenAddons(o)) && s.DNS.NodeLocal == o.DNS.NodeLocal &&
		s.Storage.Local.Enabled == o.Storage.Local.Enabled
}

func lowersPodSecurity(before, next string) bool {
	rising := []string{"", "baseline", "restricted"}
	return slices.Index(rising, next) < slices.Index(rising, before)
}
