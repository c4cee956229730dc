package source

import (
	"io"
	"path"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/image/rootfs"
	"github.com/sealer-seed/sealer/plan"
)

// AppCommands launch the files of an app whose type is kube, helm or shell.
func AppCommands(name, kind string, files []string) (commands []string) {
	launcher := "bash "
	switch kind {
	case "kube":
		launcher = "kubectl apply -f "
	case "helm":
		launcher = "helm upgrade --install " + shellescape.Quote(name) + " "
	}
	for _, file := range files {
		commands = append(commands, launcher+shellescape.Quote("./"+strings.TrimSuffix(path.Clean(file), ".tmpl")))
	}
	return commands
}

// NeedsHelm reports whether any of a product's commands may run it.
func NeedsHelm(p plan.Product) bool {
	commands := slices.Concat(p.Inherited, p.Commands)
	for _, app := range p.Apps {
		commands = append(commands, app.Commands...)
	}
	return strings.Contains(strings.Join(commands, "\n"), "helm ")
}

// InTempDir gives work an empty directory on the store's disk.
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
