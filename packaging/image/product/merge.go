package product

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/image/rootfs"
	"github.com/sealer-seed/sealer/packaging/image/source"
	"github.com/sealer-seed/sealer/plan"
)

// Merge lays images of apps alone over a base, for the architectures that all of them have. Their apps are launched after the base's.
// It fetches only Helm, if they need it and the base has none. It does not tag the image.
func Merge(ctx context.Context, store *image.Store, base *image.Image, apps []image.Entry, o source.BuildOptions) (*image.Image, error) {
	o.Architectures = slices.Clone(base.Architectures)
	merged := clone(base.Product)
	for _, e := range apps {
		if !e.Image.AppsAlone() {
			return nil, fmt.Errorf("%s has a Kubernetes of its own; only the first image may", e.Reference)
		}
		if constraint := e.Image.Product.Labels[labelKubeVersion]; constraint != "" {
			if err := checkVersion(constraint, base.Kubernetes); err != nil {
				return nil, fmt.Errorf("%s has KUBEVERSION %s: %w", e.Reference, constraint, err)
			}
		}
		o.Architectures = slices.DeleteFunc(o.Architectures, func(arch string) bool { return !slices.Contains(e.Image.Architectures, arch) })
		if len(o.Architectures) == 0 {
			return nil, fmt.Errorf("%s shares no architecture with the images before it; build it with --arch", e.Reference)
		}
		mergeProduct(&merged, e)
	}
	contents := base.Contents(o.Architectures)
	contents.Product, o.Helm = merged, source.NeedsHelm(merged)
	for _, arch := range o.Architectures {
		err := source.InTempDir(store, func(dir rootfs.Dir) error {
			if err := layOver(store, dir, base, arch); err != nil {
				return err
			}
			for _, e := range apps {
				if err := layOver(store, dir, e.Image, arch); err != nil {
					return err
				}
				o.Helm = addParts(&contents, e.Image, arch) || o.Helm
			}
			return source.PutRootfs(store, dir, arch, &contents)
		})
		if err != nil {
			return nil, err
		}
	}
	return source.CompleteProduct(ctx, store, contents, o)
}

func mergeProduct(into *plan.Product, e image.Entry) {
	p := e.Image.Product
	maps.Copy(into.Env, p.Env)
	maps.Copy(into.Labels, p.Labels)
	maps.Copy(into.Apps, p.Apps)
	maps.Copy(into.WorkDirs, p.WorkDirs)
	into.Network = into.Network || p.Network
	launch := p.Launch
	// An image's own commands run before any app, and these must come after the base's, which may be the pod network.
	if commands := slices.Concat(p.Inherited, p.Commands); len(commands) > 0 {
		name, _, _ := strings.Cut(path.Base(e.Reference), ":")
		name += "-commands"
		into.Apps[name], into.WorkDirs[name] = plan.App{Commands: commands}, "."
		launch = slices.Concat([]string{name}, launch)
	}
	for _, name := range launch {
		if !slices.Contains(into.Launch, name) {
			into.Launch = append(slices.Clip(into.Launch), name)
		}
	}
}

// layOver unpacks an image's files, in place of any app of the same name as one of its own.
func layOver(store *image.Store, dir rootfs.Dir, img *image.Image, arch string) error {
	layer, hasFiles := img.Rootfs(arch)
	if !hasFiles {
		return nil
	}
	for name := range img.Product.Apps {
		if err := dir.RemoveAll(plan.AppDir(name)); err != nil {
			return err
		}
	}
	return store.Stream(layer, dir.Unpack)
}

// addParts adds an image's charts and container images. One that Kubernetes itself runs stays the base's.
func addParts(contents *image.Contents, img *image.Image, arch string) (hasCharts bool) {
	for _, f := range img.Files(arch) {
		if f.Component == image.Chart {
			contents.Put(arch, f)
			hasCharts = true
		}
	}
	for _, c := range img.Containers(arch, plan.Master) {
		held := contents.Containers[arch]
		if i := slices.IndexFunc(held, func(other image.Container) bool { return other.Reference == c.Reference }); i < 0 {
			contents.Containers[arch] = append(held, c)
		} else if held[i].Extra {
			held[i] = c
		}
	}
	return hasCharts
}
