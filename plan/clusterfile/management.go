package clusterfile

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // a zone is to mean the same on every laptop and host

	"filippo.io/age"
	"github.com/distribution/reference"
	"go.yaml.in/yaml/v3"

	"github.com/sealer-seed/sealer/plan"
)

const (
	week         = 7 * 24 * time.Hour
	maxSeconds   = 24 * 60 * 60
	maxRetention = 1000
)

func (r *reader) management(f *File, v value) {
	m := r.fields(v, "autoRepair", "autoUpgrade", "reboot", "maintenanceWindow")
	f.AutoRepair, f.AutoUpgrade = r.flag(m.get("autoRepair"), true), r.flag(m.get("autoUpgrade"), false)
	if f.AutoUpgrade && f.Image != "" && !followable(f.Image) {
		r.fail(
			m.get("autoUpgrade"),
			"needs an image in a registry, with a version as its tag",
			"push the image, and write spec.image as registry.example.com/kubernetes:v1.37.2",
		)
	}
	whenRequired := r.fields(m.get("reboot"), "whenRequired").get("whenRequired")
	f.Reboot.WhenRequired = r.flag(whenRequired, false)
	if f.Reboot.WhenRequired && f.Provider == Container {
		r.fail(whenRequired, "cannot reboot a container, which has no kernel of its own", "remove it")
	}
	if at := m.get("maintenanceWindow"); !at.empty() {
		f.Window = r.window(at)
		if !m.get("autoUpgrade").given() && !whenRequired.given() {
			r.warn(at, "has no effect without autoUpgrade or reboot.whenRequired", "turn one of those on, or remove it")
		}
	}
}

func followable(image string) bool {
	named, err := reference.ParseNormalizedNamed(image)
	tagged, ok := named.(reference.Tagged)
	_, pinned := named.(reference.Digested)
	return err == nil && ok && !pinned && strings.Contains(image, "/") && plan.HasVersionTag(tagged.Tag())
}

func (r *reader) window(v value) (w plan.Window) {
	m := r.fields(v, "days", "start", "duration", "timeZone")
	r.each(m.get("days"), "write a day such as Sat or Saturday", func(text string) bool {
		for day := range time.Weekday(7) {
			if strings.EqualFold(text, day.String()) || strings.EqualFold(text, day.String()[:3]) {
				w.Days = append(w.Days, day)
				return true
			}
		}
		return false
	})
	if text := m.text("start"); text != "" {
		start, err := time.Parse("15:04", text)
		r.check(m.get("start"), err == nil, `write a time of day such as "02:00"`)
		w.Start = start.Hour()*60 + start.Minute()
	}
	w.Duration, w.TimeZone = r.duration(m.get("duration"), time.Minute, week, 4*time.Hour), m.text("timeZone")
	_, err := time.LoadLocation(w.TimeZone)
	r.check(m.get("timeZone"), err == nil && w.TimeZone != "Local", "write a zone such as UTC or Asia/Shanghai")
	return w
}

func (r *reader) upgrade(v value) plan.Upgrade {
	m, usual := r.fields(v, "maxUnavailableWorker", "maxUnavailableControlplane", "drain"), plan.DefaultUpgrade
	if at := m.get("maxUnavailableControlplane"); cmp.Or(r.share(at, 1), "1") != "1" {
		r.warn(at, "allows more than is used: masters always change one at a time", "write 1")
	}
	drain := r.fields(m.get("drain"), "enabled", "force", "ignoreDaemonSets", "deleteLocalData", "gracePeriod", "timeout")
	return plan.Upgrade{
		MaxUnavailableWorker: cmp.Or(r.share(m.get("maxUnavailableWorker"), 1), usual.MaxUnavailableWorker),
		Drain: plan.Drain{
			Enabled:          r.flag(drain.get("enabled"), usual.Drain.Enabled),
			Force:            r.flag(drain.get("force"), usual.Drain.Force),
			IgnoreDaemonSets: r.flag(drain.get("ignoreDaemonSets"), usual.Drain.IgnoreDaemonSets),
			DeleteLocalData:  r.flag(drain.get("deleteLocalData"), usual.Drain.DeleteLocalData),
			GracePeriod:      r.number(drain.get("gracePeriod"), -1, maxSeconds, usual.Drain.GracePeriod),
			Timeout:          r.number(drain.get("timeout"), 1, maxSeconds, usual.Drain.Timeout),
		},
	}
}

func (r *reader) backup(v value, root plan.DataRoot) plan.Backup {
	m, usual := r.fields(v, "interval", "retention", "dir", "recipients", "s3"), plan.DefaultBackup
	b := plan.Backup{Retention: r.number(m.get("retention"), 1, maxRetention, usual.Retention), Dir: cmp.Or(m.text("dir"), usual.Dir)}
	if text := m.text("interval"); text != "0" && text != "0s" {
		b.Interval = r.duration(m.get("interval"), time.Minute, 52*week, usual.Interval)
	}
	b.Dir = path.Clean(b.Dir)
	if b.Dir != usual.Dir {
		switch {
		case slices.ContainsFunc(installedTrees(root), holds(b.Dir)):
			r.fail(
				m.get("dir"),
				"is in a directory that `delete` and --prune remove",
				"give one of its own, such as /srv/backups, and move there any archives that the masters hold",
			)
		default:
			fit := path.IsAbs(b.Dir) && b.Dir != "/" && !slices.ContainsFunc(reservedTrees, holds(b.Dir))
			r.check(m.get("dir"), fit, "give the absolute path of a directory of its own, such as /srv/backups")
		}
	}
	b.Recipients = r.each(m.get("recipients"), "write an age public key, which starts with age1", func(text string) bool {
		_, err := age.ParseRecipients(strings.NewReader(text))
		return err == nil
	})
	// To pass over a key that a template has left unfilled might leave the backups unencrypted.
	if at := m.get("recipients"); at.is(yaml.SequenceNode) && len(r.list(at)) < len(at.node.Content) {
		r.fail(at, "has an empty item", "write an age public key there, or remove the item")
	}
	return b
}
