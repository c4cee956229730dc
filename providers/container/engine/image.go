package engine

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/jsonstream"
	"github.com/moby/moby/client"

	"github.com/sealer-seed/sealer/packaging/hostimage"
)

// EnsureImage returns the tag of the host image on top of base (empty: the
// default), and builds it first if the engine lacks it.
func (e *Engine) EnsureImage(ctx context.Context, base string, progress func(string)) (string, error) {
	recipe := hostimage.For(base)
	if _, err := e.api.ImageInspect(ctx, recipe.Tag); err == nil {
		return recipe.Tag, nil
	} else if !errdefs.IsNotFound(err) {
		return "", e.unreachable(err)
	}
	base = cmp.Or(base, hostimage.DefaultBase)
	progress(fmt.Sprintf("building the host image %s from %s", recipe.Tag, base))
	build, err := e.api.ImageBuild(ctx, bytes.NewReader(recipe.Context), client.ImageBuildOptions{
		Tags: []string{recipe.Tag}, BuildArgs: recipe.Args, Remove: true, ForceRemove: true,
	})
	if err == nil {
		defer build.Body.Close()
		err = awaitBuild(build.Body)
	}
	if err != nil {
		return "", fmt.Errorf(
			"build the host image from %s, which must be a Debian-family image that the engine has or can pull, with its packages in reach: %w",
			base,
			err,
		)
	}
	return recipe.Tag, nil
}

// awaitBuild reads a build's messages to their end. A failure carries the last output.
func awaitBuild(messages io.Reader) error {
	var output strings.Builder
	for decoder := json.NewDecoder(messages); ; {
		var message jsonstream.Message
		if err := decoder.Decode(&message); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		output.WriteString(message.Stream)
		if message.Error != nil {
			return fmt.Errorf("%w\n%s", message.Error, lastLines(output.String()))
		}
	}
}

func lastLines(text string) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(0, len(lines)-15):], "\n")
}
