package source

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/image/rootfs"
	"github.com/sealer-seed/sealer/plan"
)

// sealerImage is one architecture of an image that the original sealer made.
type sealerImage struct {
	arch    string
	product plan.Product
	// appsAlone means that it was made to be run on a cluster, and brings none.
	appsAlone bool
	// unpack lays all its layers into a directory.
	unpack func(context.Context, rootfs.Dir) error
}

// sealerObject describes an image of sealer 0.8 or before.
type sealerObject struct {
	Spec struct {
		Layers []struct{ ID, Type, Value string }
		Config struct {
			Type   string `json:"image_type"`
			Cmd    struct{ Parent, Current []string }
			Args   struct{ Parent, Current map[string]string }
			Labels map[string]string
		} `json:"image_config"`
		Platform struct{ Architecture string }
	}
	Architecture string
}

func (o sealerObject) describe(platform *sealerImage) {
	config := o.Spec.Config
	p := plan.Product{Inherited: config.Cmd.Parent, Commands: config.Cmd.Current, Labels: config.Labels, Env: map[string]string{}}
	maps.Copy(p.Env, config.Args.Parent)
	maps.Copy(p.Env, config.Args.Current)
	// Still earlier, a command was a layer.
	for _, layer := range o.Spec.Layers {
		if layer.Type == "CMD" && len(config.Cmd.Parent)+len(config.Cmd.Current) == 0 {
			p.Commands = append(p.Commands, layer.Value)
		}
	}
	// Such an image still lists the commands of the base that it left out.
	if config.Type == "application" {
		platform.appsAlone, p.Inherited = true, nil
	}
	platform.product = p
}

// annotationExtension, on a manifest, describes an image of sealer 0.9 or later.
const annotationExtension = "sealer.image.extension"

// labelCNI, before an app's name, is the label that CNI gave an image.
const labelCNI = "cluster.alpha.sealer.io/kube-cni-"

type sealerExtension struct {
	Type         string
	Applications []sealerApp
	Launch       struct {
		Cmds []string
		Apps []string `json:"app_names"`
	}
	Env, Labels map[string]string
}

type sealerApp struct {
	Name, Type string
	// LaunchFiles is the earlier name of Files.
	Files, LaunchFiles []string
	// Cmds are the words of one command.
	Cmds []string
	Env  map[string]string
}

// launch gives the app's commands, and the directory that they run in.
func (a sealerApp) launch() (commands []string, dir string) {
	switch {
	case len(a.Cmds) > 0:
		return []string{strings.Join(a.Cmds, " ")}, plan.AppDir(a.Name)
	// A chart is the app's directory, whatever its files say. So were the manifests, until Files came to list them.
	case a.Type == HelmApp || (a.Type == KubeApp && len(a.Files) == 0):
		return AppCommands(a.Name, a.Type, []string{"."}), "."
	}
	return AppCommands(a.Name, a.Type, slices.Concat(a.Files, a.LaunchFiles)), "."
}

func (e sealerExtension) describe(platform *sealerImage) error {
	if runtime := e.Labels["cluster.alpha.sealer.io/cluster-runtime-type"]; runtime != "" && runtime != "kubernetes" {
		return fmt.Errorf("it installs %.40q, and only kubeadm's Kubernetes can be run", runtime)
	}
	p := plan.Product{Commands: e.Launch.Cmds, Env: e.Env, Labels: e.Labels, Apps: map[string]plan.App{}, WorkDirs: map[string]string{}}
	if len(p.Commands) == 0 {
		p.Launch = e.Launch.Apps
	}
	for _, app := range e.Applications {
		commands, dir := app.launch()
		p.Apps[app.Name], p.WorkDirs[app.Name] = plan.App{Commands: commands, Env: app.Env}, dir
	}
	p.Network = slices.ContainsFunc(p.Launch, func(app string) bool { return e.Labels[labelCNI+app] != "" })
	platform.product, platform.appsAlone = p, e.Type == "app-installer"
	return nil
}

// convert makes a cluster image of sealer's. Its Docker stays behind, so containerd, runc and the CNI plugins are fetched.
func convert(ctx context.Context, store *image.Store, platforms []sealerImage, o BuildOptions) (*image.Image, error) {
	asked, err := resolveArchitectures(o.Architectures)
	if err != nil {
		return nil, err
	}
	contents := image.NewContents(image.Versions{})
	o.Architectures = nil
	for _, platform := range platforms {
		if !slices.Contains(asked, platform.arch) {
			continue
		}
		o.Progress("converting sealer's image for " + platform.arch)
		contents.Product, o.Architectures = platform.product, append(o.Architectures, platform.arch)
		err := InTempDir(store, func(dir rootfs.Dir) error {
			if err := platform.unpack(ctx, dir); err != nil {
				return err
			}
			_, noHelm := dir.Stat("bin/helm")
			o.Helm = noHelm != nil && NeedsHelm(platform.product)
			return takeRootfs(store, dir, platform, &contents, o.Progress)
		})
		if err != nil {
			return nil, err
		}
	}
	if len(o.Architectures) == 0 {
		return nil, fmt.Errorf("it has nothing for %s", strings.Join(asked, " or "))
	}
	return CompleteProduct(ctx, store, contents, o)
}

// leftBehind is what only sealer's own installer used.
var leftBehind = []string{"registry", "cri", "images", "bin/seautil", "bin/kubeadm", "bin/kubelet", "bin/kubectl"}

func takeKubernetes(store *image.Store, dir rootfs.Dir, arch string, contents *image.Contents) error {
	for _, name := range []string{"kubeadm", "kubelet", "kubectl"} {
		program, err := dir.Open("bin/" + name)
		if err != nil {
			return fmt.Errorf("it has no bin/%s, and only kubeadm's Kubernetes can be run", name)
		}
		f, err := store.PutFile(name, image.Kubernetes, program)
		if err := errors.Join(err, program.Close()); err != nil {
			return err
		}
		contents.Put(arch, f)
	}
	return nil
}

func takeRootfs(store *image.Store, dir rootfs.Dir, platform sealerImage, contents *image.Contents, note func(string)) error {
	arch, appsAlone := platform.arch, platform.appsAlone
	if !appsAlone {
		if err := takeKubernetes(store, dir, arch, contents); err != nil {
			return err
		}
	}
	if err := takeRegistry(store, dir.FS(), arch, appsAlone, contents, note); err != nil {
		return err
	}
	for _, pattern := range []string{"etc/kubeadm.yml*", "scripts/init*.sh", "plugins/*.so"} {
		if unused, _ := fs.Glob(dir.FS(), pattern); len(unused) > 0 {
			note("warning: the agents do not use the image's " + strings.Join(unused, ", "))
		}
	}
	for _, name := range leftBehind {
		if err := dir.RemoveAll(name); err != nil {
			return err
		}
	}
	return PutRootfs(store, dir, arch, contents)
}
