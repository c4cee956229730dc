// Package sbom lists what a cluster image holds, in CycloneDX. The list follows from the image alone, so every image has one.
package sbom

import (
	"bytes"
	"cmp"
	"context"
	"debug/buildinfo"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"path"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/plan"
)

// MediaType is that of what Of gives.
const MediaType = "application/vnd.cyclonedx+json"

// maxProgramSize bounds a program that is read for its modules, as it is held in memory. Kubernetes' have about 100 MB.
const maxProgramSize = 512 << 20

type document struct {
	Format      string `json:"bomFormat"`
	SpecVersion string `json:"specVersion"`
	Version     int    `json:"version"`
	Metadata    struct {
		Component component `json:"component"`
	} `json:"metadata"`
	Components   []component  `json:"components"`
	Dependencies []dependency `json:"dependencies"`
}

type component struct {
	Ref        string     `json:"bom-ref"`
	Type       string     `json:"type"`
	Name       string     `json:"name"`
	Version    string     `json:"version,omitempty"`
	PURL       string     `json:"purl,omitempty"`
	Hashes     []hash     `json:"hashes,omitempty"`
	Properties []property `json:"properties,omitempty"`
}

type hash struct {
	Algorithm string `json:"alg"`
	Content   string `json:"content"`
}

type property struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

type dependency struct {
	Ref       string   `json:"ref"`
	DependsOn []string `json:"dependsOn"`
}

// inventory holds components, and what each contains, by their references.
type inventory struct {
	components map[string]component
	contains   map[string][]string
}

func (v inventory) add(within string, c component) {
	v.components[c.Ref] = c
	v.contains[within] = append(v.contains[within], c.Ref)
}

// Of lists an image's programs with their Go modules, its charts and its container images. It holds no time and no name of the image.
func Of(ctx context.Context, store *image.Store, img *image.Image) (image.Attachment, error) {
	root, v := string(img.Digest), inventory{map[string]component{}, map[string][]string{}}
	for _, arch := range img.Architectures {
		for _, f := range img.Files(arch) {
			if err := cmp.Or(ctx.Err(), v.addFile(store, img, arch, f)); err != nil {
				return image.Attachment{}, fmt.Errorf("read %s for the SBOM: %w", f.Name, err)
			}
		}
		for _, c := range img.Containers(arch, plan.Master) {
			v.add(root, container(arch, c))
		}
	}
	doc := document{Format: "CycloneDX", SpecVersion: "1.5", Version: 1, Components: []component{}, Dependencies: []dependency{}}
	doc.Metadata.Component = component{Ref: root, Type: "container", Name: "cluster-image", Version: root, Hashes: hashes(img.Digest)}
	for _, ref := range slices.Sorted(maps.Keys(v.components)) {
		doc.Components = append(doc.Components, v.components[ref])
	}
	for _, ref := range slices.Sorted(maps.Keys(v.contains)) {
		doc.Dependencies = append(doc.Dependencies, dependency{ref, slices.Compact(slices.Sorted(slices.Values(v.contains[ref])))})
	}
	content, err := json.Marshal(doc)
	return image.Attachment{MediaType: MediaType, Content: content}, err
}

func (v inventory) addFile(store *image.Store, img *image.Image, arch string, f image.File) error {
	c := component{Ref: arch + "/file/" + f.Name, Type: "file", Name: f.Name, Hashes: hashes(f.Digest), Properties: architecture(arch)}
	if f.Component == image.Chart || f.Component == image.Rootfs || f.Size > maxProgramSize {
		v.add(string(img.Digest), c)
		return nil
	}
	program := bytes.NewBuffer(make([]byte, 0, f.Size+bytes.MinRead))
	if err := store.Extract(f, program); err != nil {
		return err
	}
	c.Type = "application"
	// Not every program is written in Go.
	if info, err := buildinfo.Read(bytes.NewReader(program.Bytes())); err == nil {
		c.Version = released(info.Main.Version)
		for _, m := range modules(info) {
			v.add(c.Ref, library(m))
		}
	}
	if f.Component == image.Kubernetes {
		c.Version = img.Kubernetes
		v.add(c.Ref, library(debug.Module{Path: "k8s.io/kubernetes", Version: img.Kubernetes}))
	}
	v.add(string(img.Digest), c)
	return nil
}

// modules lists those that are in a program and have a version, the standard library among them.
func modules(info *debug.BuildInfo) (found []debug.Module) {
	goVersion, _, _ := strings.Cut(strings.TrimPrefix(info.GoVersion, "go"), " ")
	for _, m := range append([]*debug.Module{&info.Main, {Path: "stdlib", Version: goVersion}}, info.Deps...) {
		m = cmp.Or(m.Replace, m)
		if m.Path != "" && released(m.Version) != "" {
			found = append(found, *m)
		}
	}
	return found
}

// released is empty for a module that was built from a directory.
func released(version string) string { return strings.TrimPrefix(version, "(devel)") }

func library(m debug.Module) component {
	purl := "pkg:golang/" + m.Path + "@" + url.QueryEscape(m.Version)
	return component{Ref: purl, Type: "library", Name: m.Path, Version: m.Version, PURL: purl}
}

func container(arch string, c image.Container) component {
	repository := image.Repository(c.Reference)
	tagged, _, _ := strings.Cut(c.Reference, "@")
	tag := strings.TrimPrefix(tagged[len(repository):], ":")
	qualifiers := url.Values{"arch": {arch}, "repository_url": {repository}}
	if tag != "" {
		qualifiers.Set("tag", tag)
	}
	return component{
		Ref: arch + "/container/" + c.Reference, Type: "container", Name: repository, Version: tag,
		PURL:   "pkg:oci/" + path.Base(repository) + "@" + url.QueryEscape(string(c.Manifest)) + "?" + qualifiers.Encode(),
		Hashes: hashes(c.Manifest), Properties: architecture(arch),
	}
}

func hashes(d image.Digest) []hash {
	return []hash{{"SHA-256", strings.TrimPrefix(string(d), "sha256:")}}
}

func architecture(arch string) []property { return []property{{"sealer:architecture", arch}} }
