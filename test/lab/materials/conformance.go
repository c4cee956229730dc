package materials

import (
	"context"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	v1 "github.com/opencontainers/image-spec/specs-go/v1"
)

// TestImageRegistry is where upstream's tests look for their images.
const TestImageRegistry = "registry.k8s.io/" + testImageFolder

const testImageFolder = "e2e-test-images"

// Suite is upstream's end-to-end tests.
type Suite struct {
	// Program is the path of e2e.test.
	Program string
	// Images are the full names of the images that GatherConformance has added.
	Images []string
}

// GatherConformance builds e2e.test from the set's Kubernetes, and adds the images that its conformance tests run,
// under the tags that they ask for. The test programs are upstream's; what upstream takes from Alpine and Docker Hub is Debian's.
func (set *Set) GatherConformance(ctx context.Context) (Suite, error) {
	g, err := newGatherer(set.Arch)
	if err != nil {
		return Suite{}, err
	}
	tests := kubernetesBuild(set.Kubernetes, map[string]string{"e2e.test": kubernetesModule + "/test/e2e"})
	tests.Tests = true
	dir, err := g.build(ctx, "e2e", tests)
	if err != nil {
		return Suite{}, err
	}
	suite := Suite{Program: filepath.Join(dir, "e2e.test")}
	recipes, err := g.testImages(ctx, set.Kubernetes)
	if err != nil {
		return Suite{}, err
	}
	wanted, err := run(ctx, dir, suite.Program, "--list-images")
	if err != nil {
		return Suite{}, err
	}
	for name := range strings.FieldsSeq(wanted) {
		repository, tag, _ := strings.Cut(strings.TrimPrefix(name, TestImageRegistry+"/"), ":")
		if r, found := recipes[repository]; found {
			// A test that moves a pod between two tags of an image expects its ID to change.
			r.config.Labels = map[string]string{v1.AnnotationVersion: tag}
			if err := g.addImage(ctx, set, path.Join(testImageFolder, repository)+":"+tag, r.config, r.layers...); err != nil {
				return Suite{}, err
			}
			suite.Images = append(suite.Images, name)
		}
	}
	// A cluster image gives etcd only to masters, and one test runs it on a worker.
	set.Alias("etcd", testImageFolder+"/etcd:"+set.EtcdTag)
	suite.Images = append(suite.Images, TestImageRegistry+"/etcd:"+set.EtcdTag)
	return suite, nil
}

type imageRecipe struct {
	config v1.ImageConfig
	layers []layer
}

const nginxConfig = `user root;
daemon off;
error_log stderr;
events {}
http { access_log off; server { listen 80; root /usr/share/nginx/html; } }
`

// testImages follows the Dockerfiles in upstream's test/images.
func (g gatherer) testImages(ctx context.Context, kubernetes string) (map[string]imageRecipe, error) {
	programs := programsOf(kubernetesModule+"/test/images", "agnhost", "nonewprivs")
	maps.Copy(programs, programsOf("k8s.io", "sample-apiserver"))
	built, err := g.build(ctx, "test-images", kubernetesBuild(kubernetes, programs))
	if err != nil {
		return nil, err
	}
	module, err := downloadModule(ctx, kubernetesModule, kubernetes)
	if err != nil {
		return nil, err
	}
	busybox, err := g.busyboxLayer(ctx)
	if err != nil {
		return nil, err
	}
	// Debian's busybox shell runs its applets in place of other programs, and keeps from them variables with names such as data-1.
	bash, err := g.debian(ctx, "bash", "bash-static")
	if err != nil {
		return nil, err
	}
	busybox = append(layer{{Name: "bin/sh", From: filepath.Join(bash, "bin/bash-static")}}, busybox...)
	tools, err := g.toolsLayer(ctx)
	if err != nil {
		return nil, err
	}
	source := func(image, file string) member {
		return member{Name: path.Base(file), From: filepath.Join(module.Dir, "test/images", image, file)}
	}
	agnhost := []layer{
		busybox,
		tools,
		{
			{Name: "agnhost", From: filepath.Join(built, "agnhost")},
			{Name: "agnhost-2", Link: "agnhost"},
			{Name: "uploads"},
			source("agnhost", "porter/localhost.crt"),
			source("agnhost", "porter/localhost.key"),
			{
				Name: "etc/passwd",
				Mode: 0o644,
				Text: "root:x:0:0::/:/bin/sh\nuser-defined-in-image:x:1000:1000::/:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n",
			},
			{
				Name: "etc/group",
				Mode: 0o644,
				Text: "root:x:0:\nuser-defined-in-image:x:1000:\ngroup-defined-in-image:x:50000:user-defined-in-image\nnogroup:x:65534:\n",
			},
		},
	}
	picture := func(name string) imageRecipe {
		files := layer{source(name, fmt.Sprintf("html/%s.jpg", name)), source(name, "html/data.json")}
		return imageRecipe{
			v1.ImageConfig{Entrypoint: []string{"/agnhost"}, Cmd: []string{"test-webserver"}},
			append(slices.Clone(agnhost), files),
		}
	}
	shell := v1.ImageConfig{Cmd: []string{"sh"}}
	return map[string]imageRecipe{
		"agnhost":           {v1.ImageConfig{Entrypoint: []string{"/agnhost"}, Cmd: []string{"pause"}}, agnhost},
		"kitten":            picture("kitten"),
		"nautilus":          picture("nautilus"),
		"busybox":           {shell, []layer{busybox}},
		"nonroot":           {v1.ImageConfig{User: "1234", Cmd: shell.Cmd}, []layer{busybox}},
		"glibc-dns-testing": {shell, []layer{busybox, tools}},
		"nginx": {v1.ImageConfig{Cmd: []string{"nginx"}},
			[]layer{busybox, tools, {{Name: "etc/nginx/nginx.conf", Text: nginxConfig}, {Name: "var/lib/nginx"}}}},
		"nonewprivs": {v1.ImageConfig{Cmd: []string{"nnp"}},
			[]layer{busybox, {{Name: "usr/local/bin/nnp", From: filepath.Join(built, "nonewprivs"), Mode: 0o6755}}}},
		"sample-apiserver": {v1.ImageConfig{Entrypoint: []string{"/sample-apiserver"}},
			[]layer{busybox, {{Name: "sample-apiserver", From: filepath.Join(built, "sample-apiserver")}}}},
	}, nil
}

var documentation = regexp.MustCompile(`^usr/share/(doc|info|locale|man)/`)

// toolsLayer goes over busybox.
func (g gatherer) toolsLayer(ctx context.Context) (layer, error) {
	root, err := g.debianWithDependencies(
		ctx,
		"test-tools",
		"bash",
		"bind9-dnsutils",
		"curl",
		"iproute2",
		"libc-bin",
		"netcat-openbsd",
		"nginx",
		"socat",
	)
	if err != nil {
		return nil, err
	}
	files, err := filesOf(root, func(name string) bool { return !documentation.MatchString(name) })
	return append(layer{{Name: "bin/nc", Link: "nc.openbsd"}}, files...), err
}
