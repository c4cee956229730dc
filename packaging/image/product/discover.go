package product

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/distribution/reference"
	"go.yaml.in/yaml/v3"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/image/rootfs"
	"github.com/sealer-seed/sealer/packaging/image/source"
	"github.com/sealer-seed/sealer/plan"
)

// searched are the directories in which every `image` is taken for a container image. Elsewhere only those of pods are.
var searched = []string{"manifests", "charts", plan.AppDir("")}

// findings are the charts among an image's files, and the container images that the files name.
type findings struct {
	files fs.FS
	spec  plan.Spec
	note  func(string)
	// images gives the file that names each.
	images map[string]string
	// charts gives each packaged chart by its name.
	charts map[string][]byte
	// local are the lines of lists that need no registry.
	local []string
}

// discover searches the usual directories, and the files that the Kubefile has copied to any other.
func discover(files fs.FS, copied sets.Set[string], spec plan.Spec, note func(string)) (*findings, error) {
	f := &findings{files: files, spec: spec, note: note, images: map[string]string{}, charts: map[string][]byte{}}
	return f, fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		inside := slices.ContainsFunc(searched, func(dir string) bool { return strings.HasPrefix(name+"/", dir+"/") })
		switch {
		case err != nil:
			return err
		case path.Base(strings.TrimSuffix(name, templateSuffix)) == "imageList" && !entry.IsDir():
			err = f.inList(name)
		case path.Base(name) == "imageListWithAuth.yaml":
			err = errors.New("it would put passwords in the image; name its images in imageList, and use `sealer-seed login`")
		case entry.IsDir() && name != "." && isChart(files, name) && (inside || copied.Has(name+"/Chart.yaml")):
			if err = f.inChart(name); err == nil {
				return fs.SkipDir
			}
		case entry.IsDir() || (!inside && !copied.Has(name)):
			return nil
		case (path.Ext(name) == ".tgz" && strings.HasPrefix(name, "charts/")) || isPackagedChart(files, name):
			err = f.inChart(name)
		case kindOf(name) == source.KubeApp && inside:
			var text string
			if text, err = f.text(name); err == nil {
				f.inYAML(name, text)
			}
		case kindOf(name) == source.KubeApp:
			f.inPods(name)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		return nil
	})
}

// text renders a template with the image's own defaults.
func (f *findings) text(name string) (string, error) {
	text, err := readText(f.files, name)
	if err == nil && strings.HasSuffix(name, templateSuffix) {
		text, _, err = renderTemplate(name, text, f.spec)
	}
	return text, err
}

func (f *findings) inList(name string) error {
	text, err := f.text(name)
	for i, line := range strings.Split(text, "\n") {
		line, _, _ = strings.Cut(line, "#")
		line = strings.TrimSpace(line)
		if source.IsLocalImage(line) {
			f.addLocal(name, line)
		} else if line != "" && !f.add(name, strings.TrimPrefix(line, "docker://")) {
			return fmt.Errorf("line %d is not the name of one container image", i+1)
		}
	}
	return err
}

func (f *findings) add(file, text string) bool {
	named, err := reference.ParseNormalizedNamed(text)
	if err != nil {
		return false
	}
	if _, pinned := named.(reference.Digested); pinned && reference.Domain(named) == plan.SeaHub {
		f.note(
			fmt.Sprintf(
				"warning: %s: a pod that names %s by its digest needs its registry; name it by its tag there",
				file,
				reference.FamiliarName(named),
			),
		)
		if _, tagged := named.(reference.Tagged); !tagged {
			return true
		}
	}
	f.images[reference.TagNameOnly(named).String()] = file
	return true
}

// walkYAML visits each value of each document with the keys that lead to it, as in .spec.containers.image.
func walkYAML(text string, visit func(keys string, value *yaml.Node)) error {
	var walk func(keys string, n *yaml.Node)
	walk = func(keys string, n *yaml.Node) {
		if n.Kind == yaml.ScalarNode {
			visit(keys, n)
		}
		for i, child := range n.Content {
			if n.Kind != yaml.MappingNode {
				walk(keys, child)
			} else if i%2 == 1 {
				walk(keys+"."+n.Content[i-1].Value, child)
			}
		}
	}
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		walk("", &document)
	}
}

func (f *findings) addValue(file string, value *yaml.Node) {
	if value.Value != "" && !f.add(file, value.Value) {
		f.note(fmt.Sprintf("warning: %s:%d: the image's name cannot be read, so it is not packed; put it in imageList", file, value.Line))
	}
}

func (f *findings) inYAML(file, text string) {
	err := walkYAML(text, func(keys string, value *yaml.Node) {
		if strings.HasSuffix(keys, ".image") {
			f.addValue(file, value)
		}
	})
	if err != nil {
		f.note(fmt.Sprintf("warning: %s: not all of its images are packed: %v", file, err))
	}
}

// inPods reads a file that need not be a manifest, so it passes over one that cannot be read.
func (f *findings) inPods(file string) {
	text, _ := f.text(file)
	_ = walkYAML(text, func(keys string, value *yaml.Node) {
		if strings.HasSuffix(keys, ".containers.image") || strings.HasSuffix(keys, ".initContainers.image") {
			f.note("packing the container images of " + file)
			f.addValue(file, value)
		}
	})
}

// inChart renders a chart, which is a directory or a package, with its default values.
func (f *findings) inChart(name string) error {
	packed, err := f.packChart(name)
	if err != nil {
		return err
	}
	files, err := loader.LoadArchiveFiles(bytes.NewReader(packed))
	if err != nil {
		return err
	}
	for _, file := range files {
		if plain, isTemplate := strings.CutSuffix(file.Name, templateSuffix); isTemplate {
			text, _, err := renderTemplate(path.Join(name, file.Name), string(file.Data), f.spec)
			file.Name, file.Data = plain, []byte(text)
			if err != nil {
				return err
			}
		}
	}
	chart, err := loader.LoadFiles(files)
	if err != nil {
		return err
	}
	f.charts[chart.Name()] = packed
	capabilities := chartutil.DefaultCapabilities.Copy()
	if version, err := chartutil.ParseKubeVersion(f.spec.Image.Kubernetes); err == nil {
		capabilities.KubeVersion = *version
	}
	var values chartutil.Values
	var rendered map[string]string
	if err = chartutil.ProcessDependenciesWithMerge(chart, chartutil.Values{}); err == nil {
		// A schema may refer to the network.
		values, err = chartutil.ToRenderValuesWithSchemaValidation(
			chart,
			nil,
			chartutil.ReleaseOptions{Name: chart.Name(), Namespace: "default", IsInstall: true},
			capabilities,
			true,
		)
	}
	if err == nil {
		// Values that a site must give are no reason to stop. Helm logs their names.
		rendered, err = engine.Engine{LintMode: true}.Render(chart, values)
	}
	for _, template := range slices.Sorted(maps.Keys(rendered)) {
		if kindOf(template) == source.KubeApp && !strings.Contains(template, "/templates/tests/") {
			f.inYAML(template, rendered[template])
		}
	}
	return err
}

func (f *findings) packChart(name string) ([]byte, error) {
	if !isChart(f.files, name) {
		return fs.ReadFile(f.files, name)
	}
	dir, err := fs.Sub(f.files, name)
	if err != nil {
		return nil, err
	}
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	err = errors.Join(rootfs.Pack(zipped, dir, "chart"), zipped.Close())
	return packed.Bytes(), err
}

// missingFrom lists the images that are to be fetched. One in sealer's registry can only be another under that name.
func (f *findings) missingFrom(held []image.Container) (missing []string, _ error) {
	known := slices.Sorted(maps.Keys(f.images))
	for _, name := range known {
		inHub := strings.HasPrefix(name, plan.SeaHub+"/")
		standsIn := func(other string) bool {
			return (other == name && !inHub) ||
				(image.PathInHub(other) == image.PathInHub(name) && inHub != strings.HasPrefix(other, plan.SeaHub+"/"))
		}
		if slices.ContainsFunc(held, func(c image.Container) bool { return c.Reference == name || standsIn(c.Reference) }) {
			continue
		}
		switch {
		case !inHub:
			missing = append(missing, name)
		case !slices.ContainsFunc(known, standsIn):
			return nil, fmt.Errorf("%s names %s, and nothing says where that comes from; put its real name in imageList", f.images[name], name)
		}
	}
	return missing, nil
}
