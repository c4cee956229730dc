package actions

import (
	"context"
	"fmt"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/plan/clusterfile"
)

// Get renders the committed spec as a Clusterfile.
func Get(ctx context.Context, f *fleet.Fleet) ([]byte, error) {
	_, v, err := committedView(ctx, f)
	if err != nil {
		return nil, err
	}
	text, err := clusterfile.Render(v.Spec, f.File)
	return fmt.Appendf(nil, "# Generation %d. The cluster holds no SSH login, so add spec.ssh. Passwords and files are not shown.\n%s",
		v.Status.Generation, text), err
}
