package images

import (
	"context"
	"io"

	"github.com/sealer-seed/sealer/providers/container/engine"
)

// SaveFromEngine is `docker save`, on the engine that the docker command would use.
func SaveFromEngine(ctx context.Context, name string, w io.Writer) error {
	docker, err := engine.Connect()
	if err != nil {
		return err
	}
	return docker.SaveImage(ctx, name, w)
}
