package source

import (
	"context"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/image/rootfs"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
)

// The types of app, as sealer names them.
const (
	KubeApp  = "kube"
	HelmApp  = "helm"
	ShellApp = "shell"
)

// ReleaseName is the name of an app's Helm release. Helm takes fewer characters than an app's name may have.
func ReleaseName(app string) string {
	return strings.NewReplacer("_", "-", "+", "-").Replace(strings.ToLower(app))
}

// AppCommands launch files of an app, which are named from its directory. The commands are to run at the top of the image's files.
func AppCommands(name, kind string, files []string) []string {
	var paths []string
	for _, file := range files {
		paths = append(paths, shellescape.Quote(path.Join(plan.AppDir(name), strings.TrimSuffix(file, ".tmpl"))))
	}
	// A template and its result are one file.
	paths = slices.Compact(paths)
	// One call goes on after a failure, so an object may need a namespace or a kind that a later file makes.
	if kind == KubeApp && len(paths) > 0 {
		return []string{"kubectl apply -f " + strings.Join(paths, " -f ")}
	}
	launcher := "bash "
	if kind == HelmApp {
		launcher = "helm upgrade --install " + shellescape.Quote(ReleaseName(name)) + " "
	}
	return lists.Map(paths, func(file string) string { return launcher + file })
}

// NeedsHelm reports whether any of a product's commands may run it.
func NeedsHelm(p plan.Product) bool {
	commands := slices.Concat(p.Inherited, p.Commands)
	for _, app := range p.Apps {
		commands = append(commands, app.Commands...)
	}
	return strings.Contains(strings.Join(commands, "\n"), "helm ")
}

// CompleteProduct is Complete for contents with a product's files. Those of apps alone gain only container images and charts.
func CompleteProduct(ctx context.Context, store *image.Store, contents image.Contents, o BuildOptions) (*image.Image, error) {
	if contents.AppsAlone() {
		// The version only lets the other options be checked.
		o.appsAlone, o.Kubernetes = true, fmt.Sprintf("v1.%d.0", slices.Max(Minors()))
	}
	return Complete(ctx, store, contents, o)
}

// Architectures lists those that an image can be for.
func Architectures() []string { return slices.Clone(architectures) }

// InTempDir gives work an empty directory on the store's disk, whose reserve it leaves free.
func InTempDir(store *image.Store, work func(rootfs.Dir) error) error {
	path, remove, err := store.TempDir()
	if err != nil {
		return err
	}
	defer remove()
	dir, err := rootfs.Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	dir.Guard = store.ReserveGuard()
	return work(dir)
}

// PutRootfs packs a directory as an architecture's own files.
func PutRootfs(store *image.Store, dir rootfs.Dir, arch string, contents *image.Contents) error {
	packed, w := io.Pipe()
	defer packed.Close()
	go func() { w.CloseWithError(rootfs.Pack(w, dir.FS(), "")) }()
	f, err := store.PutFile(image.RootfsName, image.Rootfs, packed)
	contents.Put(arch, f)
	return err
}
