package engine

import (
	"context"
	"fmt"
	"io"

	"github.com/containerd/errdefs"
)

// SaveImage writes what `docker save` would for one of the engine's images.
func (e *Engine) SaveImage(ctx context.Context, name string, w io.Writer) error {
	_, err := e.api.ImageInspect(ctx, name)
	if errdefs.IsNotFound(err) {
		return fmt.Errorf("the Docker engine at %s has no image %s; `docker images` lists those that it has", e.api.DaemonHost(), name)
	} else if err != nil {
		return e.unreachable(err)
	}
	archive, err := e.api.ImageSave(ctx, []string{name})
	if err != nil {
		return err
	}
	defer archive.Close()
	_, err = io.Copy(w, archive)
	return err
}
