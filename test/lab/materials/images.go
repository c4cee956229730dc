package materials

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/sealer-seed/sealer/packaging/image/source"
	"github.com/sealer-seed/sealer/plan"
)

// Image is a container image for Linux.
type Image struct {
	// Repository is the image's name without its registry.
	Repository, Tag, Arch string
	Config                v1.ImageConfig
	Layers                []Blob
}

// addImage archives the layers, and adds the image of that name, REPOSITORY:TAG, to the set.
func (g gatherer) addImage(ctx context.Context, set *Set, name string, config v1.ImageConfig, layers ...layer) error {
	image := Image{Arch: g.arch, Config: config}
	image.Repository, image.Tag, _ = strings.Cut(name, ":")
	image.Config.Env, image.Config.WorkingDir = []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}, "/"
	for _, members := range layers {
		blob, err := g.archive(ctx, "layer", members...)
		if err != nil {
			return fmt.Errorf("image %s: %w", name, err)
		}
		image.Layers = append(image.Layers, blob)
	}
	set.Images = append(set.Images, image)
	return nil
}

// Has reports whether the set has the image REPOSITORY:TAG.
func (set *Set) Has(name string) bool {
	return slices.ContainsFunc(set.Images, func(i Image) bool { return i.Repository+":"+i.Tag == name })
}

// Alias gives the image of a repository a second name, REPOSITORY:TAG.
func (set *Set) Alias(repository, name string) {
	image := set.Images[slices.IndexFunc(set.Images, func(i Image) bool { return i.Repository == repository })]
	image.Repository, image.Tag, _ = strings.Cut(name, ":")
	set.Images = append(set.Images, image)
}

// addImages puts each program where upstream's image has it.
func (g gatherer) addImages(ctx context.Context, set *Set, pins source.Required, programs string) error {
	libc, err := g.libcLayer(ctx)
	if err != nil {
		return err
	}
	netfilter, err := g.netfilterLayer(ctx)
	if err != nil {
		return err
	}
	for _, name := range containerPrograms {
		layers := []layer{libc}
		if name == "kube-proxy" {
			layers = append(layers, netfilter)
		}
		layers = append(layers, layer{{Name: "usr/local/bin/" + name, From: filepath.Join(programs, name)}})
		if err := g.addImage(ctx, set, name+":"+pins.Kubernetes, v1.ImageConfig{Cmd: []string{name}}, layers...); err != nil {
			return err
		}
	}
	busybox, err := g.busyboxLayer(ctx)
	if err != nil {
		return err
	}
	if err := g.addImage(ctx, set, "library/busybox:lab", v1.ImageConfig{Cmd: []string{"sh"}}, busybox); err != nil {
		return err
	}
	if err := g.addEtcd(ctx, set, pins.EtcdTag); err != nil {
		return err
	}
	if err := g.addCoreDNS(ctx, set, pins.CoreDNSTag); err != nil {
		return err
	}
	return g.addPause(ctx, set, pins.PauseTag)
}

// debianEtcdTag is the release in Debian 12. Those before 3.5 are no Go modules.
const debianEtcdTag = "3.4.23-0"

// addEtcd gives the image only the tool that restores a snapshot: some of upstream's images of 3.5 have no etcdutl.
func (g gatherer) addEtcd(ctx context.Context, set *Set, tag string) error {
	config := v1.ImageConfig{Cmd: []string{"/usr/local/bin/etcd"}}
	if plan.Before(tag, "3.5") {
		root, err := g.debian(ctx, "etcd", "etcd-server", "etcd-client")
		if err != nil {
			return err
		}
		libc, err := g.libcLayer(ctx)
		if err != nil {
			return err
		}
		set.EtcdTag = debianEtcdTag
		return g.addImage(ctx, set, "etcd:"+set.EtcdTag, config, libc,
			layer{{Name: "usr/local/bin/etcd", From: root + "/usr/bin/etcd"}, {Name: "usr/local/bin/etcdctl", From: root + "/usr/bin/etcdctl"}})
	}
	tool := "etcdutl"
	if plan.Before(tag, "3.6") {
		tool = "etcdctl"
	}
	version, _, _ := strings.Cut(tag, "-")
	files := skeleton()
	for _, program := range []struct{ name, module string }{{"etcd", "server"}, {tool, tool}} {
		module := "go.etcd.io/etcd/" + program.module + "/v3"
		dir, err := g.build(ctx, program.name, goBuild{Module: module, Version: "v" + version, Programs: map[string]string{program.name: module}})
		if err != nil {
			return err
		}
		files = append(files, member{Name: "usr/local/bin/" + program.name, From: filepath.Join(dir, program.name)})
	}
	set.EtcdTag = tag
	return g.addImage(ctx, set, "etcd:"+tag, config, files)
}

// coreDNSPlugins are those that the installer's Corefiles name. The others would triple the time of a build.
var coreDNSPlugins = []string{
	"bind",
	"cache",
	"errors",
	"forward",
	"health",
	"hosts",
	"kubernetes",
	"loadbalance",
	"loop",
	"metrics",
	"ready",
	"reload",
}

// bindLowPorts is cap_net_bind_service=ep as the kernel stores it. A process that is not root
// keeps a capability across exec only when its file carries it.
var bindLowPorts = []byte{0x01, 0, 0, 0x02, 0, 0x04, 0, 0, 19: 0}

func (g gatherer) addCoreDNS(ctx context.Context, set *Set, tag string) error {
	const module = "github.com/coredns/coredns"
	main := fmt.Sprintf("package main\nimport %q\n", module+"/coremain")
	for _, plugin := range coreDNSPlugins {
		main += fmt.Sprintf("import _ %q\n", module+"/plugin/"+plugin)
	}
	recipe := goBuild{Module: module, Version: tag}
	if !plan.Before(tag, "1.14") {
		recipe = besideKubernetes(module, tag)
	}
	recipe.Programs, recipe.Main = map[string]string{"coredns": "."}, main+"func main() { coremain.Run() }\n"
	dir, err := g.build(ctx, "coredns", recipe)
	if err != nil {
		return err
	}
	return g.addImage(ctx, set, "coredns/coredns:"+tag, v1.ImageConfig{User: "65532:65532", Entrypoint: []string{"/coredns"}},
		append(skeleton(), member{Name: "coredns", From: filepath.Join(dir, "coredns"), Capability: bindLowPorts}))
}

// addPause compiles the pause.c of the lab's usual Kubernetes, whatever the tag.
func (g gatherer) addPause(ctx context.Context, set *Set, tag string) error {
	dir, err := g.entry(ctx, "pause-"+g.arch, Kubernetes, func(dir string) error {
		module, err := downloadModule(ctx, kubernetesModule, Kubernetes)
		if err != nil {
			return err
		}
		_, err = run(ctx, dir, g.triplet+"-gcc", "-Os", "-static", "-s", "-o", "pause", filepath.Join(module.Dir, "build/pause/linux/pause.c"))
		return err
	})
	if err != nil {
		return err
	}
	return g.addImage(
		ctx,
		set,
		"pause:"+tag,
		v1.ImageConfig{User: "65535:65535", Entrypoint: []string{"/pause"}},
		layer{{Name: "pause", From: filepath.Join(dir, "pause")}},
	)
}
