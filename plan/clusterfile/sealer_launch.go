package clusterfile

import (
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
)

var (
	appName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.+-]{0,127}$`)
	// installerFiles are those of sealer's images that only sealer itself read.
	installerFiles = []string{
		"etc/kubeadm.yml",
		"etc/daemon.json",
		"etc/registry.yml",
		"etc/registry_config.yml",
		"etc/kubelet.service",
		"etc/docker.service",
	}
)

func (r *reader) commands(v value) []string {
	return lists.Map(r.items(v), func(item value) string { return strings.TrimSpace(r.scalar(item)) })
}

func (r *reader) appName(v value) string {
	name := r.required(v, "name an app of the image")
	if !r.check(v, appName.MatchString(name), "name an app of the image") {
		return ""
	}
	return name
}

func (r *reader) appNames(v value) []string { return lists.Map(r.items(v), r.appName) }

func (s *sealerSpec) config(document *section) {
	spec, dir := document.sub("spec"), ""
	if app := spec.take("appName"); app.given() {
		dir = plan.AppDir(s.r.appName(app))
	}
	c := s.fileChange(spec, dir)
	process := spec.take("process")
	for _, step := range splitBars(s.r.text(process)) {
		c.Process = append(c.Process, s.r.choice(process, step, "value", "toJson", "toBase64", "toSecret"))
	}
	s.configs = append(s.configs, c)
}

func (s *sealerSpec) fileChange(spec *section, dir string) plan.Config {
	r, at := s.r, spec.take("path")
	name := path.Clean(r.required(at, "give a path among the image's files, such as etc/values.yaml"))
	r.check(at, fs.ValidPath(name) && name != ".", "give a path among the image's files, with no / at its start and no ..")
	if slices.Contains(installerFiles, name) && dir == "" {
		r.warn(
			at,
			"only scripts will read this file: the agents set up containerd and kubeadm",
			"write kubeadm's own documents, or spec.registries",
		)
	}
	strategy := r.oneOf(spec.take("strategy"), "overwrite", "merge")
	return plan.Config{Path: path.Join(dir, name), Data: r.scalar(spec.take("data")), Merge: strategy == "merge"}
}

func (s *sealerSpec) application(document *section) {
	r, spec := s.r, document.sub("spec")
	choose := func(at value, chosen *[]string, given []string) {
		if len(given) == 0 {
			return
		}
		if len(*chosen) > 0 {
			r.warn(at, "overrides the list that the file gives elsewhere", "keep one of the two")
		}
		*chosen = given
	}
	commands, apps := spec.take("cmds"), spec.take("launchApps")
	choose(commands, &s.launch.Commands, r.commands(commands))
	choose(apps, &s.launch.Apps, r.appNames(apps))
	if len(s.launch.Commands) > 0 && apps.given() {
		r.warn(apps, "has no effect beside commands", "keep one of the two")
	}
	for _, item := range spec.items("configs") {
		config := r.section(item)
		name := r.appName(config.take("name"))
		app := plan.App{Env: r.variables(config.take("env")), Commands: r.commands(config.sub("launch").take("cmds"))}
		put(&s.launch.Overrides, name, app)
		for _, file := range config.items("files") {
			s.configs = append(s.configs, s.fileChange(r.section(file), plan.AppDir(name)))
		}
	}
}

func splitBars(text string) []string {
	return strings.FieldsFunc(text, func(c rune) bool { return c == '|' || c == ' ' })
}
