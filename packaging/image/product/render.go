package product

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"text/template"

	"github.com/Masterminds/sprig/v3"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/sealer-seed/sealer/internal/userfiles"
	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/image/rootfs"
	"github.com/sealer-seed/sealer/packaging/image/source"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/clusterfile"
)

const (
	templateSuffix = ".tmpl"
	// maxRendered keeps the spec within one entry of the log.
	maxRendered = 1 << 20
)

// templated are the directories whose templates are rendered.
var templated = []string{"etc", "manifests", "charts", "scripts", "plugins", plan.AppDir("")}

// Result is what Render makes.
type Result struct {
	plan.Rendered
	// Made lists the paths of the Configs that replace no file of the image.
	Made []string
}

// Render makes the files and scripts that follow from an image and a spec. Templates come first, so a Config can change their result.
func Render(store *image.Store, img *image.Image, spec plan.Spec, note func(string)) (rendered Result, _ error) {
	err := source.InTempDir(store, func(dir rootfs.Dir) (err error) {
		if err := layOver(store, dir, img, img.Architectures[0]); err != nil {
			return err
		}
		rendered, err = render(dir.FS(), spec, note)
		return err
	})
	return rendered, err
}

func render(files fs.FS, spec plan.Spec, note func(string)) (Result, error) {
	r := Result{Rendered: plan.Rendered{Input: spec.RenderInput(), Files: map[string]string{}}}
	read := func(name string) (string, error) {
		if text, changed := r.Files[name]; changed {
			return text, nil
		}
		return readText(files, name)
	}
	var plugins []string
	var lacking []error
	manifests := sets.New[string]()
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		plain, isTemplate := strings.CutSuffix(name, templateSuffix)
		if path.Dir(name) == "plugins" && kindOf(name) == source.KubeApp {
			plugins = append(plugins, plain)
		}
		if err == nil && entry.Type().IsRegular() && kindOf(name) == source.KubeApp {
			manifests.Insert(plain)
		}
		if err != nil || entry.IsDir() || !isTemplate ||
			!slices.ContainsFunc(templated, func(dir string) bool { return strings.HasPrefix(name, dir+"/") }) ||
			plain == "etc/kubeadm.yml" {
			return err
		}
		text, err := read(name)
		var unset []string
		if err == nil {
			r.Files[plain], unset, err = renderTemplate(name, text, spec)
		}
		if len(unset) > 0 {
			lacking = append(
				lacking,
				fmt.Errorf(
					"the image's %s prints %s, which spec.env does not set; set each there, as %s= if empty is meant",
					name,
					strings.Join(unset, ", "),
					unset[0],
				),
			)
		}
		return err
	})
	if err := errors.Join(append(lacking, err)...); err != nil {
		return r, err
	}
	for _, c := range spec.Configs {
		if _, err := read(c.Path); errors.Is(err, fs.ErrNotExist) && !c.Merge {
			r.Made = append(r.Made, c.Path)
			note(fmt.Sprintf("warning: the image has no %s; its Config makes one, which only a command or a script that names it will read", c.Path))
		}
		c.Data = spec.WithSecrets(c.Data)
		text, err := configure(c, read)
		r.Files[c.Path] = text
		if err != nil {
			return r, fmt.Errorf("the Config for %s: %w", c.Path, err)
		}
		manifests.Insert(c.Path)
	}
	if spec.Network.Plugin == plan.PluginNone {
		for _, pods := range spec.Network.PodRanges() {
			if err := r.fitCalicoPools(sets.List(manifests), read, pods, spec.Network.DualStack(), note); err != nil {
				return r, err
			}
		}
	}
	for _, name := range slices.Compact(plugins) {
		text, readErr := read(name)
		scripts, warnings, err := clusterfile.ParseScripts("the image's "+name, []byte(text))
		if err := errors.Join(readErr, err); err != nil {
			return r, err
		}
		for _, warning := range warnings {
			note("warning: " + warning.String())
		}
		for _, script := range scripts {
			script.Name = name + ":" + script.Name
			r.Scripts = append(r.Scripts, script)
		}
	}
	size := 0
	for _, text := range r.Files {
		size += len(text)
	}
	if size > maxRendered {
		return r, fmt.Errorf("templates and Configs make %d bytes, and the limit is %d; keep what varies in a small file", size, maxRendered)
	}
	return r, nil
}

// readText gives one of an image's files as UTF-8, with Unix line endings.
func readText(files fs.FS, name string) (string, error) {
	file, err := files.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return userfiles.Document(file, rootfs.MaxSize)
}

// renderTemplate has sprig's functions, but for those that read this machine or its clock.
func renderTemplate(name, text string, spec plan.Spec) (_ string, unset []string, _ error) {
	app := ""
	if inApps, ok := strings.CutPrefix(name, plan.AppDir("")+"/"); ok {
		app, _, _ = strings.Cut(inApps, "/")
	}
	variables := spec.AppVariables(app)
	parsed, err := template.New(name).Option("missingkey=zero").Funcs(sprig.HermeticTxtFuncMap()).Parse(text)
	var out strings.Builder
	if err == nil {
		markUnset(parsed, variables)
		err = parsed.Execute(&out, variables)
	}
	text, unset = takeMarks(out.String())
	return text, unset, err
}
